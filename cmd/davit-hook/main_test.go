package main

import (
	"debug/elf"
	"os/exec"
	"slices"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

func TestExitStatus(t *testing.T) {
	program := rig.Bin(t, "davit-hook")
	rig.Run(t, exec.Command(program, "open", "/dev/null")).Want(t, 0)
	rig.Run(t, exec.Command(program, "open", "/dev/null/below")).Want(t, 1, "davit-hook: cannot open")
	rig.Run(t, exec.Command(program)).Want(t, 2, "usage: davit-hook")
}

// A dynamic loader would obey an LD_PRELOAD that an image has set. Importing a back end is enough to bring one in.
func TestItIsStatic(t *testing.T) {
	file, err := elf.Open(rig.Bin(t, "davit-hook"))
	rig.Check(t, err)
	defer func() { _ = file.Close() }()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("it names a dynamic loader")
	}
}
