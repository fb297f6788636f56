package devices

import "errors"

// Failure is a kind whose back end gave no answer. Nothing is known of its devices.
type Failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// Cause is empty unless it is one that a program can act on.
	Cause Cause `json:"cause,omitempty"`
}

// FailureOf describes a kind's error, with the Cause that it wraps.
func FailureOf(kind string, err error) Failure {
	failure := Failure{Kind: kind, Message: err.Error()}
	errors.As(err, &failure.Cause)
	return failure
}

func (f Failure) Error() string { return f.Kind + ": " + f.Message }

// Cause names why something failed, so that no program has to look for words in a message.
// Its text is the remedy, so an error wraps it at its end: fmt.Errorf("what happened; %w", cause).
type Cause string

// The causes.
const (
	// UpgradePending means that the installed driver is not the one that is running.
	UpgradePending Cause = "upgrade-pending"
	// DriverNotLoaded means that the driver's kernel module is not running.
	DriverNotLoaded Cause = "driver-not-loaded"
	// NoUsableDevice means that the driver answers, but that no container can have any of its devices.
	NoUsableDevice Cause = "no-usable-device"
	// DeviceBusy means that the driver refused a change because some process has the device open.
	DeviceBusy Cause = "device-busy"
)

func (c Cause) Error() string {
	switch c {
	case UpgradePending:
		return "reboot to finish the upgrade"
	case DriverNotLoaded:
		return "load its kernel module, or reboot"
	case DeviceBusy:
		return "stop what has the device open"
	default:
		return "see `davit doctor`"
	}
}
