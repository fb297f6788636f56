package watch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// These descriptions are polled, because neither inotify nor udev reports a change in /proc,
// and udev knows nothing of the nodes that a vendor's tools make themselves.

// Files describes a file, or those in a folder except the ones that skip names, by identity and time of change.
func Files(path string, skip func(name string) bool) string {
	var out strings.Builder
	describe := func(path string) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			stat := info.Sys().(*syscall.Stat_t)
			fmt.Fprintln(&out, path, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
		}
	}
	describe(path)
	entries, _ := os.ReadDir(path + "/")
	for _, entry := range entries {
		if skip == nil || !skip(entry.Name()) {
			describe(filepath.Join(path, entry.Name()))
		}
	}
	return out.String()
}

// Names lists everything below a folder. It suits /proc and /sys, where times mean nothing.
func Names(dir string) string {
	var out strings.Builder
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			fmt.Fprintln(&out, path)
		}
		return nil
	})
	return out.String()
}

// Nodes describes the character devices in dev and in the folders directly below it.
func Nodes(dev string) string {
	var out strings.Builder
	_ = fs.WalkDir(os.DirFS(dev), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (name == "pts" || name == "shm" || strings.Contains(name, "/")):
			return fs.SkipDir
		case entry.Type()&fs.ModeCharDevice != 0:
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(&out, name, info.Sys().(*syscall.Stat_t).Rdev)
			}
		}
		return nil
	})
	return out.String()
}
