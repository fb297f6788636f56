package probe

import (
	"log/slog"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// markAllocations names each device's holder, and marks the partitions that were made for one container.
// It comes after discovery. A partition is in the journal before it is made, and in the record before it leaves
// the journal, so none that was found is missed.
func (p *Prober) markAllocations(all []devices.Device) {
	if len(all) == 0 {
		return
	}
	var journal partitionstate.Record
	if slices.ContainsFunc(all, func(d devices.Device) bool { return d.Partition != nil }) {
		journal, _ = partitionstate.Read(p.config.StateDir) // `davit doctor` reports one that is damaged
	}
	root := string(p.children[0].source.Host.System)
	record, err := allocation.Below(root).Read()
	if err != nil {
		slog.Warn("cannot tell which containers have the devices: " + err.Error())
	}
	for i, device := range all {
		if device.Partition != nil {
			device.Partition.Reserved = journal.Reserves(device) || record.Reserves(device)
		}
		if holder, isHeld := record.Holder(device); isHeld && !device.Split {
			all[i].Holder = new(holder.Holder())
		}
	}
}
