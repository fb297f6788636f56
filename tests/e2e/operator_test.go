package e2e

import (
	"testing"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	sharedNodes  = " /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia-modeset"
	vendor0Nodes = " /dev/vendor0 /dev/vendorctl"
)

// imageWith returns an image that has these variables of its own.
func imageWith(t *testing.T, r *rig.Rig, env ...string) string {
	t.Helper()
	return r.Import(rig.Image(t, sim.Glibc), lists.Map(env, func(pair string) string { return "--change=ENV " + pair })...)
}

func TestAnImagesMarkersSetNothing(t *testing.T) {
	t.Parallel()
	wsl := sim.NVIDIA{GPUs: 3, Layout: "wsl"}
	r := rig.New(t, sim.Scenario{NVIDIA: &wsl}).Generate()
	image := imageWith(t, r, "DAVIT_LIST_1=MODE=image", "DAVIT_RANK_1=MODE=0.1", "DAVIT_LIST_2=CUDA_VISIBLE_DEVICES="+wsl.UUID(2))
	want := func(list string) rig.Answers {
		return rig.Answers{"env MODE": "safe", "env CUDA_VISIBLE_DEVICES": list}
	}
	const mode = "--env=MODE=safe"
	r.ExpectOf(want(wsl.UUID(0)), mode, gpu0, image)
	for _, flag := range []string{r.Precreate(), r.Wrapper()} {
		r.ExpectOf(want("unset"), flag, mode, image)
		r.ExpectOf(want(wsl.UUID(0)+","+wsl.UUID(1)), flag, mode, gpu0, gpu1, image)
		r.ExpectOf(want(wsl.UUID(1)), flag, mode, "--env=NVIDIA_VISIBLE_DEVICES=1", image)
	}
}

func TestManagementNodesNeedPrivilege(t *testing.T) {
	t.Parallel()
	scenario := twoKinds()
	scenario.NVIDIA.MIG = []sim.MIG{{GPU: 2, Slot: 1, GPUInstance: 1, Profile: "3g.40gb"}}
	r := rig.New(t, scenario).Generate()
	root := rig.Image(t, sim.Glibc)
	config := rig.Answers{"nodes /dev/nvidia-caps": "/dev/nvidia-caps/nvidia-cap1"}
	for _, mode := range []string{r.Prestart(), r.Wrapper()} {
		for _, ask := range [][]string{
			{"--env=NVIDIA_VISIBLE_DEVICES=0", "--env=NVIDIA_MIG_CONFIG_DEVICES=all"},
			{"--env=NVIDIA_VISIBLE_DEVICES=0,MIG-CONFIG"},
			{"--env=DAVIT_DEVICES=nvidia.com/gpu=mig-config"},
		} {
			r.Refused(root, []string{"mig-config", "SYS_ADMIN"}, append(ask, mode)...)
			r.Expect(root, config, append(ask, mode, "--cap-add=SYS_ADMIN")...)
		}
		r.Refused(root, []string{"mig-monitor"}, mode, "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=NVIDIA_MIG_MONITOR_DEVICES=all")
		r.Expect(root, config, mode, "--device=nvidia.com/gpu=mig-config")
	}
}

func TestAVariableNeverAddsToTheOperatorsChoice(t *testing.T) {
	t.Parallel()
	scenario := twoKinds()
	r := rig.New(t, scenario).Generate()
	greedy := imageWith(t, r, "VENDOR_VISIBLE_DEVICES=all", "NVIDIA_VISIBLE_DEVICES=all")
	widening := imageWith(t, r, "DAVIT_DEVICES=vendor.com/gpu=all")
	const noNVIDIA = "--env=NVIDIA_VISIBLE_DEVICES="
	for _, shape := range []string{"--plain", "--plain=false"} {
		r.Generate(shape)
		r.ExpectOf(rig.Answers{"nodes /dev": vendor0Nodes}, r.Wrapper(), vendor0, noNVIDIA, greedy)
		for _, choice := range []string{vendor0, "--annotation=cdi.k8s.io/x=vendor.com/gpu=0"} {
			_, err := r.Run(r.Wrapper(), choice, widening, "/probe")
			rig.WantError(t, err, "DAVIT_DEVICES would add")
		}
	}
	// A privileged container has every node without having been given a device.
	r.Must("sh", "-c", `cp -a "$0"/dev/vendor* /dev`, r.Host.Root)
	r.ExpectOf(rig.Answers{"load libvendor.so.1": "libvendor.so.1.2.3"}, r.Wrapper(), "--device=/dev/vendor0", "--device=/dev/vendorctl", noNVIDIA, greedy)

	assigned := rig.Answers{"open /dev/nvidia4": allowed, "stat /dev/nvidia3": "missing"}
	r.ExpectOf(assigned, r.Wrapper(), "--env=DOCKER_RESOURCE_NVIDIA-GPU="+scenario.NVIDIA.UUID(1)[:12], greedy)
	r.Host.Configure("own", "[kind.\"nvidia.com/gpu\"]\nrequest_env = \"MY_GPUS\"\n")
	r.ExpectOf(assigned, r.Wrapper(), "--env=MY_GPUS=00000000:1C:00.0", greedy)

	// A host that refuses requests still runs such an image with the device that the engine gave it.
	r.Host.Configure("own", "[requests]\nallow = false\n")
	r.ExpectOf(rig.Answers{"nodes /dev": vendor0Nodes}, r.Wrapper(), vendor0, greedy)
}

func TestTheStrictSettingServesOnlyTheOperator(t *testing.T) {
	t.Parallel()
	scenario := twoKinds()
	r := rig.WithPodman(t, daemons.NewPodman5(t), scenario).Generate()
	r.Host.Configure("strict", "[requests]\nallow_variables = false\n")
	greedy := imageWith(t, r, "VENDOR_VISIBLE_DEVICES=all", "NVIDIA_VISIBLE_DEVICES=all")
	for _, mode := range []string{r.Prestart(), r.Precreate(), r.Wrapper()} {
		r.ExpectOf(rig.Answers{"nodes /dev": ""}, mode, greedy)
		r.ExpectOf(rig.Answers{"nodes /dev": vendor0Nodes}, mode, "--annotation=cdi.k8s.io/x=vendor.com/gpu=0", greedy)
		r.ExpectOf(rig.Answers{"open /dev/nvidia4": allowed, "stat /dev/nvidia3": "missing", "stat /dev/vendor0": "missing"},
			mode, "--env=DOCKER_RESOURCE_GPU="+scenario.NVIDIA.UUID(1), greedy)
		for _, variable := range []string{"NVIDIA_VISIBLE_DEVICES=0", "DAVIT_DEVICES=vendor.com/gpu=0"} {
			_, err := r.Run(mode, "--env="+variable, greedy, "/probe")
			rig.WantError(t, err, "allow_variables")
		}
	}
}

// An image's manifest can hold annotations, and podman 4.3 passes those on to the container.
func TestAnImagesAnnotationsGetNothingUnderTheStrictSetting(t *testing.T) {
	t.Parallel()
	run := func(podman daemons.Podman) (string, error) {
		r := rig.WithPodman(t, podman, twoKinds()).Generate()
		r.Host.Configure("strict", "[requests]\nallow_variables = false\n")
		r.WriteFile("/run/build/Containerfile", "FROM "+imageWith(t, r)+"\nLABEL annotated=yes\n")
		r.Must("podman", "build", "--annotation=cdi.k8s.io/x=vendor.com/gpu=0", "--tag=annotated", "/run/build")
		return r.Run(r.Wrapper(), "annotated", "/probe", "nodes", "/dev")
	}
	out, err := run(daemons.NewPodman5(t))
	rig.Check(t, err)
	rig.Answers{"nodes /dev": ""}.Compare(t, out)
	_, err = run(daemons.NewPodman(t))
	rig.WantError(t, err, "this podman lets an image set it")
}
