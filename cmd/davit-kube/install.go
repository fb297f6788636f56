package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
)

// installHook copies the hook into dir, where the node's runtime can run it, and returns its path.
// davit goes beside it, because the hook has that set memory limits.
func installHook(dir string) (string, error) {
	files.Sweep(dir)
	// Without it, only a container with a limit is refused, and its message says why.
	if source, err := programs.Sibling("davit"); err == nil && programs.IsExecutable(source) {
		if _, err := install("davit", dir); err != nil {
			return "", err
		}
	}
	return install(hookcall.Program, dir)
}

// install replaces a program in one step, so a container that starts meanwhile runs the old one or the new.
func install(program, dir string) (string, error) {
	const mode = 0o755
	source, err := programs.Sibling(program)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return "", fmt.Errorf("%w; put %s beside davit-kube", err, program)
	}
	path := filepath.Join(dir, program)
	old, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err == nil && info.Mode().Perm() == mode && bytes.Equal(old, content) {
		return path, nil
	}
	if err := files.Write(path, content, mode); err != nil {
		return "", fmt.Errorf("cannot put %s on the node: %w; choose a writable --hook-dir", program, err)
	}
	return path, nil
}
