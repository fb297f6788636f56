package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/davit-project/davit/devices/probe"
)

// TestMain puts this test program on the scripts' PATH as davit, with stand-ins for what it runs beside it.
func TestMain(m *testing.M) {
	probe.ServeIfChild()
	testscript.Main(m, map[string]func(){
		"davit":         func() { os.Exit(Run(context.Background(), os.Args, os.Stdout, os.Stderr)) },
		"davit-hook":    func() {},
		"davit-runtime": func() {},
	})
}

// hostConfig declares two devices that every machine has, and hides the real ones.
const hostConfig = `
[[declared]]
kind = "example.com/card"
model = "Null Card"
nodes = ["/dev/null", "/dev/zero"]
env = { CARD_MODE = "fast" }
`

// TestScripts runs testdata/script. Scripts write specs only with --from, because as root
// any other `davit generate` also makes symlinks in the machine's /dev/char.
func TestScripts(t *testing.T) {
	prober, err := probe.New(probe.Options{ConfigFile: os.DevNull})
	if err != nil {
		t.Fatal(err)
	}
	config := hostConfig
	for _, builtIn := range prober.Kinds() {
		config += "[kind." + strconv.Quote(builtIn) + "]\nenabled = false\n"
	}
	// These hide the machine's own engines, and state no version. They cannot be this test program
	// under other names, because Davit passes over its own file when it looks for a program.
	engines := t.TempDir()
	for _, name := range []string{"containerd", "crio", "dockerd", "podman"} {
		if err := os.WriteFile(filepath.Join(engines, name), []byte("#!/bin/sh\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			stateDir := filepath.Join(env.WorkDir, "state")
			configFile := filepath.Join(env.WorkDir, "config.toml")
			env.Setenv("PATH", engines+":"+env.Getenv("PATH"))
			env.Setenv("DAVIT_STATE_DIR", stateDir)
			env.Setenv("DAVIT_CONFIG", configFile)
			return os.WriteFile(configFile, []byte("state_dir = "+strconv.Quote(stateDir)+config), 0o644)
		},
	})
}

// exits is the script command `exits STATUS PROGRAM ARG...`.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
