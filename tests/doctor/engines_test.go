package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// Releases that cannot be installed are scripts that print their version.
func TestEngineSettings(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.finds(levelWarning, "no-engine", "crio", "--engine=crio")

	p.program("dockerd", "echo Docker version 28.2.0, build 1")
	p.lacks("engine-cdi-off", "--engine=docker")
	p.program("dockerd", "echo Docker version 26.1.5, build 1")
	p.finds(levelWarning, "engine-cdi-off", "docker 26.1.5")
	p.cures(levelBroken, "engine-cdi-off", "systemctl restart docker", "--engine=docker")
	p.Generate("--cdi-version=0.7.0")
	p.cures(levelWarning, "spec-too-new", "if docker 26.1.5 says", "--engine=docker")
	p.WriteFile("/etc/docker/daemon.json", `{"features": {"cdi": true}, "cdi-spec-dirs": ["/etc/cdi"]}`)
	p.cures(levelBroken, "engine-spec-dirs", "/etc/cdi", "--engine=docker")
	p.WriteFile("/etc/docker/daemon.json", `{"default-runtime": "davit", "runtimes": {"davit": {"path": "/opt/gone/davit-runtime"}}}`)
	p.cures(levelBroken, "wrapper-broken", "/opt/gone/davit-runtime", "--engine=docker")
	p.WriteFile("/etc/docker/daemon.json", "{\n,")
	p.finds(levelBroken, "engine-config", "daemon.json")

	p.WriteFile("/run/other.toml", "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nenable_cdi = false\n")
	p.cures(levelBroken, "engine-cdi-off", "--config-file /run/other.toml", "--engine=containerd", "--engine-config=/run/other.toml")
}

// realNode gives device 0 the numbers of /dev/fuse, which has a driver and which a cgroup denies by default.
func realNode(p patient) {
	p.Host.Node("/dev/vendor0", 10, 229)
	p.Generate()
}

func TestRunWithPodman(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.program("podman", fmt.Sprintf(`[ "$1" = run ] && shift && set -- run --cgroup-parent=%s "$@"; exec /usr/bin/podman "$@"`, p.Cgroup()))
	p.finds(levelBroken, "run", "cannot open /dev/vendor0", "--run")
	realNode(p)
	p.finds(levelOK, "run", "opened /dev/vendor0", "--run")
	if left := p.Must("podman", "ps", "--all", "--quiet"); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

func TestRunWithDocker(t *testing.T) {
	t.Parallel()
	d := daemons.NewDocker(t)
	p := admit(t, rig.On(t, d.Machine, declared()))
	realNode(p)
	p.cures(levelBroken, "engine-too-old", "--wrapper", "--engine=docker")
	d.Start()
	p.finds(levelOK, "run", "docker 20.10", "--run", "--engine=docker")
	if left := p.Must("docker", "images", "--all", "--quiet"); left != "" {
		t.Errorf("images are left: %s", left)
	}
}

func TestRunWithABareRuntime(t *testing.T) {
	t.Parallel()
	c := daemons.NewContainerd(t, 4)
	p := admit(t, rig.On(t, c.Machine, declared()))
	realNode(p)
	p.finds(levelOK, "run", "bare runc opened /dev/vendor0", "--run", "--engine=containerd")
}

func TestAnOrdinaryUserIsToldWhatTakesRoot(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.program("dockerd", "echo Docker version 28.2.0, build 1")
	p.WriteFile("/etc/docker/daemon.json", "{}")
	p.Must("chmod", "600", "/etc/docker/daemon.json", ownSpec)
	p.Exec("setpriv", "--reuid=4242", "--regid=4242", "--clear-groups", "davit", "--root", p.Host.Root, "doctor", "--engine=docker", "--run").
		Want(t, 1, "settings were not checked", "sudo chmod 644 "+ownSpec, "or else root and runc")
}

func TestANodeOfTheRenderGroup(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	// Debian has moved its programs from /bin to /usr/bin.
	p.PrependPath(need.Tool(t, "acl") + "/bin:" + need.Tool(t, "acl") + "/usr/bin")
	const user, gid = "--user=tester", "4300"
	const denied, allowed = "denied by its mode", "allowed, no driver"
	p.WriteFile("/etc/group", p.ReadFile("/etc/group")+"accel:x:"+gid+":\n")
	node := p.Host.Path("/dev/vendor0")
	p.Must("chown", "0:"+gid, node)
	p.Must("chmod", "660", node)
	p.Expect(rig.Image(t, sim.Glibc), rig.Answers{"open /dev/vendor0": allowed}, vendor0, "--user=1000")

	image := p.Rootless().Import(rig.Image(t, sim.Glibc))
	joining := p.finds(levelBroken, "rootless-group", "usermod -aG accel tester", user)
	p.Must("sh", "-c", joining.Fixes[1].Command)
	asTester := []string{"setpriv", "--reuid=tester", "--regid=tester", "--init-groups", "env", "-C", "/", "HOME=/run/tester", "XDG_RUNTIME_DIR=/run/tester/run"}
	opens := func(line, want string) {
		t.Helper()
		line = strings.Replace(line, "IMAGE", "--rm --network=none "+image+" /probe open /dev/vendor0", 1)
		rig.Answers{"open /dev/vendor0": want}.Compare(t, p.Must(append(asTester, "sh", "-c", line)...))
	}
	opens("podman run --runtime crun "+vendor0+" IMAGE", denied)
	member := p.finds(levelWarning, "rootless-keep-groups", "--group-add keep-groups", user)
	opens(member.Fixes[0].Command, allowed)
	p.Exec(append(asTester, "davit", "--root", p.Host.Root, "doctor")...).Want(t, 0, member.Fixes[0].Command)

	p.Must("chmod", "600", node)
	p.Generate("--bind-nodes")
	opens(member.Fixes[0].Command, denied)
	p.cures(levelBroken, "node-permissions", "setfacl -m u:tester:rw "+node, user)
	opens("podman run "+vendor0+" IMAGE", allowed)

	p.Generate()
	p.Must("rm", "/dev/vendor1")
	p.cures(levelBroken, "rootless-node-path", "--bind-nodes", user)
}
