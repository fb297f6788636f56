package toolkit

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const cli = "nvidia-container-cli"

// newHost has Davit installed under the toolkit's names. GPU 0 is nvidia3, and GPU 3 is in MIG mode.
func newHost(t *testing.T) *rig.Rig {
	t.Parallel()
	nvidia := sim.NVIDIA{GPUs: 4, MIG: []sim.MIG{{GPU: 3, GPUInstance: 9, Profile: "1g.10gb"}}}
	return rig.On(t, daemons.NewMachine(t), sim.Scenario{NVIDIA: &nvidia}).Install(rig.ToolkitNames...).Generate()
}

// inContainer does what enroot does: in new namespaces it calls the command, and then changes its root.
func inContainer(root *sim.Host, flags string, command ...string) []string {
	const script = `mount --bind "$0" "$0"; mount -t tmpfs dev "$0/dev"; ` + cli + ` $1 "$0"; shift; exec chroot "$0" "$@"`
	return append([]string{"unshare", "--mount", "sh", "-ec", script, root.Root, flags}, command...)
}

func TestConfigure(t *testing.T) {
	r := newHost(t)
	const nothing, control = "", "/dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia-modeset"
	gpu0, mig := " /dev/nvidia3 /dev/dri/card1 /dev/dri/renderD128", " /dev/nvidia2 /dev/nvidia-caps/nvidia-cap354 /dev/nvidia-caps/nvidia-cap355"
	uuid := sim.NVIDIA{}.UUID
	for flags, nodes := range map[string]string{
		"--utility": control, "--device=0 --no-devbind": nothing,
		"--device 0 -c -u --require=cuda>=12.1 --require=csv-mounts=all": control + gpu0,
		"-d " + uuid(0): control + gpu0, "--device=00000000:1a:00.0": control + gpu0,
		"--device=3:0": control + mig, "--device=MIG-" + uuid(3) + "/9/0": control + mig,
		"--device=0 --mig-monitor=all": control + gpu0 + " /dev/nvidia-caps/nvidia-cap2",
	} {
		want := rig.Answers{"nodes /dev": nodes, "load libcuda.so.1": "libcuda.so.550.163.01"}
		command := inContainer(rig.Image(t, sim.Glibc), "--user --load-kmods configure --no-cgroups --ldconfig=@/sbin/ldconfig "+flags, want.Command()...)
		want.Compare(t, r.Exec(command...).Want(t, 0).Stdout)
	}
}

func TestConfigureRefuses(t *testing.T) {
	r, root := newHost(t), rig.Image(t, sim.Glibc)
	r.Davit("cordon", "nvidia.com/gpu=1").Want(t, 0)
	r.WriteFile("/etc/cdi/pva.json", pvaSpec)
	for flags, words := range map[string]string{
		"--device=9": `device error: --device: nvidia.com/gpu has no device "9"`, "--device=1": "cordoned",
		"--device=nvidia.com/pva=all": "has no device", "--device=0 --require=cuda>=99": "needs cuda>=99", "--unheard-of": "input error",
	} {
		r.Exec(inContainer(root, "configure --no-cgroups "+flags, "/probe")...).Want(t, 1, cli+": ", words)
	}
	r.Exec("sh", "-c", cli+` configure --no-cgroups "$0"; exit`, root.Root).Want(t, 1, "no mount namespace of its own")
	r.Exec("unshare", "--mount", "sh", "-c", cli+" configure --no-cgroups /; exit").Want(t, 1, "the host's root")
}

// A setuid Apptainer passes an unprivileged user's flag values and environment on.
func TestConfigureTouchesNoFileThatItsCallerNames(t *testing.T) {
	r, trap := newHost(t), rig.Dir(t)+"/trap"
	traced := []string{"strace", "--follow-forks", "--trace=%file", "--output=/run/trace", "env"}
	for _, variable := range strings.Fields("DAVIT_CONFIG DAVIT_SPEC_DIRS NVIDIA_CTK_CONFIG_FILE_PATH XDG_CONFIG_HOME HOME TMPDIR") {
		traced = append(traced, variable+"="+trap)
	}
	flags := strings.ReplaceAll("--debug=T --root=T --ldcache=T configure --no-cgroups --ldconfig=@T --device=free:1", "T", trap)
	r.Exec(append(traced, inContainer(rig.Image(t, sim.Glibc), flags, "/probe")...)...).Want(t, 0)
	for call := range strings.Lines(r.ReadFile("/run/trace")) {
		if _, rest, _ := strings.Cut(call, `"`); strings.HasPrefix(rest, trap) {
			t.Error(call)
		}
	}
}

func TestInfoAndList(t *testing.T) {
	r := newHost(t)
	r.Exec(cli, "--version").Want(t, 0, "cli-version: 1.", "\nlib-version: 1.")
	r.Exec(cli, "info").Want(t, 0, "NVRM version:   550.163.01\n", "\n\nDevice Index:   3\nDevice Minor:   2\n")
	lines := strings.Split(r.Must(cli, "info", "--csv"), "\n")
	want := "NVRM version,CUDA version|550.163.01,12.4||Device Index,Device Minor,Model,Brand,GPU UUID,Bus Location,Architecture|" +
		"0,3,NVIDIA H100 80GB HBM3,Nvidia," + sim.NVIDIA{}.UUID(0) + ",00000000:1a:00.0,9.0"
	if got := strings.Join(lines[:5], "|"); got != want || len(lines) != 9 {
		t.Errorf("got %q", lines)
	}
	r.Exec(cli, "list").Want(t, 0, r.Host.Path("/dev/nvidiactl\n"), "/usr/bin/nvidia-smi\n", "/libcuda.so.550.163.01\n", "gsp_ga10x.bin\n", "/socket\n")
	if got := r.Must(cli, "list", "--binaries"); strings.Count(got, "\n") != strings.Count(got, "/usr/bin/nvidia-") || got == "" {
		t.Errorf("the binaries are %s", got)
	}
}
