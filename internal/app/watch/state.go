package watch

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// hostState describes everything that a spec depends on. It is polled, because neither inotify nor udev
// reports a change in /proc, and udev knows nothing of the device nodes that a vendor's tools make themselves.
func (s Service) hostState() string {
	var out strings.Builder
	describeNodes(&out, filepath.Join(s.Root, "dev"))
	isOwn := func(name string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "."), "davit-") }
	for _, dir := range append(specdir.Default(), s.SpecDir) {
		describeFiles(&out, dir, isOwn)
	}
	configFile := cmp.Or(s.ConfigFile, config.DefaultPath)
	dropIns := filepath.Join(filepath.Dir(configFile), "config.d")
	// Installing or removing a driver's libraries ends with ldconfig.
	loaderCache := filepath.Join(s.Root, "etc/ld.so.cache")
	for _, path := range append([]string{loaderCache, configFile, dropIns}, s.EventFiles...) {
		describeFiles(&out, path, nil)
	}
	// Trees are in /proc and /sys, where times mean nothing, so only their names count.
	for _, dir := range s.Trees {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			fmt.Fprintln(&out, path, err == nil)
			return nil
		})
	}
	return out.String()
}

// describeFiles writes the identity and times of a file, or of those in a directory that skip does not name.
func describeFiles(out io.Writer, path string, skip func(name string) bool) {
	paths := []string{path}
	entries, _ := os.ReadDir(path + "/") // the slash keeps a FIFO from being opened
	for _, entry := range entries {
		if skip == nil || !skip(entry.Name()) {
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			stat := info.Sys().(*syscall.Stat_t)
			fmt.Fprintln(out, path, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
		}
	}
}

// describeNodes writes the numbers of the character devices in dev and in the directories directly below it.
func describeNodes(out io.Writer, dev string) {
	_ = fs.WalkDir(os.DirFS(dev), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (name == "pts" || name == "shm" || strings.Contains(name, "/")):
			return fs.SkipDir
		case entry.Type()&fs.ModeCharDevice != 0:
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(out, name, info.Sys().(*syscall.Stat_t).Rdev)
			}
		}
		return nil
	})
}
