package cdi

import (
	"slices"

	"tags.cncf.io/container-device-interface/pkg/parser"

	"github.com/davit-project/davit/devices"
)

// All is the name for every device of a kind.
const All = "all"

// assignNames returns each device's CDI names. A further name that several devices answer to
// goes to the one whole device among them, as a PCI address does, or else to none.
func assignNames(all []devices.Device, optional []devices.Optional) [][]string {
	taken := map[string]bool{All: true}
	for _, o := range optional {
		taken[o.Name] = true
	}
	claims, wholeClaims := map[string]int{}, map[string]int{}
	further := make([][]string, len(all))
	for i, device := range all {
		taken[device.Name] = true
		for _, name := range device.Names()[1:] {
			if slices.Contains(further[i], name) || parser.ValidateDeviceName(name) != nil {
				continue
			}
			further[i] = append(further[i], name)
			if claims[name]++; device.Partition == nil {
				wholeClaims[name]++
			}
		}
	}
	names := make([][]string, len(all))
	for i, device := range all {
		names[i] = []string{device.Name}
		for _, name := range further[i] {
			if !taken[name] && (claims[name] == 1 || wholeClaims[name] == 1 && device.Partition == nil) {
				names[i] = append(names[i], name)
			}
		}
	}
	return names
}

// membersOfAll are the usable whole devices, with partitions in place of one that is split.
func membersOfAll(usable, all []devices.Device) []devices.Device {
	split := map[string]bool{}
	for _, device := range all {
		split[device.Name] = device.Split
	}
	return slices.DeleteFunc(slices.Clone(usable), func(d devices.Device) bool {
		return d.Split || d.Partition != nil && !split[d.Partition.Parent]
	})
}
