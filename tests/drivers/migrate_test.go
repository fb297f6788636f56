package drivers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/rig"
)

// installToolkit packs the toolkit's real programs under its package's name. Docker wants to find the prestart hook,
// which needs a library that is not to be had here. The toolkit's runtime takes that hook out again, so it never runs.
const installToolkit = `cd "$(mktemp -d)"
mkdir -p DEBIAN usr/bin
cp "$0"/nvidia-* usr/bin
ln -s false usr/bin/nvidia-container-runtime-hook
printf '%s\n' 'Package: nvidia-container-toolkit' 'Version: 1.20.2' 'Architecture: amd64' \
	'Maintainer: a <a@example.com>' 'Description: the toolkit' >DEBIAN/control
dpkg-deb -Znone --build . /srv/toolkit.deb
dpkg --install /srv/toolkit.deb
nvidia-ctk config --in-place --set nvidia-container-runtime.mode=cdi`

const (
	configureEngines = `for engine in docker containerd crio; do
		nvidia-ctk runtime configure --runtime=$engine --set-as-default --cdi.enabled
	done`
	printEngineConfigs = "find /etc/docker /etc/containerd /etc/crio -type f | sort | xargs tail -n +1"
)

// buildPackages returns a directory with Davit's packages.
func buildPackages(t *testing.T) string {
	need.Tool(t, "nfpm/nfpm")
	dist := rig.Dir(t)
	build := exec.Command("make", "-C", "../..", "packages", "ARCHES=amd64", "DIST="+dist, "PACKAGE_WORK="+t.TempDir())
	rig.Run(t, build).Want(t, 0)
	return dist
}

func TestMovingFromNVIDIAsToolkitByTheDocs(t *testing.T) {
	t.Parallel()
	need.Tool(t, "peer/nvidia-ctk")
	dist := buildPackages(t)
	h := newDockerHost(t)
	h.must("sh", "-c", "rm /usr/bin/davit*")
	h.must("sh", "-ec", installToolkit, peer.Program(""))
	h.must("sh", "-ec", configureEngines)
	// The two hooks that are left out need the real kernel module.
	generate := []string{"nvidia-ctk", "cdi", "generate", "--feature-flag=disable-nvsandboxutils",
		"--disable-hook=disable-device-node-modification", "--disable-hook=apply-cuda-memory-limits"}
	h.discover(append(generate, "--output=/etc/cdi/nvidia.yaml")...).Want(t, 0)
	const plugin = "k8s.device-plugin.nvidia.com"
	h.discover(append(generate, "--vendor="+plugin, "--nvidia-ctk-path=/usr/bin/nvidia-ctk",
		"--output=/run/cdi/"+plugin+"-gpu.json")...).Want(t, 0)
	h.docker.Start()
	h.must("docker", "create", "--name=old", "--network=none", "--runtime=nvidia", "--gpus=device=1", "model")

	podmanRun := "podman run --rm --network=none --runtime=runc --cgroup-parent=" + h.Cgroup() + " "
	const podmanImage = ` --rootfs "$(realpath /model)":O sh /report`
	lines := map[string]string{
		dockerRun + "model": noGPU,
		dockerRun + "--runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=0 model":                firstGPU,
		dockerRun + "--runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=nvidia.com/gpu=1 model": secondGPU,
		dockerRun + "--gpus=all model":                                                  bothGPUs,
		dockerRun + gpu0 + " model":                                                     firstGPU,
		dockerRun + "--device=" + plugin + "/gpu=1 model":                               secondGPU,
		"docker start --attach old":                                                     secondGPU,
		podmanRun + gpu0 + podmanImage:                                                  firstGPU,
		podmanRun + "--gpus=all" + podmanImage:                                          bothGPUs,
		podmanRun + "--device=" + plugin + "/gpu=1" + podmanImage:                       secondGPU,
	}
	runAll := func() {
		for line, want := range lines {
			h.wantGPUs(want, line)
		}
	}
	runAll()
	if t.Failed() {
		t.Fatal("that was under the toolkit")
	}
	namesBefore := strings.Fields(h.must("nvidia-ctk", "cdi", "list"))
	configBefore := h.must("sh", "-c", printEngineConfigs)

	h.WriteFile("/etc/apt/apt.conf.d/yes", `APT::Get::Assume-Yes "true";`)
	h.discover("sh", "-ec", `cd "$0";`+example(t, "tasks/migrating.md", "apt install"), dist).Want(t, 0, "broken: 0")
	h.exec("nvidia-ctk", "--version").Want(t, 0, "Davit")
	runAll()
	names := strings.Fields(h.must("nvidia-ctk", "cdi", "list"))
	for _, name := range namesBefore {
		if !slices.Contains(names, name) {
			t.Errorf("%s is no longer among %q", name, names)
		}
	}

	// The default runtime is Davit's wrapper now, which must not be put in front of itself.
	h.exec("davit", "configure", "docker", "--wrapper").Want(t, 0, "go through Davit already")
	h.must("sh", "-ec", configureEngines)
	if config := h.must("sh", "-c", printEngineConfigs); config != configBefore {
		t.Errorf("the engines' configs have changed from\n%s\nto\n%s", configBefore, config)
	}
	h.WriteFile("/etc/davit/config.d/loop.toml", "[runtime]\nprogram = 'nvidia-container-runtime'\n")
	h.exec("davit", "configure", "docker", "--wrapper").Want(t, 1, "the wrapper itself")
	h.discover("davit", "doctor", "--engine=docker").Want(t, 1, "the wrapper itself", "set program under [runtime]")
	h.must("rm", "/etc/davit/config.d/loop.toml")

	// An install script on a new host.
	h.must("rm", daemonJSON)
	h.WriteFile("/run/bin/systemctl", "#!/bin/sh\n")
	h.must("chmod", "+x", "/run/bin/systemctl")
	h.must("sh", "-ec", example(t, "tasks/migrating.md", "runtime configure"))
	h.discover("nvidia-ctk", "cdi", "generate", "--output=/var/run/cdi/nvidia.yaml").Want(t, 0)
	h.docker.Start()
	h.wantGPUs(noGPU, dockerRun+"-e NVIDIA_VISIBLE_DEVICES=0 model")
	h.wantGPUs(firstGPU, dockerRun+"--runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=0 model")
	h.wantGPUs(bothGPUs, dockerRun+"--gpus=all model")
	h.wantGPUs(firstGPU, podmanRun+gpu0+podmanImage)

	h.must("davit", "configure", "docker", "--add-runtime=accelerated")
	h.docker.Start()
	h.must("docker", "create", "--name=ours", "--network=none", "--runtime=accelerated", "model")
	// This toolkit has no prestart hook, so --gpus needs its runtime as the default.
	back := strings.NewReplacer("nvidia-container-toolkit", "/srv/toolkit.deb", "nvidia-ctk cdi generate", strings.Join(generate, " "),
		"--cdi.enabled", "--cdi.enabled --set-as-default")
	h.discover("sh", "-ec", back.Replace(example(t, "tasks/going-back.md", "apt install"))).
		Want(t, 0, "container old names the runtime nvidia", "container ours names the runtime accelerated")
	h.exec("sh", "-c", "ls /usr/bin/davit* || grep -rl davit --exclude=*.disabled /etc/cdi /run/cdi /etc/docker").Want(t, 1)
	h.docker.Start()
	runAll()
}
