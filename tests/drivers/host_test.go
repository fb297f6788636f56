// Package drivers runs Davit on hosts made of the vendors' real packages, with real Debian roots as images.
// Only the hardware's answers are simulated. scripts/build-driver-roots makes the roots.
package drivers

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	// libDir is the usual library directory of every host and image here.
	libDir = "/usr/lib/x86_64-linux-gnu"
	gpu0   = "--device=nvidia.com/gpu=0"
	// patience bounds each command. It is long because apt unpacks whole drivers.
	patience = 5 * time.Minute
)

// host is a throw-away machine whose "/" is one of the real roots.
type host struct {
	*daemons.Machine
	t *testing.T
	// hardware has the simulated /dev, /sys and /proc files.
	hardware *sim.Host
	// nvidia is nil on another vendor's host.
	nvidia *sim.NVIDIA
}

// attachHardware shows the simulated hardware, in $0, at its usual paths. Engines need a few parts of the real /sys.
const attachHardware = `
cp -a "$0/dev/." /dev
ln -s "$0/sim" /sim
for dir in /sys/fs /sys/kernel /sys/devices/system; do
	mkdir -p "$0$dir"
	mount --rbind $dir "$0$dir"
done
mount --rbind "$0/sys" /sys
for name in /proc/driver /proc/devices; do
	[ ! -e "$0$name" ] || mount --bind "$0$name" $name
done
# An overlay cannot keep its changes on another overlay, such as this machine's root.
mkdir -p /var/lib/containers /roots
mount -t tmpfs containers /var/lib/containers
mount -t tmpfs roots /roots`

func newHost(t *testing.T, name string, hardware sim.Scenario) *host {
	t.Helper()
	h := &host{t: t, hardware: rig.Host(t, hardware), nvidia: hardware.NVIDIA}
	h.Machine = daemons.NewMachineOn(t, need.Tool(t, "drivers/hosts/"+name))
	daemons.PodmanOn(h.Machine)
	h.Env = append(h.Env, "PODMAN_IGNORE_CGROUPSV1_WARNING=1")
	h.Must("sh", "-ec", attachHardware, h.hardware.Root)
	h.Must("cp", rig.Bin(t, "davit"), rig.Bin(t, "davit-hook"), "/usr/bin")
	return h
}

// newNVIDIAHost starts a host with two GPUs, whose running module has the version of its packages.
func newNVIDIAHost(t *testing.T, name string) *host {
	t.Helper()
	return newHost(t, name, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, Version: packagedVersion(t, name)}})
}

// packagedVersion returns the version of NVIDIA's driver in one of the hosts' roots.
func packagedVersion(t *testing.T, name string) string {
	t.Helper()
	versions, err := os.ReadDir(need.Tool(t, "drivers/hosts/"+name+"/usr/lib/firmware/nvidia"))
	rig.Check(t, err)
	return versions[0].Name()
}

// in returns the host for use in a subtest.
func (h *host) in(t *testing.T) *host {
	inner := *h
	inner.t = t
	return &inner
}

func (h *host) exec(args ...string) rig.Result {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	defer cancel()
	return rig.Run(h.t, h.Command(ctx, args...))
}

// must runs a program that has to succeed, and returns its output.
func (h *host) must(args ...string) string {
	h.t.Helper()
	return h.exec(args...).Want(h.t, 0).Stdout
}

// discover runs a program that asks the driver for its devices. For so long the simulated NVML covers the real one.
func (h *host) discover(args ...string) rig.Result {
	h.t.Helper()
	if h.nvidia != nil {
		packaged := strings.TrimSpace(h.must("realpath", libDir+"/libnvidia-ml.so.1"))
		h.must("mount", "--bind", h.hardware.Path(h.nvidia.LibraryDir()+"/libnvidia-ml.so.1"), packaged)
		// Davit's probe process may still be ending.
		defer h.must("umount", "--lazy", packaged)
	}
	return h.exec(args...)
}

// generate writes Davit's specs.
func (h *host) generate(flags ...string) *host {
	h.t.Helper()
	h.discover(append([]string{"davit", "generate"}, flags...)...).Want(h.t, 0)
	return h
}

// root returns a fresh container root: an overlay on a directory such as "images/debian12", with /probe added.
func (h *host) root(name string) string {
	h.t.Helper()
	const script = `cd "$(mktemp -d -p /roots)"
		mkdir upper work root
		cp "$1" upper/probe
		mount -t overlay overlay -o "lowerdir=$0,upperdir=upper,workdir=work" root
		realpath root`
	return strings.TrimSpace(h.must("sh", "-ec", script, need.Tool(h.t, "drivers/"+name), probeProgram(h.t)))
}

// run runs a shell script in a container, with more flags for podman.
func (h *host) run(root, script string, flags ...string) rig.Result {
	h.t.Helper()
	podman := []string{"podman", "run", "--rm", "--network=none", "--cgroup-parent=" + h.Cgroup()}
	return h.exec(slices.Concat(podman, flags, []string{"--rootfs", root, "sh", "-ec", script})...)
}

// aptFrom returns the shell commands that make one of the offline repositories apt's only source.
func aptFrom(repository string) string {
	return `export DEBIAN_FRONTEND=noninteractive
		echo "deb [trusted=yes] file:` + repository + ` ./" >/etc/apt/sources.list
		apt-get -qq update
	`
}

func repository(t *testing.T, release string) string {
	t.Helper()
	return filepath.Dir(need.Tool(t, "drivers/debs/"+release+"/Packages"))
}
