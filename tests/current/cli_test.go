package current

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// These two versions of ctr serve --gpus through nvidia-container-cli.
func TestCtrsGPUsFlag(t *testing.T) {
	for _, tools := range []string{"docker", "docker28"} {
		t.Run(tools, func(t *testing.T) {
			t.Parallel()
			r := rig.On(t, daemons.NewMachine(t), fourGPUs()).Install(rig.ToolkitNames...)
			r.Host.Configure("exclusive", "[kind.\"nvidia.com/gpu\"]\nexclusive = true\n")
			r.Generate().PrependPath(filepath.Dir(need.Tool(t, tools+"/usr/bin/ctr")))
			r.StartDaemon(func() error { _, err := r.Try("ctr", "version"); return err }, "containerd")
			ctr := func(name string, flags ...string) []string {
				return slices.Concat([]string{"ctr", "run", "--cgroup=" + r.Cgroup() + "/" + name}, flags, []string{"--rootfs", image(t, r.Host).Root, name})
			}
			expect(t, r, gpu0(), ctr("first", "--rm", "--gpus=0")...)
			r.Must(append(ctr("holder", "--detach", "--null-io", "--gpus=0"), "/bin/sleep", "600")...)
			r.Exec(append(ctr("second", "--rm", "--gpus=0"), "/probe")...).Want(t, 1, "nvidia-container-cli: device error", "exclusive")
			r.Davit("ps").Want(t, 0, "nvidia.com/gpu=0")
			r.Exec("davit", "dependents", "--toolkit").Want(t, 0, "default/holder")
		})
	}
}

func TestApptainer(t *testing.T) {
	t.Parallel()
	apptainer := need.Tool(t, "apptainer/bin/apptainer")
	r := rig.On(t, daemons.NewMachine(t), fourGPUs()).Install(rig.ToolkitNames...).Generate().Rootless()
	// Without --nvccli, Apptainer takes the libraries from the host's cache, into a directory that its own images search.
	r.Must("sh", "-c", `cp -a "$0"/*.so* /usr/lib && ldconfig`, r.Host.Path(sim.NVIDIA{}.LibraryDir()))
	root := rig.Image(t, sim.Glibc).Root
	r.Must("chown", "-R", "tester:", root)
	asRoot := func(args ...string) []string { return slices.Insert(args, len(args)-1, "--no-privs") }
	for _, as := range []func(...string) []string{asRoot, r.AsUser} {
		run := func(flags string) []string {
			return as(strings.Fields("env NVIDIA_VISIBLE_DEVICES=0 " + apptainer + " exec " + flags + " " + root)...)
		}
		want := rig.Answers{"open /dev/nvidia3": allowed, "load libcuda.so.1": cuda}
		expect(t, r, want, run("--nv --env=LD_LIBRARY_PATH=/.singularity.d/libs")...)
		expect(t, r, want, run("--nvccli")...)
		want["stat /dev/nvidia0"] = "missing"
		expect(t, r, want, run("--nvccli --contain")...)
	}
}
