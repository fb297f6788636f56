package cdi

import (
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// MembersOfAll returns one kind's whole devices that are in service, with partitions in place of one that is split.
// A partition that was made for one container is left to that.
func MembersOfAll(ofKind []devices.Device) []devices.Device {
	return lists.Filter(membersWithLost(ofKind), devices.Device.InService)
}

// membersWithLost is MembersOfAll with the devices that would be members if they were not lost or cordoned.
func membersWithLost(ofKind []devices.Device) []devices.Device {
	split := map[string]bool{}
	for _, device := range ofKind {
		split[device.Name] = device.Split
	}
	return lists.Filter(ofKind, func(d devices.Device) bool {
		return (d.Usable() || d.Lost()) && !d.Split && !d.Reserved() && (d.Partition == nil || split[d.Partition.Parent])
	})
}
