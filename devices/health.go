package devices

// HealthState says whether a device should be handed out.
type HealthState string

// The states, from best to worst.
const (
	Healthy   HealthState = "healthy"
	Unhealthy HealthState = "unhealthy"
	Lost      HealthState = "lost"
)

// Health is a device's state, with the reasons for a bad one.
type Health struct {
	State    HealthState `json:"state"`
	Problems []string    `json:"problems,omitempty"`
	// Remedy is the least that ends all of the problems. It is empty where that is not known.
	Remedy Remedy `json:"remedy,omitempty"`
}

// Remedy is what a fault calls for.
type Remedy string

// The remedies, from least to most.
const (
	Reset  Remedy = "reset"
	Reboot Remedy = "reboot"
	// Repair means that the hardware has to be inspected or replaced.
	Repair Remedy = "repair"
)

// HealthOf is Healthy unless there are problems.
func HealthOf(problems []string) *Health {
	if len(problems) == 0 {
		return &Health{State: Healthy}
	}
	return &Health{State: Unhealthy, Problems: problems}
}
