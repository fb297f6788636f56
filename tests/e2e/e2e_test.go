// Package e2e runs Davit's programs as a user does, with real engines on simulated hosts.
package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// usualDir is the library directory of the images with glibc.
var usualDir = "/usr/lib/" + elfinfo.Native().Triplet()

const (
	hostCUDA      = "libcuda.so." + nvidiaVersion
	nvidiaVersion = "550.163.01"
	nvidiaControl = "/dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia-modeset"
	allowed       = "allowed, no driver"
	gpu0, gpu1    = "--device=nvidia.com/gpu=0", "--device=nvidia.com/gpu=1"
	vendor0       = "--device=vendor.com/gpu=0"
)

// twoKinds is a host with NVIDIA GPUs and a declared kind.
func twoKinds() sim.Scenario {
	return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}, Declared: &sim.Declared{Numbers: []int{0, 1}}}
}

// bothDrivers is what any image finds when it has a device of each of twoKinds.
func bothDrivers(more rig.Answers) rig.Answers {
	want := rig.Answers{
		"load libcuda.so.1":                   "libcuda.so." + nvidiaVersion,
		"load libvendor.so.1":                 "libvendor.so.1.2.3",
		"read /opt/vendor/share/table.txt":    "vendor table",
		"read /etc/OpenCL/vendors/nvidia.icd": "nvidia.icd of " + nvidiaVersion,
		"env VENDOR_HOME":                     "/opt/vendor",
	}
	maps.Copy(want, more)
	return want
}

// underEachRuntime runs a test with the flag for runc, and with that for crun.
func underEachRuntime(t *testing.T, test func(t *testing.T, runtime string)) {
	for _, runtime := range []string{"runc", "crun"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			test(t, "--runtime="+runtime)
		})
	}
}

func inventoryOf(t *testing.T, host *sim.Host) devices.Inventory {
	t.Helper()
	var inventory devices.Inventory
	rig.Check(t, json.Unmarshal([]byte(rig.Davit(t, host, "list", "--json").Want(t, 0).Stdout), &inventory))
	return inventory
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(data)
}
