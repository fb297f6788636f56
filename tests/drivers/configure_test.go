package drivers

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

const (
	daemonJSON = "/etc/docker/daemon.json"
	dockerRun  = "docker run --rm --network=none --pull=never "
	// report prints a container's GPU nodes and whether it has the driver. The two GPUs have the minors 1 and 0.
	report = `echo $(ls /dev | grep '^nvidia[0-9]') $(/probe ` + libcuda + ` | grep -qv error && echo cuda)`

	noGPU, firstGPU, secondGPU = "", "nvidia1 cuda", "nvidia0 cuda"
	bothGPUs                   = "nvidia0 nvidia1 cuda"
)

// dockerHost is a host with Docker 26, whose image "model" runs report.
type dockerHost struct {
	*host
	docker *daemons.Docker
}

func newDockerHost(t *testing.T) dockerHost {
	h := newNVIDIAHost(t, "nvidia-550")
	h.must("cp", rig.Bin(t, "davit-runtime"), "/usr/bin")
	h.WriteFile("/run/bin/sudo", "#!/bin/sh\nexec \"$@\"\n")
	h.must("chmod", "+x", "/run/bin/sudo")
	h.PrependPath("/run/bin:/usr/local/bin")
	d := dockerHost{h, daemons.NewDocker26(h.Machine)}
	d.docker.Start()
	root := h.root("images/debian13-slim")
	h.WriteFile(root+"/report", report)
	h.must("sh", "-ec", `tar -C "$0" -c . | docker import --change='CMD ["sh", "/report"]' - registry.example/model
		docker tag registry.example/model model; ln -s "$0" /model`, root)
	return d
}

// wantGPUs runs a shell line that starts a container.
func (h dockerHost) wantGPUs(want, line string) {
	h.t.Helper()
	result := h.exec("sh", "-c", line)
	if result.Status != 0 || strings.TrimSpace(result.Stdout) != want {
		h.t.Errorf("%s: want %q, got %+v", line, want, result)
	}
}

// example returns the block of code in a page of the docs that has a word.
func example(t *testing.T, page, word string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	rig.Check(t, err)
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		if strings.Contains(block[1], word) {
			return block[1]
		}
	}
	t.Fatalf("%s has no example with %q", page, word)
	return ""
}

func TestDocker26AsTheDocsSetItUp(t *testing.T) {
	t.Parallel()
	compose := need.Tool(t, "compose/bin/docker-compose")
	h := newDockerHost(t)
	h.generate()
	doctor := func() rig.Result { return h.discover("davit", "doctor", "--engine=docker") }

	// doctor and Docker agree on --gpus, and with it CDI may be off.
	h.exec("sh", "-c", dockerRun+"--gpus=all model").Want(t, 125, "could not select device driver")
	doctor().Want(t, 1, "--gpus` cannot work", "CDI is switched off")
	h.must("ln", "-s", "/usr/bin/davit-hook", "/usr/local/bin/nvidia-container-runtime-hook")
	h.discover("davit", "doctor", "--engine=docker", "--run").
		Want(t, 1, "with --gpus failed", "could not select device driver", "fix: sudo systemctl restart docker")
	h.docker.Start()
	h.wantGPUs(bothGPUs, dockerRun+"--gpus=all model")
	doctor().Want(t, 0, "it serves --gpus", "broken: 0")

	// The offered wrapper gives nothing to a container that does not ask for it.
	h.exec("davit", "configure", "docker").Want(t, 0, "not started again after a reboot")
	h.must("davit", "configure", "docker", "--add-runtime", "davit")
	h.must("davit", "configure", "docker", "--add-runtime", "nvidia")
	h.docker.Start()
	h.wantGPUs(noGPU, dockerRun+"--env=NVIDIA_VISIBLE_DEVICES=all model")
	h.wantGPUs(bothGPUs, dockerRun+"--env=NVIDIA_VISIBLE_DEVICES=all --runtime=davit model")
	doctor().Want(t, 0, "under the runtime davit", "not started again after a reboot")

	h.WriteFile("/srv/compose.yaml", example(t, "tasks/docker.md", "services:"))
	h.WriteFile("/srv/compose.override.yaml",
		"services: {by-cdi: {network_mode: none}, by-wrapper: {network_mode: none}, by-gpus: {network_mode: none}}")
	for service, want := range map[string]string{"by-cdi": firstGPU, "by-wrapper": secondGPU, "by-gpus": bothGPUs} {
		h.wantGPUs(want, "cd /srv && "+compose+" run --rm -T "+service)
	}

	for name, ask := range map[string]string{
		"by-cdi": gpu0, "by-gpus": "--gpus=all", "by-wrapper": "--runtime=davit --env=DAVIT_DEVICES=nvidia.com/gpu=0",
	} {
		const start = "docker run -d --restart=always --stop-timeout=0 --network=none --name=$0 $1 model sleep 600"
		h.must("sh", "-c", start, name, ask)
	}
	h.docker.Start()
	h.Eventually(func() error {
		if running := h.must("sh", "-c", "docker ps --format={{.Names}} | sort"); running != "by-gpus\nby-wrapper\n" {
			return errors.New("after a restart, these run: " + running)
		}
		return nil
	})
}

func TestDocker26KeepsStartingContainersWithItsRuntime(t *testing.T) {
	t.Parallel()
	h := newDockerHost(t)
	h.generate()
	// This configure sees crun and not runc, as with a user's PATH on Debian.
	configure := []string{"env", "PATH=/usr/bin", "davit", "configure", "docker", "--wrapper"}
	h.must("sh", "-c", "[ ! -e /usr/bin/runc -o -L /usr/bin/runc ] || mv /usr/bin/runc /usr/sbin; rm -f /usr/bin/runc")

	h.docker.Start("--default-runtime=runc", "--add-runtime=other=runc")
	h.exec(configure...).Want(t, 1, "dockerd runs with --default-runtime")
	h.must("davit", "configure", "docker", "--add-runtime=davit")
	h.docker.Start("--default-runtime=runc", "--add-runtime=other=runc")
	h.wantGPUs(noGPU, dockerRun+"--runtime=other model")
	h.wantGPUs(firstGPU, dockerRun+"--runtime=davit --env=NVIDIA_VISIBLE_DEVICES=0 model")

	h.WriteFile(daemonJSON, `{"default-runtime": "crun", "runtimes": {"crun": {"path": "crun"}}}`)
	h.docker.Start()
	_, advice, _ := strings.Cut(h.exec(configure...).Want(t, 1, "would hand over to runc").Stderr, "again:")
	h.WriteFile("/etc/davit/config.toml", advice)
	h.must(configure...)
	h.docker.Start()
	h.exec("docker", "info", "--format={{.DefaultRuntime}}").Want(t, 0, "davit")
	h.must("chmod", "-x", "/usr/sbin/runc")
	h.wantGPUs(firstGPU, dockerRun+"--env=NVIDIA_VISIBLE_DEVICES=0 model")
}

func TestTheK3sRecipeForContainerd17(t *testing.T) {
	t.Parallel()
	containerd := need.Tool(t, "drivers/docker26/usr/bin/containerd")
	m := daemons.NewMachineOn(t, need.Tool(t, "drivers/hosts/nvidia-550"))
	const config = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
	m.WriteFile(config, `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  stream_server_port = "10010"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
`)
	m.Must("sh", "-ec", `sudo() { "$@"; };`+example(t, "engines.md", "config.toml.tmpl"))
	// The template has no actions, so k3s would write it as it is.
	dump := m.Must(containerd, "--config", config+".tmpl", "config", "dump")
	if !strings.Contains(dump, "enable_cdi = true") || !strings.Contains(dump, `"10010"`) {
		t.Error(dump)
	}
}
