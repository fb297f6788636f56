package devices

// Backend finds the devices of one kind. It runs in a child process of its own, which may
// serve many calls, one at a time. It gains abilities by implementing further interfaces.
type Backend interface {
	// Discover looks at the host afresh. A host without the hardware gives no devices and no
	// error. An error keeps the kind's last good spec, and names the cause and the fix.
	Discover() (Found, error)
}

// Found is a back end's answer. The caller fills in the kind's name, its roots and the
// format of its rules, sorts the devices, and applies the config.
type Found struct {
	Kind    Kind     `json:"kind"`
	Devices []Device `json:"devices"`
}
