// Package programs finds other programs: Davit's own, the container engines and the OCI runtimes.
package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/davit-project/davit/internal/sys/files"
)

// usualDirs are searched after PATH. podman starts a runtime with hardly any PATH, and a user's lacks the daemons.
const usualDirs = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

// BackendFlag is the first argument of a child process that runs a back end. It marks such a process in /proc too.
const BackendFlag = "--davit-backend"

// Sibling returns the path of one of Davit's programs, which are installed side by side. It may not exist.
func Sibling(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find %s: %w", name, err)
	}
	return filepath.Join(filepath.Dir(self), name), nil
}

// IsExecutable reports whether path leads to a file that can be run.
func IsExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// Find returns the absolute path of a program, or "" if there is none. It passes over
// the running program, which may have been linked under a runtime's name.
func Find(name string) string { return findIn(os.Getenv("PATH")+":"+usualDirs, name) }

// FindAsService is Find as a daemon that systemd starts would do it, whatever this process's own PATH is.
func FindAsService(name string) string { return findIn(usualDirs, name) }

func findIn(searchPath, name string) string {
	dirs := filepath.SplitList(searchPath)
	if filepath.IsAbs(name) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if filepath.IsAbs(dir) && IsExecutable(path) && !files.Same(path, "/proc/self/exe") {
			return path
		}
	}
	return ""
}

// RealName returns the file name that a program's symlinks lead to, or "" if there is no such program.
func RealName(name string) string {
	path, err := filepath.EvalSymlinks(Find(name))
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return filepath.Base(path)
}

// Runtime finds the OCI runtime that the config names, or else runc, or else crun.
func Runtime(configured string) (string, error) {
	names := []string{"runc", "crun"}
	if configured != "" {
		names = []string{configured}
	}
	for _, name := range names {
		if path := Find(name); path != "" {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot find %s, or it is the wrapper itself; "+
		"install runc or crun, or name a runtime's path as program under [runtime] in Davit's config",
		strings.Join(names, " or "))
}
