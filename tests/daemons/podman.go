package daemons

import (
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

// ContainersConf lets podman run without systemd, and without the CAP_SYS_RESOURCE that its default limits need.
const ContainersConf = `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]

[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
`

// Podman is podman on a Machine of its own. Must("podman", …) reaches it.
type Podman struct{ *Machine }

// NewPodman sets up the distribution's podman.
func NewPodman(tb testing.TB) Podman {
	tb.Helper()
	need.Program(tb, "podman")
	return PodmanOn(NewMachine(tb))
}

// PodmanOn sets up the podman that a machine has.
func PodmanOn(m *Machine) Podman {
	m.tb.Helper()
	p := Podman{m}
	p.WriteFile("/etc/containers/storage.conf", `[storage]
driver = "vfs"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
`)
	p.WriteFile("/etc/containers/containers.conf", ContainersConf)
	return p
}

// NewPodman5 sets up podman 5, with current releases of runc and crun.
func NewPodman5(tb testing.TB) Podman {
	tb.Helper()
	return condaPodman(tb, "podman5", "conmon", "crun", "runc")
}

// NewPodman55 sets up podman 5.5, which reads only /etc/cdi by default.
func NewPodman55(tb testing.TB) Podman {
	tb.Helper()
	return condaPodman(tb, "podman5.5", "conmon", "runc")
}

func condaPodman(tb testing.TB, tool string, helpers ...string) Podman {
	tb.Helper()
	bin := filepath.Dir(need.Tool(tb, tool+"/bin/podman"))
	p := NewPodman(tb)
	p.PrependPath(bin)
	// podman tries fixed places before PATH.
	for _, helper := range helpers {
		p.Must("ln", "-sf", filepath.Join(bin, helper), "/usr/bin")
	}
	// This build has its own directory compiled in where the distributions' have /etc.
	p.Must("mount", "--bind", "/etc/containers", filepath.Join(bin, "../etc/containers"))
	return p
}

// Run is `podman run --rm` with more flags, `--rootfs DIR` and the command.
func (p Podman) Run(args ...string) (string, error) {
	return p.Try(append([]string{"podman", "run", "--rm", "--network=none", "--cgroup-parent=" + p.cgroup}, args...)...)
}
