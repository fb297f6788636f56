package engines

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// pluginSpec writes a spec whose one device calls these hooks of NVIDIA's, and returns the flag that asks for it.
func pluginSpec(t *testing.T, r *rig.Rig, calls ...string) string {
	edits := specs.ContainerEdits{DeviceNodes: []*specs.DeviceNode{{Path: "/dev/dri/card9", HostPath: "/dev/null"}}}
	for _, call := range calls {
		args := append([]string{"nvidia-ctk", "hook"}, strings.Fields(call)...)
		edits.Hooks = append(edits.Hooks,
			&specs.Hook{HookName: "createContainer", Path: "/usr/bin/nvidia-ctk", Args: args})
	}
	data, err := json.Marshal(specs.Spec{
		Version: "0.5.0", Kind: "plugin.example/gpu", Devices: []specs.Device{{Name: "a0", ContainerEdits: edits}},
	})
	rig.Check(t, err)
	r.WriteFile("/run/cdi/plugin.json", string(data))
	return "--device=plugin.example/gpu=a0"
}

func TestNVIDIAsHooksAreServedInsideTheContainerOnly(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	r.Must("ln", "-sf", rig.Bin(t, "davit"), "/usr/bin/nvidia-ctk")
	r.Refused(rig.Image(t, sim.Glibc), []string{"davit generate"}, "--runtime=runc", pluginSpec(t, r, "update-ldcache"))
	r.Generate()

	volume := rig.Dir(t)
	rig.Check(t, os.WriteFile(volume+"/kept", nil, 0o644))
	device := pluginSpec(t, r,
		"create-symlinks --link ../card9::/dev/dri/by-path/a --link new::/etc/old",
		"create-symlinks --link x::/outside/a --link x::/v/kept",
		"chmod --mode 711 --path /dev/dri --path /v --path /outside --path /missing",
		"enable-cuda-compat --host-driver-version=550.163.01", "update-ldcache --directory /usr/lib64",
		"apply-cuda-memory-limits --gpu-id a", "a-later-hook --flag")
	want := rig.Answers{
		"load libcuda.so.1":               "libcuda.so.550.163.01",
		"run readlink /dev/dri/by-path/a": "../card9",
		"run stat -c %a /dev/dri":         "711",
	}
	for _, flags := range [][]string{
		{"--runtime=runc"}, {"--runtime=crun"}, {"--runtime=runc", "--read-only"}, {"--device=nvidia.com/gpu=0"},
	} {
		root := rig.Image(t, sim.Glibc)
		rig.Check(t, os.Symlink(volume, root.Path("/outside")))
		rig.Check(t, os.WriteFile(root.Path("/etc/old"), nil, 0o644))
		r.Expect(root, want, append(flags, device, "--volume="+volume+":/v")...)
		if link, _ := os.Readlink(root.Path("/etc/old")); (link == "new") == (len(flags) == 2) {
			t.Errorf("%q: the image's file leads to %q", flags, link)
		}
	}
	if left := r.Must("find", volume, "-printf", "%y%m "); left != "d755 f644 " {
		t.Errorf("the host's directory has changed: %s", left)
	}
	r.Refused(rig.Image(t, sim.Glibc), []string{"NVIDIA_GPU_MEMORY_LIMIT cannot be enforced"},
		"--runtime=runc", device, "--env=NVIDIA_GPU_MEMORY_LIMIT=100")
}
