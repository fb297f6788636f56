package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// run calls a program's entry point with files for its standard streams, and returns all that it printed.
func run(t *testing.T, main func([]string) int, input string, args ...string) (status int, output string) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/in", []byte(input), 0o644); err != nil {
		t.Fatal(err)
	}
	for stream, name := range map[**os.File]string{&os.Stdin: "in", &os.Stdout: "out", &os.Stderr: "out"} {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		original := *stream
		defer func() { *stream = original }()
		*stream = file
	}
	status = main(args)
	printed, _ := os.ReadFile(dir + "/out")
	return status, string(printed)
}

// newHost writes a config, a spec whose device is /dev/null, and a bundle that asks for a device.
func newHost(t *testing.T, device string) (dir, config string) {
	dir = t.TempDir()
	config = `{"root": {"path": "rootfs"}, "process": {"env": ["DAVIT_DEVICES=x.com/gpu=` + device + `"]}}`
	for name, content := range map[string]string{
		"config.toml": "[runtime]\nprogram = \"" + dir + "/runtime\"",
		"config.json": config,
		"runtime":     "not a program",
		"x.yaml":      "{cdiVersion: 0.5.0, kind: x.com/gpu, devices: [{name: a, containerEdits: {deviceNodes: [path: /dev/null]}}]}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir, config
}

func TestModes(t *testing.T) {
	dir, config := newHost(t, "a")
	_, wrongConfig := newHost(t, "b")
	state := `{"id": "c", "bundle": "` + dir + `"}`
	flags := " --config " + dir + "/config.toml --spec-dir " + dir
	for _, c := range []struct {
		line, input string
		status      int
		want        string
	}{
		{"davit-hook", "", 2, "usage:"},
		{"davit-hook --help", "", 0, "usage:"},
		{"davit-hook --version", "", 0, "davit-hook version"},
		{"davit-hook open /dev/null /nowhere", "", 1, "davit-hook: cannot open /nowhere"},
		{"davit-hook apply", state, 2, "wrong usage"},
		{`davit-hook apply --rules {"format":1,"kind":"x.com/gpu"}`, "{}", 1, "it names no bundle"},
		{`davit-hook apply --rules {"format":1,"kind":"x.com/gpu"}`, state, 1, "lacks the spec's tmpfs at /.davit/x.com-gpu"},
		{"davit-hook precreate --other", config, 2, "takes only --config"},
		{"davit-hook precreate" + flags, `{"unknown": 1}`, 0, `{"unknown": 1}`},
		{"davit-hook precreate" + flags, config, 0, `{"path":"/dev/null","type":"c","major":1,"minor":3`},
		{"davit-hook precreate" + flags, wrongConfig, 1, `x.com/gpu has no device "b"; it has: a`},
		{"davit-hook prestart" + flags, state, 1, "the container's state has no process"},
		{"nvidia-container-runtime-hook -debug prestart", `{"bundle": "/nowhere"}`, 1, "cannot read the container's config"},
	} {
		status, output := run(t, Main, c.input, strings.Fields(c.line)...)
		if status != c.status || !strings.Contains(output, c.want) {
			t.Errorf("%s: got %d and %q, want %d and %q", c.line, status, output, c.status, c.want)
		}
	}
}

// The runtime here cannot be run, so the wrapper comes back after it has done its own part.
func TestTheWrapperEditsTheBundleAndLogsItsFailure(t *testing.T) {
	dir, config := newHost(t, "a")
	t.Setenv("DAVIT_CONFIG", dir+"/config.toml")
	t.Setenv("DAVIT_SPEC_DIRS", dir)
	for _, command := range []string{"state", "create"} {
		status, output := run(t, WrapperMain, "", "davit-runtime", "--log", dir+"/log", command, "--bundle", dir, "c")
		log, _ := os.ReadFile(dir + "/log")
		if want := "davit-runtime: cannot run " + dir; status != 1 || !strings.Contains(output, want) || !strings.Contains(string(log), `"msg":"`+want) {
			t.Errorf("%s: got %d, %q and the log %q", command, status, output, log)
		}
		now, _ := os.ReadFile(dir + "/config.json")
		if edited := strings.Contains(string(now), "/dev/null"); edited != (command == "create") || !edited && string(now) != config {
			t.Errorf("after %s the config is %s", command, now)
		}
	}
}
