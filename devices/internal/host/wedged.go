package host

import (
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text"
)

// The kernel's drm_dev_wedged_event tells that a card of any vendor has hung, in the log and by a uevent.

// WedgedByMessage reads a line such as "xe 0000:03:00.0: [drm] device wedged, needs recovery".
func WedgedByMessage(message string) (Report, bool) {
	device, outcome, found := strings.Cut(message, ": [drm] device wedged, ")
	if !found {
		return Report{}, false
	}
	_, address, _ := strings.Cut(device, " ")
	// The other outcome has been "but recovered through reset" and "but no recovery needed".
	return wedged(address, devices.Reset, outcome != "needs recovery")
}

// WedgedByUevent reads the WEDGED variable, which unlike the log lists the ways to recover.
func WedgedByUevent(event Uevent) (Report, bool) {
	methods, found := event["WEDGED"]
	if !found {
		return Report{}, false
	}
	remedy := devices.Repair // "vendor-specific" stands for such work as flashing firmware
	isReset := func(method string) bool { return method == "rebind" || method == "bus-reset" || method == "unknown" }
	if slices.ContainsFunc(strings.Split(methods, ","), isReset) {
		remedy = devices.Reset
	}
	// The event is that of the card's node: /devices/…/0000:03:00.0/drm/card0.
	return wedged(path.Base(path.Dir(path.Dir(event["DEVPATH"]))), remedy, methods == "none")
}

func wedged(device string, remedy devices.Remedy, hasRecovered bool) (Report, bool) {
	address, isPCI := text.ParsePCIAddress(device)
	fault := devices.Fault{Message: "the kernel declared it wedged", Remedy: remedy}
	return Report{Fault: fault, Address: address, Ended: hasRecovered}, isPCI
}
