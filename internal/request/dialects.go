package request

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

// dialect is how the users of one vendor's toolkit ask for devices. This table is where the
// hook, which loads no back end and may have no spec to go by, learns the vendors' variables.
// A variable that a vendor lacks is "", which reads as unset.
type dialect struct {
	kind     devicename.Kind
	variable string
	// takesAnyKind lets the variable name other kinds' devices too, as in vendor.com/gpu=0.
	takesAnyKind bool
	// countsPartitions makes a number count a split card's partitions in place of the card.
	countsPartitions bool
	// name turns one entry into a device's name. Options are those in optionsVariable.
	name            func(entry string, options []string) string
	optionsVariable string
	options         []string
	// noDriverOption asks for nodes only.
	noDriverOption string
	// purposesVariable says what the driver is used for. A container without it has defaultPurposes.
	purposesVariable string
	defaultPurposes  []string
	// requirePrefix starts the variables with requirements, which skipVariable switches off.
	requirePrefix, skipVariable string
	// switches ask for optional nodes, by the value "enabled" or "all".
	switches []nodeSwitch
	// management names the optional nodes that control a device for everyone.
	management []string
	// channelsVariable lists numbers, each of which asks for channelPrefix and that number.
	channelsVariable, channelPrefix string
	// templateVariable asks for a partition that is made for the container.
	templateVariable string
	// limitVariable and guaranteeVariable take whole MiB of each device's memory.
	limitVariable, guaranteeVariable string
}

// nodeSwitch is a variable, and the name of the optional nodes that it asks for.
type nodeSwitch struct{ variable, name string }

func dialects() []dialect {
	return []dialect{{
		kind: hookcall.NVIDIAKind, variable: "NVIDIA_VISIBLE_DEVICES", takesAnyKind: true,
		purposesVariable: "NVIDIA_DRIVER_CAPABILITIES", defaultPurposes: []string{"compute", "utility"},
		requirePrefix: "NVIDIA_REQUIRE_", skipVariable: "NVIDIA_DISABLE_REQUIRE",
		switches: []nodeSwitch{
			{"NVIDIA_NVSWITCH", "nvswitch"}, {"NVIDIA_GDS", "gds"}, {"NVIDIA_GDRCOPY", "gdrcopy"},
			{"NVIDIA_MOFED", "infiniband"}, {"NVIDIA_MIG_MONITOR_DEVICES", "mig-monitor"},
			{"NVIDIA_MIG_CONFIG_DEVICES", "mig-config"},
		},
		management:       []string{"mig-config", "mig-monitor"},
		channelsVariable: "NVIDIA_IMEX_CHANNELS", channelPrefix: "imex-",
		limitVariable: "NVIDIA_GPU_MEMORY_LIMIT", guaranteeVariable: "NVIDIA_GPU_MEMORY_REQUEST",
	}, {
		kind: "ascend.com/npu", variable: "ASCEND_VISIBLE_DEVICES",
		name:            ascendName,
		optionsVariable: "ASCEND_RUNTIME_OPTIONS", options: []string{"nodrv", "virtual"}, noDriverOption: "nodrv",
		templateVariable: "ASCEND_VNPU_SPECS",
	}, {
		kind: "amd.com/gpu", variable: "AMD_VISIBLE_DEVICES", countsPartitions: true,
	}, {
		kind: "intel.com/gaudi", variable: "HABANA_VISIBLE_DEVICES",
	}, {
		kind: "aws.amazon.com/neuron", variable: "AWS_NEURON_VISIBLE_DEVICES",
	}}
}

// dialectOf returns one without any variable for a kind that has none.
func dialectOf(kind devicename.Kind) dialect {
	d, _ := lists.Find(dialects(), func(d dialect) bool { return d.kind == kind })
	return d
}

// IsVendorVariable reports whether a vendor's toolkit takes requests through this variable.
func IsVendorVariable(name string) bool {
	return slices.ContainsFunc(dialects(), func(d dialect) bool { return d.variable == name })
}

// IsManagement reports whether a CDI name stands for nodes that only a privileged container may ask for.
func IsManagement(kind devicename.Kind, name string) bool {
	if kind == devices.RDMAKind {
		return strings.HasSuffix(strings.ToLower(name), devicename.ManagementSuffix)
	}
	return isKeyword(name, dialectOf(kind).management...)
}

// ascendName takes 3, Ascend910-3, and the device plugin's Ascend910-2c-100-3 for the vNPU 100.
func ascendName(entry string, options []string) string {
	fields := strings.Split(entry, "-")
	if strings.HasPrefix(strings.ToLower(entry), "ascend") || strings.EqualFold(fields[0], "npu") {
		if len(fields) == 4 {
			return "v" + fields[2]
		} else if len(fields) == 2 {
			entry = fields[1]
		}
	}
	if slices.Contains(options, "virtual") && !strings.ContainsAny(entry, "vV:") {
		return "v" + entry
	}
	return entry
}
