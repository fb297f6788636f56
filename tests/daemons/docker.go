package daemons

import (
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

// Docker is Debian's dockerd with its containerd, on a Machine of its own. Must("docker", …) reaches it.
type Docker struct {
	*Machine
	stop          func()
	storageDriver string
}

// NewDocker prepares a daemon that reads /etc/docker/daemon.json, which does not exist yet. Start follows.
func NewDocker(tb testing.TB) *Docker {
	tb.Helper()
	sbin := filepath.Dir(need.Tool(tb, "docker/usr/sbin/dockerd"))
	need.Program(tb, "runc")
	return newDocker(NewMachine(tb), sbin, "vfs")
}

// NewDocker26 is NewDocker for Debian 13's Docker, which has CDI, on a machine that has runc.
func NewDocker26(m *Machine) *Docker {
	m.tb.Helper()
	sbin := filepath.Dir(need.Tool(m.tb, "drivers/docker26/usr/sbin/dockerd"))
	// Real images are too big to copy for each container, and an overlay cannot lie on the machine's own.
	m.Must("sh", "-c", "mkdir -p /var/lib/docker && mount -t tmpfs docker /var/lib/docker")
	return newDocker(m, sbin, "overlay2")
}

// NewCurrentDocker is NewDocker for version 28 or 29, with the newest clients.
func NewCurrentDocker(tb testing.TB, version int) *Docker {
	tb.Helper()
	m := NewMachine(tb)
	m.Must("ln", "-sf", need.Tool(tb, "podman5/bin/runc"), "/usr/sbin/runc")
	m.Must("sh", "-c", "mkdir -p /var/lib/docker && mount -t tmpfs docker /var/lib/docker")
	d := newDocker(m, filepath.Dir(need.Tool(tb, "docker28/usr/sbin/dockerd")), "overlay2")
	if version == 29 {
		d.PrependPath(filepath.Dir(need.Tool(tb, "docker29/dockerd")))
	}
	clients := filepath.Dir(need.Tool(tb, "docker-clients/bin/docker"))
	d.PrependPath(clients)
	m.Must("sh", "-c", `mkdir -p ~/.docker/cli-plugins && ln -s "$0"/docker-* ~/.docker/cli-plugins`, clients)
	return d
}

func newDocker(m *Machine, sbin, storageDriver string) *Docker {
	d := &Docker{Machine: m, stop: func() {}, storageDriver: storageDriver}
	d.PrependPath(sbin)
	d.PrependPath(filepath.Join(sbin, "../bin"))
	return d
}

// Start starts the daemon with more flags, or restarts it. Docker looks for hooks on its PATH only now.
func (d *Docker) Start(flags ...string) {
	d.tb.Helper()
	d.stop()
	dockerd := []string{"dockerd", "--storage-driver=" + d.storageDriver, "--exec-opt=native.cgroupdriver=cgroupfs",
		"--cgroup-parent=" + d.cgroup, "--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"}
	ready := func() error { _, err := d.Try("docker", "version"); return err }
	d.stop = d.StartDaemon(ready, append(dockerd, flags...)...)
}

// Import makes an image of a root directory, and returns its name.
func (d *Docker) Import(root string) string {
	d.tb.Helper()
	d.Must("docker", "load", "--input", d.imageArchive(imageName(root), root))
	return imageName(root)
}

// Run is `docker run --rm` with more flags, the image and the command.
func (d *Docker) Run(args ...string) (string, error) {
	return d.Try(append([]string{"docker", "run", "--rm", "--network=none", "--pull=never"}, args...)...)
}
