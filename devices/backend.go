package devices

// Backend finds the devices of one kind. It runs in a child process of its own, which may
// serve many calls, one at a time. It gains abilities by implementing further interfaces.
type Backend interface {
	// Discover looks at the host afresh. A host without the hardware gives no devices and no
	// error. An error keeps the kind's last good spec, and names the cause and the fix.
	Discover() (Found, error)
}

// AbsenceChecker is a Backend that can tell from a few files, without loading a library or asking a driver,
// that Discover would find nothing. Absent runs in the parent, and spares most hosts most of the child processes.
type AbsenceChecker interface {
	Absent() bool
}

// Found is a back end's answer. The caller fills in the kind's name, its roots and the
// format of its rules, sorts the devices, and applies the config.
type Found struct {
	Kind    Kind     `json:"kind"`
	Devices []Device `json:"devices"`
}
