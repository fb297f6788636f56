package devices

import (
	"slices"
	"time"
)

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
	// Remedy is the most that one of the problems calls for. It is empty if none has a known one.
	Remedy Remedy `json:"remedy,omitempty"`
	// Faults are those of the problems that the kernel reported.
	Faults []Fault `json:"faults,omitempty"`
	// Withheld marks a lost device that has not failed: this host was not given its node, or another driver has it.
	Withheld bool `json:"withheld,omitempty"`
}

// Fault is an error that the kernel reports only once. Davit keeps it until a reset or a reboot.
type Fault struct {
	// Code is the driver's number for it, such as an Xid, if it has one.
	Code    int       `json:"code,omitempty"`
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
	Remedy  Remedy    `json:"remedy,omitempty"`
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

// MergeHealth adds up what several sources know of a device, with the worst state and the greatest remedy.
// A source that knows nothing is nil, and so is the result if none knows anything.
func MergeHealth(all ...*Health) *Health {
	var merged *Health
	for _, h := range all {
		if h == nil {
			continue
		}
		if merged == nil {
			merged = &Health{State: h.State}
		}
		merged.State = later(merged.State, h.State, Healthy, Unhealthy, Lost)
		merged.Remedy = later(merged.Remedy, h.Remedy, Reset, Reboot, Repair)
		merged.Withheld = merged.Withheld || h.Withheld
		merged.Problems = append(merged.Problems, h.Problems...)
		merged.Faults = append(merged.Faults, h.Faults...)
	}
	return merged
}

func later[T comparable](a, b T, order ...T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}
