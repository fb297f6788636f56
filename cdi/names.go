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
	reserved := map[string]bool{All: true}
	for _, o := range optional {
		reserved[o.Name] = true
	}
	// claimants has the positions of the devices that answer to each further name.
	claimants := map[string][]int{}
	for i, device := range all {
		reserved[device.Name] = true
		for _, name := range device.Names()[1:] {
			claimants[name] = slices.Compact(append(claimants[name], i))
		}
	}
	isPartition := func(i int) bool { return all[i].Partition != nil }
	names := make([][]string, len(all))
	for i, device := range all {
		names[i] = []string{device.Name}
		for _, name := range device.Names()[1:] {
			owners := claimants[name]
			if len(owners) > 1 {
				owners = slices.DeleteFunc(slices.Clone(owners), isPartition)
			}
			if slices.Equal(owners, []int{i}) && !reserved[name] && parser.ValidateDeviceName(name) == nil {
				names[i] = append(names[i], name)
				reserved[name] = true
			}
		}
	}
	return names
}
