package current

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// reader types the commands of the manual's task pages on a simulated host.
type reader struct {
	*rig.Rig
	t             *testing.T
	restartDocker func()
}

func twoVendors() sim.Scenario {
	return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, AMD: &sim.AMD{Modes: []string{"SPX"}}}
}

// newReader gives an engine's containers no network. The images stand in for the real ones, and only ask for the driver.
func newReader(t *testing.T, r *rig.Rig, engine, flags string) reader {
	r.Install()
	program := strings.TrimSpace(r.Must("sh", "-c", "command -v "+engine))
	r.WriteFile("/run/bin/sudo", "#!/bin/sh\nexec \"$@\"\n")
	r.WriteFile("/run/bin/"+engine, "#!/bin/sh\n[ $1 != run ] || { shift; set -- run --network=none "+flags+` "$@"; }; exec `+program+` "$@"`)
	// An engine's config is not below the simulated root.
	r.WriteFile("/run/bin/davit", "#!/bin/sh\n[ $1 = configure ] || set -- --root "+r.Host.Root+` "$@"; exec /usr/bin/davit "$@"`)
	r.Must("sh", "-c", "chmod +x /run/bin/*")
	r.PrependPath("/run/bin")
	r.Must("davit", "generate")
	return reader{Rig: r, t: t}
}

func (r reader) importImages(engine string, names ...string) {
	root := rig.Image(r.t, sim.Glibc)
	for _, program := range []string{"/bin/python", "/bin/ollama"} {
		root.Write(program, "#!/bin/sh\nexec nvidia-smi\n")
		rig.Check(r.t, os.Chmod(root.Path(program), 0o755))
	}
	for _, name := range names {
		r.Must("sh", "-c", `tar -C "$0" -c . | $1 import --change='CMD ["/bin/sleep", "600"]' - $2`, root.Root, engine, name)
	}
}

// follow runs a page's commands. Each must succeed, unless the page shows its refusal between two ellipses.
func (r reader) follow(page string) {
	text, err := os.ReadFile("../../docs/tasks/" + page + ".md")
	rig.Check(r.t, err)
	steps := regexp.MustCompile(`(?m)^\$ (.*)(?:\n… (.*) …$)?`).FindAllStringSubmatch(string(text), -1)
	if len(steps) == 0 {
		r.t.Fatalf("%s has no command", page)
	}
	for _, step := range steps {
		line, refusal := step[1], step[2]
		if line == "sudo systemctl restart docker" {
			r.restartDocker()
			continue
		}
		result := r.Exec("sh", "-c", line)
		r.t.Logf("$ %s\n%s%s", line, result.Stdout, result.Stderr)
		anyID := regexp.MustCompile(`[0-9a-f]{12}`).ReplaceAllString(regexp.QuoteMeta(refusal), `\w+`)
		if (result.Status != 0) != (refusal != "") || !regexp.MustCompile(anyID).MatchString(result.Stderr) {
			r.t.Errorf("%s: %s: status %d", page, line, result.Status)
		}
	}
}

func TestTheTaskPagesForDocker(t *testing.T) {
	t.Parallel()
	daemon := daemons.NewCurrentDocker(t, 28)
	r := newReader(t, rig.On(t, daemon.Machine, twoVendors()), "docker", "--stop-timeout=0")
	r.restartDocker = func() { daemon.Start() }
	daemon.Start()
	r.importImages("docker", "ubuntu", "pytorch/pytorch", "ollama/ollama", "ollama/ollama:rocm", "jellyfin/jellyfin")
	for _, page := range []string{"docker", "pytorch-ollama", "transcoding", "slurm"} {
		r.follow(page)
	}
}

func TestTheTaskPagesForPodman(t *testing.T) {
	t.Parallel()
	scenario, podman := twoVendors(), daemons.NewPodman5(t)
	r := newReader(t, rig.On(t, podman.Machine, scenario), "podman", "--stop-timeout=0 --cgroup-parent="+podman.Cgroup())
	r.importImages("podman", "ubuntu")
	r.follow("podman")

	scenario.NVIDIA.InstallResets(r.Host)
	r.Must("podman", "run", "--detach", "--name=train", "--device=nvidia.com/gpu=1", "ubuntu")
	r.Host.Log("NVRM: Xid (PCI:0000:1c:00): 48, pid=1, name=python, An uncorrectable double bit error")
	r.follow("bad-gpu")

	r.Host.Configure("shared", `kind."nvidia.com/gpu".exclusive = true`)
	r.follow("shared-server")
}
