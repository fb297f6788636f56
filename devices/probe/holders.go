package probe

import (
	"log/slog"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/state/holds"
)

// markHolders names the holder of each device that is held, or whose parent is.
func markHolders(all []devices.Device) {
	if len(all) == 0 {
		return
	}
	table, err := holds.Default.Read()
	if err != nil {
		slog.Warn("cannot tell who holds the devices: " + err.Error())
	}
	for i, device := range all {
		if hold, isHeld := table.HoldOn(holds.DeviceOf(device)); isHeld && !device.Split {
			all[i].Holder = new(hold.Holder())
		}
	}
}
