package devices

import "fmt"

// Holder is the container that has a device to itself.
type Holder struct {
	// Container is its ID. It is empty while the container is still being created.
	Container string `json:"container,omitempty"`
	// PID is its first process or, until there is one, the process that creates it.
	PID int `json:"pid"`
}

func (h Holder) String() string {
	if h.Container == "" {
		return fmt.Sprintf("a container that process %d is creating", h.PID)
	}
	// Engines show this much of an ID.
	return fmt.Sprintf("container %.12s (process %d)", h.Container, h.PID)
}
