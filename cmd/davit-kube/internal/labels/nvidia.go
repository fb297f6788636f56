package labels

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// addNVIDIA sets the labels that existing selectors use.
func (s Set) addNVIDIA(all []offer.Device, strategy offer.Strategy, slicing offer.TimeSlicing) {
	const prefix = hookcall.NVIDIAKind
	whole := lists.Filter(all, isWhole)
	// GPUs in MIG mode count only on a node that has no other.
	if unsplit := lists.Filter(whole, func(d offer.Device) bool { return d.Unit }); len(unsplit) > 0 {
		model := mainModel(unsplit)[0].Device.Model
		whole = append(lists.Filter(unsplit, hasModel(model)), lists.Filter(whole, func(d offer.Device) bool {
			return !d.Unit && hasModel(model)(d)
		})...)
	}
	if len(whole) == 0 {
		return
	}
	gpu := whole[0].Device
	s.addResource(prefix, gpu.Model, mainModel(whole), slicing)
	s.set(prefix+".present", "true")
	// Pods that share memory over NVLink ask for one clique, so a node with several has no label.
	if cliques := lists.Union(lists.Map(lists.Filter(all, isWhole), cliqueOf)); len(cliques) == 1 {
		s.set(prefix+".clique", cliques[0])
	}
	s.set(prefix+".family", familyOf(gpu))
	s.addVersion(prefix+".compute.", gpu.Properties["computeCapability"], "major", "minor")
	s.addVersion("nvidia.com/cuda.driver-version.", gpu.DriverVersion, "major", "minor", "revision")
	s.addVersion("nvidia.com/cuda.driver.", gpu.DriverVersion, "major", "minor", "rev")
	s.set("nvidia.com/cuda.driver-version.full", gpu.DriverVersion)
	cuda := gpu.Properties["cudaVersion"]
	s.addVersion("nvidia.com/cuda.runtime-version.", cuda, "major", "minor")
	s.addVersion("nvidia.com/cuda.runtime.", cuda, "major", "minor")
	s.set("nvidia.com/cuda.runtime-version.full", cuda)
	s.set("nvidia.com/mig.capable", strconv.FormatBool(slices.ContainsFunc(all, func(d offer.Device) bool {
		return d.Device.Can(devices.CanPartition)
	})))
	s.set("nvidia.com/mps.capable", "false")
	if strategy == offer.None {
		return
	}
	s.set("nvidia.com/mig.strategy", string(strategy))
	byResource := map[string][]offer.Device{}
	for _, d := range lists.Filter(all, func(d offer.Device) bool { return d.Unit && !isWhole(d) }) {
		byResource[d.Resource] = append(byResource[d.Resource], d)
	}
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		first := byResource[resource][0]
		if resource != "" {
			s.addResource(resource, first.Parent.Model+" MIG "+first.Device.Partition.Template, byResource[resource], slicing)
		} else if strategy == offer.Single {
			s.set(prefix+".product", first.Parent.Model+" MIG INVALID")
			s.set(prefix+".count", "0")
		}
	}
}

func cliqueOf(d offer.Device) string {
	if cluster := d.Device.Properties["fabricCluster"]; cluster != "" {
		return cluster + "." + d.Device.Properties["fabricClique"]
	}
	return ""
}

func hasModel(model string) func(offer.Device) bool {
	return func(d offer.Device) bool { return d.Device.Model == model }
}

// addResource marks the product of a shared resource, unless the resource's name says that already.
func (s Set) addResource(resource, product string, alike []offer.Device, slicing offer.TimeSlicing) {
	replicas := slicing.ReplicasOf(alike[0].Resource)
	if replicas > 1 && !slicing.Rename {
		product += " SHARED"
	}
	s.set(resource+".product", product)
	s.addAmounts(resource, alike, replicas)
}

func (s Set) addVersion(prefix, version string, parts ...string) {
	numbers := strings.Split(version, ".")
	for i, part := range parts[:min(len(parts), len(numbers))] {
		s.set(prefix+part, numbers[i])
	}
}

// familyOf names an NVIDIA GPU's architecture by its compute capability. It is empty for any other device.
func familyOf(d devices.Device) string {
	capability := d.Properties["computeCapability"]
	major, _, _ := strings.Cut(capability, ".")
	return cmp.Or(families[capability], families[major])
}

var families = map[string]string{
	"3": "kepler", "5": "maxwell", "6": "pascal", "7": "volta", "7.5": "turing", "8": "ampere", "8.9": "ada-lovelace",
	"9": "hopper", "10": "blackwell", "12": "blackwell", "13": "rubin",
}
