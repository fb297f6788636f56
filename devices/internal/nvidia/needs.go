package nvidia

import (
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
)

// needs are the ways in which a container could start on this host, and then find no GPU to compute on.
func needs(kind devices.Kind, all []devices.Device, hasCUDA bool) (found []rules.Need) {
	if hasCUDA && !slices.Contains(kind.Shared.Nodes, uvmNode) {
		found = append(found, rules.Need{
			Purposes: words("compute video"), OneOf: []string{uvmNode},
			Refusal: "CUDA needs " + uvmNode + ", which is missing; run `modprobe " + uvmModule + "` and `davit generate` " +
				"as root, or leave compute and video out of NVIDIA_DRIVER_CAPABILITIES",
		})
	}
	var management []string
	for _, optional := range kind.Optional {
		if optional.Name == "mig-config" || optional.Name == "mig-monitor" {
			management = append(management, optional.Nodes...)
		}
	}
	onCard := map[string][]devices.Device{}
	for _, d := range all {
		onCard[d.Card()] = append(onCard[d.Card()], d)
	}
	for _, gpu := range lists.Filter(all, func(d devices.Device) bool { return d.Split && d.Usable() }) {
		need := rules.Need{
			Node: gpu.Nodes[0], OneOf: slices.Clone(management),
			Refusal: "it is in MIG mode; name one of its MIG devices from `davit list`, or add mig-config or mig-monitor to manage it",
		}
		for _, mig := range onCard[gpu.Name] {
			if own := lists.Without(mig.Nodes, gpu.Nodes); len(own) > 0 {
				need.OneOf = append(need.OneOf, own[len(own)-1])
			}
		}
		found = append(found, need)
	}
	return found
}
