package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

// An engine waits for the process that it started, and talks to it over its standard streams.
func TestItBecomesTheRealRuntime(t *testing.T) {
	dir := t.TempDir()
	const runtime = "#!/bin/sh\nread -r line\necho \"process $$ got $line and [$1] [$2]\"\nexit 7\n"
	rig.Check(t, os.WriteFile(dir+"/runtime", []byte(runtime), 0o755))
	rig.Check(t, os.WriteFile(dir+"/config.toml", fmt.Appendf(nil, "[runtime]\nprogram = %q\n", dir+"/runtime"), 0o644))
	state := func() *exec.Cmd {
		cmd := exec.Command(rig.Bin(t, "davit-runtime"), "state", "a container")
		cmd.Env, cmd.Stdin = []string{"DAVIT_CONFIG=" + dir + "/config.toml"}, strings.NewReader("input\n")
		return cmd
	}

	cmd := state()
	result := rig.Run(t, cmd)
	result.Want(t, 7, fmt.Sprintf("process %d got input and [state] [a container]", cmd.Process.Pid))

	rig.Check(t, os.Remove(dir+"/runtime"))
	rig.Run(t, state()).Want(t, 1, "davit-runtime: ", dir+"/runtime")
}
