package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

func TestItIsNVIDIAsToolUnderThatName(t *testing.T) {
	program := rig.Bin(t, "davit")
	link := filepath.Join(t.TempDir(), "nvidia-ctk")
	rig.Check(t, os.Symlink(program, link))
	rig.Run(t, exec.Command(link, "--version")).Want(t, 0, "nvidia-ctk of Davit")
	rig.Run(t, exec.Command(link, "list")).Want(t, 1, `nvidia-ctk: unknown command "list"`)
	rig.Run(t, exec.Command(program, "--version")).Want(t, 0, "davit version")
	rig.Run(t, exec.Command(program, "--no-such-flag")).Want(t, 2)
}

// Each kind is probed in a second run of this program, which main has to recognise before it reads any flag.
func TestItServesAsItsOwnProbe(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.toml")
	const declared = "[[declared]]\nkind = \"example.com/card\"\nmodel = \"Null Card\"\nnodes = [\"/dev/null\"]\n"
	rig.Check(t, os.WriteFile(config, []byte(declared), 0o644))
	rig.Run(t, exec.Command(rig.Bin(t, "davit"), "--config", config, "list", "--kind=example.com/card")).
		Want(t, 0, "example.com/card=0", "Null Card")
}
