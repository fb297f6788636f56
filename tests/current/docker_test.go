package current

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// docker is a daemon on a host with Davit installed, and the image "cuda".
type docker struct {
	*rig.Rig
	daemon *daemons.Docker
	t      *testing.T
}

func eachDocker(t *testing.T, scenario sim.Scenario, names []string, test func(d docker, version int)) {
	for _, version := range []int{28, 29} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			daemon := daemons.NewCurrentDocker(t, version)
			test(docker{rig.On(t, daemon.Machine, scenario).Install(names...).Generate(), daemon, t}, version)
		})
	}
}

func (d docker) start(root *sim.Host) {
	d.daemon.Start()
	d.Must("sh", "-c", `tar -C "$0" -c . | docker import --change='ENV NVIDIA_VISIBLE_DEVICES=all' - cuda`, root.Root)
}

func run(flags string) []string {
	return strings.Fields("docker run --rm --network=none " + flags + " cuda")
}

func (d docker) expect(want rig.Answers, flags string) {
	d.t.Helper()
	expect(d.t, d.Rig, want, run(flags)...)
}

const composeFile = `services:
  by-count: {image: cuda, network_mode: none, deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}}
  by-id: {image: cuda, network_mode: none, deploy: {resources: {reservations: {devices: [{device_ids: ["0"], capabilities: [gpu, utility]}]}}}}
  by-gpus: {image: cuda, network_mode: none, gpus: [{driver: nvidia, count: 1}]}
  by-device: {image: cuda, network_mode: none, devices: [nvidia.com/gpu=0]}
  by-runtime: {image: cuda, network_mode: none, runtime: nvidia, environment: [NVIDIA_VISIBLE_DEVICES=0]}
`

func TestDockerWithTheToolkitsNames(t *testing.T) {
	eachDocker(t, fourGPUs(), rig.ToolkitNames, func(d docker, _ int) {
		t := d.t
		d.Must("nvidia-ctk", "runtime", "configure", "--runtime=docker")
		d.start(image(t, d.Host))
		d.expect(rig.Answers{"nodes /dev": "", "load libcuda.so.1": "missing"}, "")
		for _, flags := range []string{
			"--gpus=1", "--gpus=device=0", "--device=nvidia.com/gpu=0", "--runtime=nvidia --env=NVIDIA_VISIBLE_DEVICES=0",
			"--runtime=nvidia --gpus=device=0 --read-only --user=1000",
		} {
			d.expect(gpu0(), flags)
		}
		d.WriteFile("/run/app/compose.yaml", composeFile)
		for _, service := range strings.Fields("by-count by-id by-gpus by-device by-runtime") {
			expect(t, d.Rig, gpu0(), "docker", "compose", "--file=/run/app/compose.yaml", "run", "--rm", "-T", service)
		}

		for _, runtime := range []string{"--runtime=runc", "--runtime=nvidia"} {
			const monitor = " --gpus=device=0 --env=NVIDIA_MIG_MONITOR_DEVICES=all --env=NVIDIA_GDS=enabled"
			d.expect(rig.Answers{"open /dev/nvidia-caps/nvidia-cap2": allowed, "open /dev/nvidia-fs0": allowed, "open /own-mig-config": denied},
				runtime+monitor+" --cap-add=SYS_ADMIN")
			d.Exec(append(run(runtime+monitor), "/probe")...).Want(t, 125, "SYS_ADMIN")
		}

		ways := map[string]string{"gpus": "--gpus=device=0", "device": "--device=nvidia.com/gpu=0", "runtime": "--runtime=nvidia"}
		for name, flag := range ways {
			d.Must("docker", "run", "--detach", "--network=none", "--restart=always", "--stop-signal=KILL", "--name="+name, flag, "cuda", "/bin/sleep", "600")
		}
		d.daemon.Start()
		for name := range ways {
			d.Eventually(func() error { _, err := d.Try("docker", "exec", name, "nvidia-smi"); return err })
		}
		removal := d.Exec("davit", "dependents").Want(t, 0, "gpus has --gpus", "device has a device of nvidia.com/gpu", "runtime names the runtime nvidia")
		if toolkits := d.Exec("davit", "dependents", "--toolkit").Stderr; strings.Count(toolkits, "\n") != 1 {
			t.Errorf("of\n%sthe toolkit's names have\n%s", removal.Stderr, toolkits)
		}
	})
}

func TestATemplateBesideTheGPUsFlag(t *testing.T) {
	eachDocker(t, fourGPUs(), rig.ToolkitNames, func(d docker, _ int) {
		d.Must("nvidia-ctk", "runtime", "configure")
		d.start(image(d.t, d.Host))
		rig.PlayKernel(d.t, d.Host)
		nodes := d.Must(append(run("--runtime=nvidia --gpus=device=3 --env=DAVIT_TEMPLATE=1g.10gb"), "/probe", "nodes", "/dev")...)
		if strings.Count(nodes, "/dev/nvidia-caps/") != 2 || strings.Contains(nodes, "/dev/dri") {
			d.t.Errorf("it has %s", nodes)
		}
	})
}

func TestTheGPUsFlagWithoutTheToolkitsNames(t *testing.T) {
	eachDocker(t, fourGPUs(), nil, func(d docker, _ int) {
		d.Must("davit", "configure", "docker")
		d.start(image(d.t, d.Host))
		d.expect(gpu0(), "--gpus=1")
		d.Must("sh", "-c", "davit configure docker --undo && ! ls /usr/bin/nvidia-*")
	})
}

func TestTheGPUsFlagOnAnAMDHostWithTheToolkitsNames(t *testing.T) {
	eachDocker(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX", "SPX"}}}, rig.ToolkitNames, func(d docker, _ int) {
		d.start(rig.Image(d.t, sim.Glibc))
		d.expect(rig.Answers{"open /dev/kfd": allowed, "open /dev/dri/renderD128": allowed}, "--gpus=all")
		d.expect(rig.Answers{"open /dev/kfd": allowed, "open /dev/dri/renderD128": "missing"}, "--gpus=device=1")
	})
}

func TestABuildGetsTheGPUsAndNoManagementNode(t *testing.T) {
	t.Parallel()
	daemon := daemons.NewCurrentDocker(t, 29)
	d := docker{rig.On(t, daemon.Machine, fourGPUs()).Install().Generate(), daemon, t}
	d.WriteFile("/etc/docker/daemon.json", `{"builder": {"entitlements": {"device": true}}}`)
	d.start(image(t, d.Host))
	want := rig.Answers{
		"open /dev/nvidia3": allowed, "load libcuda.so.1": cuda, "open /own-mig-config": denied,
		"stat /dev/nvidia-caps/nvidia-cap1": "missing", "stat /dev/nvidia-caps/nvidia-cap2": "missing",
	}
	d.WriteFile("/run/app/Dockerfile", "FROM cuda\nRUN --network=none --device=nvidia.com/gpu=* "+strings.Join(want.Command(), " ")+" >/answers\n")
	d.Must("docker", "build", "--allow=device", "--tag=built", "/run/app")
	want.Compare(t, d.Must("docker", "run", "--rm", "--network=none", "built", "cat", "/answers"))
}

func TestRootlessDocker(t *testing.T) {
	eachDocker(t, fourGPUs(), rig.ToolkitNames, func(d docker, _ int) {
		const socket = "--host=unix:///run/tester/run/docker.sock"
		d.Rootless().Must("chown", "tester", "/var/lib/docker")
		d.Must("nvidia-ctk", "config", "--set", "nvidia-container-cli.no-cgroups", "--in-place")
		d.Must(d.AsUser("nvidia-ctk", "runtime", "configure", "--config=/run/tester/.config/docker/daemon.json")...)
		// This does what dockerd-rootless.sh does, without its network.
		ready := func() error { _, err := d.Try("docker", socket, "ps"); return err }
		d.StartDaemon(ready, d.AsUser("rootlesskit", "--copy-up=/etc", "--copy-up=/run", "--propagation=rslave", "sh", "-c",
			`specs=$(realpath /run/cdi); rm -f /run/docker /run/containerd /run/cdi; mkdir /run/cdi; mount --bind $specs /run/cdi;`+
				"exec dockerd --data-root=/var/lib/docker --storage-driver=vfs --bridge=none --iptables=false --ip6tables=false --ip-forward=false "+socket)...)
		d.Must("sh", "-c", `tar -C "$0" -c . | docker `+socket+` import - cuda`, rig.Image(d.t, sim.Glibc).Root)
		want := rig.Answers{"open /dev/nvidia3": allowed, "stat /dev/nvidia0": "missing", "load libcuda.so.1": cuda}
		for _, flags := range []string{"--gpus=device=0", "--device=nvidia.com/gpu=0", "--runtime=nvidia --env=NVIDIA_VISIBLE_DEVICES=0"} {
			expect(d.t, d.Rig, want, slices.Insert(run(flags), 1, socket)...)
		}
	})
}
