package nvidia

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
)

// addListedNodes gives the GPUs the nodes that the manifests list. The manifests do not say which GPU a node belongs
// to, and their wildcards also match a PCI card's nodes. So each GPU gets all listed nodes, except those of other GPUs.
func (b *backend) addListedNodes(kind *devices.Kind, all []devices.Device, m manifests) {
	listed := b.host.Dev.Nodes(patternsIn(m.usual, isNode)...)
	further := lists.Without(b.host.Dev.Nodes(patternsIn(m.further, isNode)...), listed)
	whole := lists.Filter(all, func(d devices.Device) bool { return d.Partition == nil })
	if len(whole) > 1 {
		// The board's display has the number after the last GPU's, which the manifests cannot foresee.
		listed = append(listed, b.host.Dev.Nodes(fmt.Sprint(gpuNodePrefix, len(whole)))...)
	}
	// What a GPU on the bus has is known without the manifests, even if it is lost.
	taken := slices.Concat(kind.Shared.Nodes, b.nodesOnBus())
	for _, gpu := range all {
		taken = append(taken, gpu.Nodes...)
	}
	listed = lists.Without(listed, taken)
	// Of the rest, these can only be the board's own GPU.
	opensGPU := func(node string) bool {
		return text.MatchAnyGlob(append(words("/dev/nvidia[0-9]*"), nvgpuNodes...), node)
	}
	own := lists.Filter(listed, opensGPU)
	common := lists.Without(listed, own)

	for i := range all {
		gpu := &all[i]
		if gpu.Lost() {
			continue
		}
		if isIntegrated(*gpu) && gpu.Partition == nil {
			b.addNodes(&gpu.Access, own)
		}
		if len(gpu.Nodes) == 0 {
			gpu.Health = host.Lost("the files in " + manifestDir + " name none of its device nodes")
			continue
		}
		b.addNodes(&gpu.Access, common)
	}
	optional := devices.Optional{Name: hookcall.ManifestNodes}
	b.addNodes(&optional.Access, slices.DeleteFunc(lists.Without(further, taken), opensGPU))
	kind.Optional = append(kind.Optional, optional)
}

// nodesOnBus are those of the GPUs that the cards' kernel driver has.
func (b *backend) nodesOnBus() (nodes []string) {
	for _, address := range b.boundCards() {
		nodes = append(nodes, b.host.DRMNodes(host.PCIDir(address))...)
		if minor := b.kernelInfo(address)[infoMinor]; minor != "" {
			nodes = append(nodes, gpuNodePrefix+minor)
		}
	}
	return nodes
}

func (b *backend) addNodes(access *devices.Access, nodes []string) {
	for _, node := range nodes {
		b.host.AddNode(access, node, node)
		if given := access.ContainerPath(b.host.Dev.Resolve(node)); given != node {
			slog.Warn(node + " and " + given + " are one device node, so containers get it only as " + given)
		}
	}
}
