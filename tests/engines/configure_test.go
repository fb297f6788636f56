package engines

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
)

func TestPodman55FindsTheSpecsOnlyAfterConfigure(t *testing.T) {
	t.Parallel()
	r := rig.WithPodman(t, daemons.NewPodman55(t), twoKinds()).Generate()
	r.WriteFile("/etc/cdi/other.json", `{"cdiVersion": "0.5.0", "kind": "example.com/card",
		"devices": [{"name": "0", "containerEdits": {"env": ["CARD=zero"]}}]}`)
	run := []string{"--runtime=runc", "--device=example.com/card=0", "--gpus=0", "--rootfs", image(t)}
	_, err := r.Run(append(run, "/probe")...)
	rig.WantError(t, err, "unresolvable CDI devices nvidia.com/gpu=0")
	r.Davit("doctor", "--engine=podman").
		Want(t, 1, `podman 5.5.2: it reads specs only from ["/etc/cdi"]`, "configure podman")

	r.Must(rig.Bin(t, "davit"), "configure", "podman")
	r.ExpectOf(nvidia0, run...)
	r.Davit("doctor", "--engine=podman").Want(t, 0, "podman 5.5.2: it takes CDI devices")
}

func TestPodman4IgnoresGPUsAsDoctorSays(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate()
	r.ExpectOf(nothing, "--gpus=all", "--rootfs", image(t))
	r.Davit("doctor", "--engine=podman").Want(t, 0, "ignores --gpus")
}

func TestContainerdOffersTheWrapperAsARuntimeClass(t *testing.T) {
	t.Parallel()
	c := daemons.NewContainerd(t, 3)
	r := rig.On(t, c.Machine, twoKinds()).Generate()
	r.Host.Configure("plugin", "[requests]\nallow_in_kubernetes = true\n")
	r.Must(rig.Bin(t, "davit"), "configure", "containerd", "--add-runtime=davit")
	c.Start()
	pod := daemons.Pod{Image: c.Import(image(t)), Env: []string{"NVIDIA_VISIBLE_DEVICES=0"}}
	expectPod(t, c, nothing, pod)
	pod.Runtime = "davit"
	expectPod(t, c, nvidia0, pod)
}

// In a config of version 2, containerd 2 lets a section of version 3 win over the one that Davit would edit.
func TestContainerdWithASectionOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	c := daemons.NewContainerd(t, 2)
	r := rig.On(t, c.Machine, twoKinds())
	const file = "/etc/containerd/config.toml"
	mixed := c.ReadFile(file) + "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]\n" +
		"runtime_type = 'io.containerd.runc.v2'\n"
	c.WriteFile(file, mixed)
	r.Exec(rig.Bin(t, "davit"), "configure", "containerd", "--wrapper").Want(t, 1, "belongs to another version")
	r.Davit("doctor", "--engine=containerd").Want(t, 1, "belongs to another version")
	if c.ReadFile(file) != mixed {
		t.Error("the config has changed")
	}
	c.WriteFile(file, "version = 3\nimports = ['conf.d/*.toml']\n")
	r.Exec(rig.Bin(t, "davit"), "configure", "containerd", "--wrapper", "--config-file=/etc/containerd/conf.d/a.toml").
		Want(t, 1, "it is an import of "+file)
}

// CRI-O cannot be installed, so this has its package's layout, and runs the wrapper as its service would.
func TestCRIOsCrunOffPath(t *testing.T) {
	t.Parallel()
	r := rig.On(t, daemons.NewMachine(t), twoKinds())
	const crun = "/usr/libexec/crio/crun"
	r.Must("sh", "-ec", `mkdir -p /usr/libexec/crio; mv "$(command -v crun)" $0`, crun)
	r.WriteFile("/etc/crio/crio.conf.d/10-crio.conf", "[crio.runtime]\ndefault_runtime = 'crun'\n"+
		"[crio.runtime.runtimes.crun]\nruntime_path = '"+crun+"'\nruntime_root = '/run/crun'\n")
	configure := []string{"env", "PATH=/usr/libexec/crio", rig.Bin(t, "davit"), "configure", "crio", "--wrapper"}

	r.Host.Configure("runtime", "[runtime]\nprogram = 'crun'\n")
	_, advice, _ := strings.Cut(r.Exec(configure...).Want(t, 1, `program = "`+crun).Stderr, "again:")
	r.Host.Configure("runtime", advice)
	r.Exec(configure...).Want(t, 0, `+runtime_root = "/run/crun"`)
	r.Exec(rig.Bin(t, "davit-runtime"), "--version").Want(t, 0, "crun version")

	r.Must("rm", crun)
	r.Exec(configure...).Want(t, 1, "no container would start", crun)
}

func TestNoRestartIsAdvisedThatContainerdWouldNotSurvive(t *testing.T) {
	t.Parallel()
	const file = "/etc/containerd/config.toml"
	c := daemons.NewContainerd(t, 3)
	r, davit, good := rig.On(t, c.Machine, twoKinds()), rig.Bin(t, "davit"), c.ReadFile(file)
	c.WriteFile(file, "\ufeff"+good)
	r.Exec(davit, "configure", "containerd", "--wrapper").Want(t, 0, "byte order mark", "Restart containerd")
	c.Start()
	r.Exec(davit, "configure", "containerd", "--undo").Want(t, 0, "Do not restart")

	// Davit knows nothing of this setting, and containerd does.
	bad := "oom_score = 'high'\n" + good
	c.WriteFile(file, bad)
	r.Exec(davit, "configure", "containerd", "--wrapper").Want(t, 1, "left as it was", "would not start")
	if got := c.ReadFile(file); got != bad {
		t.Errorf("it has left\n%s", got)
	}
}
