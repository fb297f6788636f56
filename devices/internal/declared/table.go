package declared

import (
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
)

type (
	matchers = config.Matchers
	details  = config.SysfsDetails
	texts    = map[string]config.SysfsText
)

// The entries of the classes that vendors share.
const (
	accelNodes  = "accel/accel[0-9]*"
	renderNodes = "drm/renderD[0-9]*"
)

// Table has the accelerators whose user space comes with the image, so that a container needs little but nodes.
// The comment on each row names the kernel driver's source that it was checked against.
var Table = []config.Declared{{
	// Linux, drivers/accel/habanalabs. On kernels without the accel subsystem, Intel's own build of the driver
	// makes virtual entries, which only pci_addr ties to the card.
	Kind: "intel.com/gaudi", Model: "{device/device_type}",
	Matchers: matchers{Drivers: []string{"habanalabs"}, Classes: []string{accelNodes}},
	SysfsDetails: details{
		Modules:     []string{"habanalabs"},
		MoreClasses: []string{"infiniband_verbs/uverbs[0-9]*"},
		MoreNodes:   []config.SysfsText{"/dev/accel/accel_controlD{number}"},
		Address:     "{device/pci_addr}",
		Firmware:    "{device/cpucp_ver}",
		Status:      "{device/status}",
		Healthy:     []string{"operational", "in reset after device release"},
		Properties:  texts{"module": "{device/module_id}"},
		ListEnv:     texts{"HABANA_VISIBLE_DEVICES": "{number}", "HABANA_VISIBLE_MODULES": "{device/module_id}"},
	},
	// The routes of a scale-out network on layer 3, as github.com/HabanaAI/habana-container-runtime gives them.
	OptionalFiles: []string{"/etc/habanalabs/gaudinet.json"},
	Additions:     config.Additions{RequestEnv: "HABANA_VISIBLE_DEVICES"},
}, {
	// github.com/amd/xdna-driver, drivers/accel/amdxdna
	Kind: "amd.com/npu", Model: "{device/vbnv}",
	Matchers:     matchers{Drivers: []string{"amdxdna"}, Classes: []string{accelNodes}},
	SysfsDetails: details{Modules: []string{"amdxdna"}, BusOrder: true, Firmware: "{device/fw_version}"},
	RunFlags:     []string{"--ulimit=memlock=-1"},
}, {
	// github.com/aws-neuron/aws-neuron-driver. Its entries have no parent, so the PCI address is unknown.
	Kind: "aws.amazon.com/neuron", Model: "{info/architecture/device_name}",
	Matchers: matchers{Classes: []string{"neuron_device"}},
	SysfsDetails: details{
		Modules:    []string{"neuron"},
		UUID:       "{info/serial_number}",
		Properties: texts{"cores": "{core_count}"},
		Links:      "{connected_devices}",
		Fabric:     "NeuronLink",
	},
	Additions: config.Additions{RequestEnv: "AWS_NEURON_VISIBLE_DEVICES"},
}, {
	// github.com/tensorflow/tpu, tools/driver, has /dev/accelN up to v4. Later chips are bound to vfio-pci.
	// The IDs are those of hardware_utils.py in JAX.
	Kind: "google.com/tpu", Model: "TPU",
	Matchers: matchers{
		Classes: []string{accelNodes, "vfio/[0-9]*"},
		PCIIDs:  []string{"1ae0:0027", "1ae0:0056", "1ae0:005e", "1ae0:0062", "1ae0:0063", "1ae0:006f", "1ae0:0076"},
	},
	SysfsDetails: details{BusOrder: true},
	RunFlags:     []string{"--ulimit=memlock=-1"},
}, {
	// github.com/tenstorrent/tt-kmd
	Kind: "tenstorrent.com/npu", Model: "{tt_card_type}",
	Matchers:     matchers{Classes: []string{"tenstorrent"}},
	SysfsDetails: details{Modules: []string{"tenstorrent"}, UUID: "{tt_asic_id}", Firmware: "{tt_fw_bundle_ver}"},
	WritableDirs: []string{"/dev/hugepages-1G"},
}, {
	// Linux, drivers/accel/qaic
	Kind: "qualcomm.com/qaic", Model: "Cloud AI",
	Matchers: matchers{
		Drivers: []string{"qaic"}, Classes: []string{accelNodes}, PCIIDs: []string{"17cb:*"},
	},
	SysfsDetails: details{Modules: []string{"qaic"}, BusOrder: true},
}, {
	// github.com/hailo-ai/hailort-drivers, on the branches hailo8 and master
	Kind:         "hailo.ai/npu",
	Matchers:     matchers{Classes: []string{"hailo_chardev", "hailo1x"}},
	SysfsDetails: details{Modules: []string{"hailo_pci", "hailo1x_pci"}},
}, {
	// github.com/google/gasket-driver
	Kind: "coral.ai/tpu", Model: "Edge TPU",
	Matchers: matchers{Classes: []string{"apex"}},
	SysfsDetails: details{
		Modules: []string{"apex"}, UUID: "{unique_id}", Temperature: "{temp}",
		Status: "{status}", Healthy: []string{"alive"},
	},
}, {
	// Rockchip's kernel, drivers/rknpu. Its runtime reads /proc/device-tree, which leads to the masked /sys/firmware.
	Kind: "rockchip.com/npu", Model: "RKNPU",
	Matchers:     matchers{Drivers: []string{"RKNPU", "rknpu"}, Classes: []string{renderNodes}},
	SysfsDetails: details{BusOrder: true, MoreClasses: []string{"drm/card[0-9]*"}},
	RunFlags:     []string{"--security-opt=systempaths=unconfined", "--security-opt=apparmor=unconfined"},
}}

// General has the rows for the nodes that no other kind claims.
var General = []config.Declared{{
	Kind: devices.AccelKind, Matchers: matchers{Classes: []string{accelNodes}}, SysfsDetails: details{BusOrder: true},
}, {
	Kind: devices.RenderKind, Matchers: matchers{Classes: []string{renderNodes}}, SysfsDetails: details{BusOrder: true},
}}
