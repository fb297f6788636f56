package vm

import (
	"fmt"
	"strings"
)

const (
	nvidiaSpec = "/run/cdi/davit-nvidia.com-gpu.json"
	image      = "localhost/waiter"
	// aptInstall is followed by files.
	aptInstall = "DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=false install "
	// asAda runs a command under the user ada's own systemd. podman must not take it for a service, which would end.
	asAda = "systemd-run --quiet --wait --pipe --user --machine=ada@.host -- env -u INVOCATION_ID "
)

// The ways to ask for the GPU.
const (
	byCDI       = "--device=nvidia.com/gpu=0"
	byRequest   = "--env=NVIDIA_VISIBLE_DEVICES=0"
	byGPUsFlag  = "--gpus=all"
	byPrestart  = "--hooks-dir=/usr/share/davit/hooks.d/prestart " + byRequest
	byPrecreate = precreateHook + " " + byRequest
)

const precreateHook = "--hooks-dir=/usr/share/davit/hooks.d/precreate"

func askFor(gpus string) string { return "--env=NVIDIA_VISIBLE_DEVICES=" + gpus }

// waiter tries to open the GPU's node whenever it gets SIGUSR1, and writes down how that went.
const waiter = `#!/bin/sh
trap '{ (: </dev/nvidia0) 2>&1 && echo opens; } >/dev/shm/try; mv /dev/shm/try /dev/shm/answer' USR1
trap exit TERM
: >/dev/shm/ready
sleep 100000 &
while :; do wait; done
`

const (
	opens  = "opens"
	denied = "Operation not permitted"
)

// importImage gives each engine an image of busybox and the waiter.
func (g guest) importImage(engines ...string) {
	g.t.Helper()
	g.must(`cd "$(mktemp -d)"; chmod 755 .; mkdir bin etc; cp /bin/busybox bin
		for name in sh mv sleep; do ln -s busybox bin/$name; done
		cat >waiter <<'END'` + "\n" + waiter + "END\nchmod +x waiter; tar -cf /var/tmp/waiter.tar .")
	for _, engine := range engines {
		g.must(engine + " import /var/tmp/waiter.tar " + image)
	}
}

// startDocker gives it crun too, bare and behind the wrapper, as the runtimes crun and davit-crun.
func (g guest) startDocker() {
	g.t.Helper()
	g.must(`mkdir -p /etc/davit-crun; printf '[runtime]\nprogram = "crun"\n' >/etc/davit-crun/config.toml
		printf '#!/bin/sh\nDAVIT_CONFIG=/etc/davit-crun/config.toml exec davit-runtime "$@"\n' >/usr/bin/davit-crun
		chmod +x /usr/bin/davit-crun
		echo '{"bridge": "none", "iptables": false,
			"runtimes": {"crun": {"path": "/usr/bin/crun"}, "davit-crun": {"path": "/usr/bin/davit-crun"}}}' \
			>/etc/docker/daemon.json
		davit configure docker --wrapper`)
	if g.release >= 13 {
		g.must("davit configure docker")
	}
	g.must("systemctl enable --now docker")
	g.importImage("docker")
}

// container is a running waiter.
type container struct{ engine, name, pid string }

func (g guest) start(engine, name string, flags ...string) container {
	g.t.Helper()
	g.must(fmt.Sprintf("%s run --detach --network=none --name=%s %s %s /waiter",
		engine, name, strings.Join(flags, " "), image))
	return g.find(engine, name)
}

func (g guest) find(engine, name string) container {
	g.t.Helper()
	pid := g.must(engine + " container inspect --format '{{.State.Pid}}' " + name + " 2>/dev/null")
	if pid == "0" {
		g.t.Fatalf("%s is not running: %s", name, g.must(engine+" container inspect --format '{{.State.Error}}' "+name))
	}
	return container{engine, name, pid}
}

func (g guest) idOf(c container) string {
	g.t.Helper()
	return g.must("grep -o '[0-9a-f]\\{64\\}' /proc/" + c.pid + "/cgroup | sed -n 1p")
}

// expect has each container open the GPU's node now.
func (g guest) expect(want string, containers ...container) {
	g.t.Helper()
	for _, c := range containers {
		shm := "/proc/" + c.pid + "/root/dev/shm"
		g.eventually("test -e " + shm + "/ready")
		g.must("rm -f " + shm + "/answer; kill -USR1 " + c.pid)
		g.eventually("test -e " + shm + "/answer")
		if got := g.must("cat " + shm + "/answer"); !strings.Contains(got, want) {
			g.t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}

// scope returns the systemd unit of a container.
func (g guest) scope(c container) string {
	g.t.Helper()
	return g.must(`grep -o '[^/]*\.scope' /proc/` + c.pid + "/cgroup | sed -n 1p")
}

// rebuildFilters has systemd build each container's device filter again. A reload does that only on an older systemd.
func (g guest) rebuildFilters(containers ...container) {
	g.t.Helper()
	g.must("systemctl daemon-reload")
	for _, c := range containers {
		scope := g.scope(c)
		g.must(fmt.Sprintf(`systemctl set-property --runtime %s "$(systemctl show -p DevicePolicy %[1]s)"`, scope))
	}
}

// control shows that rebuildFilters takes away a device that systemd does not know of.
// It makes systemd forget what the prestart hook told it, which it has kept in a drop-in.
func (g guest) control(c container) {
	g.t.Helper()
	g.must("rm /run/systemd/transient/" + g.scope(c) + ".d/50-DeviceAllow.conf")
	g.rebuildFilters(c)
	g.expect(denied, c)
}
