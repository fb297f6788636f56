package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestHideTakesPatternsAndEverySpelling(t *testing.T) {
	t.Parallel()
	nvidia := sim.NVIDIA{GPUs: 4, MIG: []sim.MIG{{GPU: 3, GPUInstance: 1, Profile: "3g.40gb"}}}
	host := rig.Host(t, sim.Scenario{NVIDIA: &nvidia})
	for entry, want := range map[string]string{
		"[1-3]": "0", "gpu-ABC00001*": "0 2 3 3:0", "00000000:1C:00.0": "0 2 3 3:0", "1e:00.0": "0 1 3 3:0",
		"GPU-abc00003": "0 1 2", "MIG-*": "0 1 2 3",
	} {
		host.Configure("hide", fmt.Sprintf("[kind.\"nvidia.com/gpu\"]\nhide = [%q]\n", entry))
		inventory := rig.Inventory(t, host)
		got := strings.Join(lists.Map(inventory.Devices, func(d devices.Device) string { return d.Name }), " ")
		if got != want || len(inventory.Warnings) > 0 {
			t.Errorf("%s leaves %s, want %s; %v", entry, got, want, inventory.Warnings)
		}
	}
}

func TestASettingWithoutEffectIsNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	const table = "[kind.\"nvidia.com/gpu\"]\n"
	r.Host.Configure("working", table+`hide = ["1"]
		exclude_nodes = ["/dev/dri/*", "nvidia-modeset"]
		exclude_env = ["NVIDIA_*"]
		exclude_files = ["libnvcuvid.*", "/usr/bin/nvidia-smi", "nvidia_icd.json"]
		optional_nodes = { spare = ["/dev/vendorctl"] }`)
	if warnings := rig.Inventory(t, r.Host).Warnings; len(warnings) > 0 {
		t.Fatalf("settings that work are named: %v", warnings)
	}
	for setting, words := range map[string]string{
		table + "hide = [\"0\",\n\"99\"]":                                   `idle.toml:3: "99" in hide matches no device`,
		table + `exclude_nodes = ["/dev/dir/*"]`:                            `idle.toml:2: "/dev/dir/*" in exclude_nodes`,
		table + `exclude_env = ["NVIDA_*"]`:                                 `"NVIDA_*" in exclude_env`,
		table + `exclude_files = ["libnvcuvid"]`:                            `"libnvcuvid" in exclude_files`,
		table + `shared_nodes = ["/dev/none"]`:                              `"/dev/none" in shared_nodes`,
		table + `optional_nodes = { x = ["/dev/none"] }`:                    `"/dev/none" in optional_nodes`,
		"[kind.\"vendor.com/gpu\"]\nignore_xids = [48]":                     "ignore_xids has no effect",
		"[kind.\"vendor.com/gpu\"]\nkeep_driver = true":                     "keep_driver has no effect",
		table + `host_libraries = false`:                                    "host_libraries has no effect",
		table + `request_env = "VENDOR_VISIBLE_DEVICES"`:                    "request_env has no effect on vendor.com/gpu",
		"[[declared]]\nkind = \"other.com/card\"\nnodes = [\"/dev/none*\"]": `"/dev/none*" in nodes`,
		"[[layout]]\nkind = \"amd.com/gpu\"\ndevices = [\"all\"]\npartitions = {}\n" +
			"[kind.\"amd.com/gpu\"]\nenabled = false": "this layout has no effect",
	} {
		r.Host.Configure("idle", setting+"\n")
		r.Davit("generate").Want(t, 0, words)
		r.Davit("list").Want(t, 0, words)
	}
	r.Host.Configure("idle", table+`hide = ["99"]`)
	if report := r.Davit("doctor", "--json").Stdout; !strings.Contains(report, `"config-no-effect"`) {
		t.Errorf("doctor says %s", report)
	}
}
