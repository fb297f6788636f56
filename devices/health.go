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
}

// HealthOf is Healthy unless there are problems.
func HealthOf(problems []string) *Health {
	if len(problems) == 0 {
		return &Health{State: Healthy}
	}
	return &Health{State: Unhealthy, Problems: problems}
}
