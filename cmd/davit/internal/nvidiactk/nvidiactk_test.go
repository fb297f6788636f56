package nvidiactk

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// run returns the status, the commands of davit that were run, and all that was printed.
func run(line string) (status int, calls, printed string) {
	var out strings.Builder
	var commands []string
	davit := func(stdout io.Writer, args ...string) int {
		commands = append(commands, strings.Join(args, " "))
		fmt.Fprint(stdout, "output of davit")
		return 0
	}
	status = Command{Stdout: &out, Stderr: &out, Davit: davit}.Run(strings.Fields(line))
	return status, strings.Join(commands, "; "), out.String()
}

func TestLinesOfInstallScripts(t *testing.T) {
	const generate = "generate --kind nvidia.com/gpu --stdout --format "
	for _, test := range []struct{ line, calls, prints string }{
		{"runtime configure", "configure docker --add-runtime=nvidia", ""},
		{"runtime configure --runtime docker --set-as-default", "configure docker --wrapper --add-runtime=nvidia", ""},
		{"--quiet runtime configure --runtime=containerd --config=/etc/containerd/config.toml --cdi.enabled",
			"configure containerd; configure containerd --add-runtime=nvidia", ""},
		{"runtime configure --runtime=crio --nvidia-set-as-default --config=/etc/crio/crio.conf.d/99-nvidia.conf",
			"configure crio --config-file=/etc/crio/crio.conf.d/99-nvidia.conf --wrapper --add-runtime=nvidia", ""},
		{"runtime configure --runtime=containerd --config-source=command --dry-run --nvidia-runtime-name=gpu",
			"configure containerd --dry-run --add-runtime=gpu", "--config-source has no effect"},
		{"cdi generate", generate + "yaml", "output of davit"},
		{"cdi generate --format=JSON --mode=nvml --device-name-strategy=uuid --driver-root=/", generate + "json", ""},
		{"cdi generate --nvidia-ctk-path /usr/bin/nvidia-ctk", generate + "yaml", "--nvidia-ctk-path has no effect"},
		{"--version", "", "of Davit"},
		{"cdi --help", "", "usage:"},
		{"cdi list -h", "", "usage:"},
	} {
		status, calls, printed := run(test.line)
		if status != 0 || calls != test.calls || !strings.Contains(printed, test.prints) {
			t.Errorf("%s: status %d, ran %q, printed %q", test.line, status, calls, printed)
		}
	}
}

func TestWhatIsNotServedFailsAndNamesTheEquivalent(t *testing.T) {
	for line, want := range map[string]string{
		"config --set unheard-of":                        "no such setting",
		"cdi transform root --to /host":                  "--host-root",
		"cdi lsit":                                       "unknown command",
		"cdi generate --device-name-strategy=type-index": "by index and by UUID",
		"cdi generate --driver-root=/run/nvidia/driver":  "driver_root",
		"cdi generate --no-all-device":                   "no-all-device",
		"cdi generate /etc/cdi/nvidia.yaml":              "unexpected argument",
		"runtime configure --runtime=podman":             "davit configure podman",
		"runtime configure --runtime=all":                "docker, containerd or crio",
		"runtime configure --config-mode=oci-hook":       "hooks.d",
		"runtime configure --runtime-path=/opt/x":        "always davit-runtime",
	} {
		if status, calls, printed := run(line); status != 1 || calls != "" || !strings.Contains(printed, want) {
			t.Errorf("%s: status %d, ran %q, printed %q", line, status, calls, printed)
		}
	}
}

func TestTheOutputFileHasTheFormatOfItsName(t *testing.T) {
	t.Chdir(t.TempDir())
	for output, file := range map[string]string{"a.json": "a.json", "new/b.yaml": "new/b.yaml", "c": "c.yaml"} {
		status, calls, _ := run("cdi generate --output=" + output)
		data, err := os.ReadFile(file)
		if status != 0 || err != nil || string(data) != "output of davit" ||
			!strings.HasSuffix(calls, file[len(file)-4:]) {
			t.Errorf("%s: status %d, ran %q, wrote %q, %v", output, status, calls, data, err)
		}
	}
}
