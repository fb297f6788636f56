package devices

import (
	"cmp"
	"fmt"
	"path"
)

// Holder is the container that has a device to itself.
type Holder struct {
	// Container is its ID. It is empty while the container is still being created.
	Container string `json:"container,omitempty"`
	// PID is its first process or, until there is one, the process that creates it.
	PID int `json:"pid"`
	// Name is the engine's for it, where that tells. Pod and Namespace are set in Kubernetes.
	Name      string `json:"name,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Label names the container in a table: the start of its ID, as engines show it, and its name or else its process.
func (h Holder) Label() string {
	name := path.Join(h.Namespace, h.Pod, h.Name)
	return fmt.Sprintf("%.12s (%s)", cmp.Or(h.Container, "starting"), cmp.Or(name, fmt.Sprint("process ", h.PID)))
}

func (h Holder) String() string {
	if h.Container == "" {
		return fmt.Sprintf("a container that process %d is creating", h.PID)
	}
	return "container " + h.Label()
}
