package toolkit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const settingsFile = "/etc/nvidia-container-runtime/config.toml"

// The toolkit's own nvidia-ctk reads the result, and prints it in one form.
func TestConfigSetDoesWhatTheToolkitsDoes(t *testing.T) {
	r, theirs := newHost(t), need.Tool(t, "peer/nvidia-ctk")
	before := "# mine\n" + r.Must(theirs, "config", "default")
	for _, setting := range []string{
		"nvidia-container-cli.no-cgroups", "accept-nvidia-visible-devices-as-volume-mounts=true", "nvidia-container-runtime.mode=cdi",
		"accept-nvidia-visible-devices-envvar-when-unprivileged=false", "nvidia-container-runtime.runtimes=crun:runc",
		"nvidia-container-runtime.modes.cdi.spec-dirs=/a:/b", "features.ignore-imex-channel-requests",
	} {
		r.WriteFile(settingsFile, before)
		want := r.Must(theirs, "config", "--set", setting)
		r.Must("nvidia-ctk", "config", "--set", setting, "--in-place")
		if got := r.Must(theirs, "config"); got != want || !strings.HasPrefix(r.ReadFile(settingsFile), "# mine\n") {
			t.Errorf("%s: got\n%s\nwant\n%s", setting, r.ReadFile(settingsFile), want)
		}
	}
	for _, mistake := range []string{"unheard-of=1", "disable-require=maybe", "swarm-resource", "nvidia-ctk"} {
		r.Exec(theirs, "config", "--set", mistake).Want(t, 1)
		r.Exec("nvidia-ctk", "config", "--set", mistake, "--in-place").Want(t, 1, mistake)
	}
}

func TestTheToolkitsSettingsHoldBelowDavitsOwn(t *testing.T) {
	r := newHost(t)
	r.Host.Configure("runtime", "runtime.program = '/bin/true'")
	expect := func(wrapper, want string) {
		t.Helper()
		if got := outcome(t, r, wrapper, "V=0"); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	r.WriteFile(settingsFile, "\ufeff"+strings.ReplaceAll(locked, "\n", "\r\n"))
	expect("davit-runtime", "starts")
	r.Host.Configure("open", "requests.allow_variables = true")
	expect("davit-runtime", "driver")
	r.WriteFile(settingsFile, "disable-require = 'yes'")
	expect("davit-runtime", "refused")
	r.Exec("davit", "doctor").Want(t, 1, settingsFile, "line 1")
	// Without the package, the file is another tool's.
	r.Must("rm", "/usr/bin/nvidia-container-runtime")
	expect("davit-runtime", "driver")
}

func TestASpecThatNvidiaCtkWroteStaysFresh(t *testing.T) {
	for _, output := range []string{"/run/cdi/nvidia.yaml", "/etc/cdi/gpus.json"} {
		t.Run(output, func(t *testing.T) {
			r := newHost(t)
			// nvidia-ctk has no --root.
			r.Must("mount", "--bind", r.Host.Path("/sys/module"), "/sys/module")
			r.Host.Configure("roots", fmt.Sprintf("[kind.\"nvidia.com/gpu\"]\ndriver_root = %q\ndev_root = %[1]q\n", r.Host.Root))
			r.Must("nvidia-ctk", "cdi", "generate", "--output", output)
			r.Host.Configure("hide", "[kind.\"nvidia.com/gpu\"]\nhide = [\"0\"]\n")
			r.Exec("davit", "generate", "--check").Want(t, 1)
			r.Must("sh", "-c", "davit generate && davit generate --check")
			if spec := r.ReadFile(output); strings.Contains(spec, "/dev/nvidia3") || !strings.Contains(spec, "/dev/nvidia0") {
				t.Errorf("%s has\n%s", output, spec)
			}
			// The library that engines use names no conflict.
			if listed := r.Exec("nvidia-ctk", "cdi", "list").Want(t, 0, "nvidia.com/gpu=1\n", "davit.dev/gpu=0"); strings.Contains(listed.Stderr, "doctor") {
				t.Error(listed.Stderr)
			}
			r.Must("sh", "-c", "! davit doctor --json | grep spec-")
			r.Must("sh", "-c", "rm "+output+" && davit generate")
			r.ReadFile("/run/cdi/davit-nvidia.com-gpu.json")
		})
	}
}

func TestWhatScriptsCallSucceeds(t *testing.T) {
	r := newHost(t)
	for _, command := range []string{
		"nvidia-ctk system create-dev-char-symlinks --create-all", "nvidia-ctk system create-device-nodes --control-devices",
		"nvidia-ctk config default", "nvidia-ctk info", "nvidia-ctk -version", "nvidia-cdi-hook --version",
		"nvidia-container-runtime-hook -version", "nvidia-container-runtime --version",
	} {
		r.Exec(strings.Fields(command)...).Want(t, 0)
	}
}

// AMD's toolkit counts each render node as a GPU, card after card.
func TestAMDsNumbersCountPartitions(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX", "DPX", "SPX"}}}).Generate()
	r.Host.Configure("runtime", "runtime.program = '/bin/true'")
	for number, name := range []string{"0", "1:0", "1:1", "2"} {
		got := outcome(t, r, rig.Bin(t, "davit-runtime"), fmt.Sprint("AMD_VISIBLE_DEVICES=", number))
		if want := outcome(t, r, rig.Bin(t, "davit-runtime"), "DAVIT_DEVICES=amd.com/gpu="+name); got != want || got == "refused" {
			t.Errorf("%d gives %s, and %s is %s", number, got, name, want)
		}
	}
}
