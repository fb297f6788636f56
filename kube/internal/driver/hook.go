package driver

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/files"
)

// installHook copies the hook into dir, where the node's runtime can run it, and returns its path.
// A container that starts meanwhile runs the old hook or the new one.
func installHook(source, dir string) (string, error) {
	const mode = 0o755
	content, err := os.ReadFile(source)
	if err != nil {
		return "", fmt.Errorf("%w; put %s beside davit-kube", err, hookcall.Program)
	}
	path := filepath.Join(dir, hookcall.Program)
	old, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err == nil && info.Mode().Perm() == mode && bytes.Equal(old, content) {
		return path, nil
	}
	files.Sweep(dir)
	if err := files.Write(path, content, mode); err != nil {
		return "", fmt.Errorf("cannot put the hook on the node: %w; choose a writable --hook-dir", err)
	}
	return path, nil
}
