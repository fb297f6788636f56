package devices

// Examiner is a back end with checks of its own for `davit doctor`.
type Examiner interface {
	// Examine returns what keeps workloads from running although the devices are found.
	Examine() []Concern
}

// Concern is one thing that an Examiner found.
type Concern struct {
	// ID names the check for scripts.
	ID      string
	Problem string
	// Minor marks one with which workloads still run.
	Minor bool
	// Fixes are commands for root, each as its arguments, the narrowest first.
	Fixes [][]string
	// RunFlags, if set, are the cure. They go on each `docker run` or `podman run`, so the host has no fault.
	RunFlags []string
}
