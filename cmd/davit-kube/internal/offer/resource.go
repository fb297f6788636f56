package offer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// This file has the names under which each vendor's own device plugin offers its devices, which pods ask by.

const amdKind = "amd.com/gpu"

// Strategy says how partitions are named.
type Strategy string

// The strategies of NVIDIA's plugin. AMD's has the last two.
const (
	// None gives partitions no name.
	None Strategy = "none"
	// Single gives them the name of whole devices, and so needs all to be alike.
	Single Strategy = "single"
	// Mixed gives each shape a name of its own.
	Mixed Strategy = "mixed"
)

// Policy says what is offered, and under which names.
type Policy struct {
	// Tiles offers parts that are fixed in hardware in place of their device.
	Tiles bool
	// MemoryShares offers a device in parts of its memory, if its driver can hold a container to one.
	MemoryShares bool
	// MIG is None and AMD is Single if they are empty.
	MIG, AMD Strategy
}

// assignResources gives each unit of one kind its Resource, or else says why it has none.
func (p Policy) assignResources(all []Device) {
	shapes := map[string]bool{}
	for i, d := range all {
		if d.Unit {
			all[i].Resource, all[i].Unnamed = p.resourceOf(d)
			shapes[shapeOf(d)] = !d.Device.Lost() || shapes[shapeOf(d)]
		}
	}
	if len(all) == 0 || !p.needsOneShape(all[0].Ref.Kind) {
		return
	}
	var found []string
	for shape, isKnown := range shapes {
		if isKnown {
			found = append(found, shape)
		}
	}
	if len(found) < 2 {
		return
	}
	slices.Sort(found)
	for i := range all {
		all[i].Resource = ""
		all[i].Unnamed = fmt.Errorf("the strategy single needs all devices alike, and this node has %s; "+
			"make them alike, or choose mixed", strings.Join(found, " and "))
	}
}

func (p Policy) needsOneShape(kind string) bool {
	return kind == hookcall.NVIDIAKind && p.MIG == Single || kind == amdKind && p.AMD != Mixed
}

func shapeOf(d Device) string {
	if d.Device.Partition == nil {
		return "whole devices"
	}
	return d.Device.Partition.Template
}

func (p Policy) resourceOf(d Device) (string, error) {
	name := d.Ref.Kind
	switch partition := d.Device.Partition; {
	case name == hookcall.NVIDIAKind && partition != nil && cmp.Or(p.MIG, None) == None:
		return "", errors.New("it is a MIG device; choose the MIG strategy single or mixed")
	case name == hookcall.NVIDIAKind && partition != nil && p.MIG == Mixed:
		name = "nvidia.com/mig-" + strings.ReplaceAll(partition.Template, "+", ".")
	case name == hookcall.NVIDIAKind:
	case name == amdKind:
		compute, memory := d.Parent.Properties["computePartition"], d.Parent.Properties["memoryPartition"]
		if p.AMD == Mixed && compute != "" && memory != "" {
			name = strings.ToLower("amd.com/" + compute + "_" + memory)
		}
	case name == "intel.com/gpu":
		// A virtual function has the driver of its card.
		name = "gpu.intel.com/" + d.Parent.Properties["kernelDriver"]
	case name == "intel.com/npu":
		name = "npu.intel.com/accel"
	case name == "intel.com/gaudi":
		name = "habana.ai/gaudi"
	case name == "ascend.com/npu":
		name = ascendResource(d.Parent.Model, partition)
	case partition != nil && partition.Template != "":
		name += "-" + partition.Template
	}
	if problems := content.IsPrefixedLabelKey(name); len(problems) > 0 {
		return "", fmt.Errorf("%q cannot be the name of a Kubernetes resource: %s", name, problems[0])
	}
	return name, nil
}

// vNPUTemplate matches vir02, vir04_3c_ndvpp and vir10_3c_16g_nm: AI cores, CPUs, and further words.
var vNPUTemplate = regexp.MustCompile(`^vir0*(\d+)(?:_(\d+)c)?((?:_\w+)?)$`)

func ascendResource(model string, partition *devices.Partition) string {
	name := "huawei.com/npu"
	if chip, found := lists.Find([]string{"310P", "310", "910"}, func(chip string) bool {
		return strings.Contains(model, chip)
	}); found {
		name = "huawei.com/Ascend" + chip
	}
	if partition == nil {
		return name
	}
	match := vNPUTemplate.FindStringSubmatch(partition.Template)
	if match == nil {
		return name + "-" + partition.Template
	}
	name += "-" + match[1] + "c"
	if match[2] != "" {
		name += "." + match[2] + "cpu"
	}
	return name + strings.NewReplacer("_nm", ".ndvpp", "_m", ".dvpp", "_", ".").Replace(match[3])
}
