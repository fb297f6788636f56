package watch

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// hostState describes everything that a spec may depend on. It is polled, because neither inotify nor udev
// reports a change in /proc, and udev knows nothing of the device nodes that a vendor's tools make themselves.
func (s *service) hostState() string {
	var out strings.Builder
	out.WriteString(s.commonState())
	if now := s.settings.Load(); now != nil {
		describeFiles(&out, now.config.Specs.PlainDir)
		describeFiles(&out, probe.MemoryDir(s.Probe.Root, now.config.StateDir))
	}
	out.WriteString(s.Probe.Listeners.Poll(s.Probe.Root))
	s.describeLeftovers(&out)
	for _, kind := range slices.Sorted(maps.Keys(s.workers)) {
		out.WriteString(s.workers[kind].keptDrift())
	}
	describeNodes(&out, filepath.Join(s.Probe.Root, "dev"))
	for _, dir := range append(specdir.Default(), string(s.SpecDir)) {
		describeFiles(&out, dir)
	}
	// Installing or removing a driver's libraries ends with ldconfig.
	describeFiles(&out, filepath.Join(s.Probe.Root, "etc/ld.so.cache"))
	for _, path := range s.Hints {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			describeTree(&out, path)
		} else {
			describeFiles(&out, path)
		}
	}
	return out.String()
}

// describeLeftovers changes when a container ends without deleting its partition, which nothing announces.
// It also removes the entries of the other containers that have ended.
func (s *service) describeLeftovers(out io.Writer) {
	if now := s.settings.Load(); now != nil {
		describeFiles(out, partitionstate.File(now.config.StateDir))
	}
	record, _ := allocation.Below(s.Probe.Root).Sweep() // `davit doctor` reports one that cannot be read
	for _, left := range record.Leftovers {
		// Another container may have been what kept the partition.
		fmt.Fprintln(out, left.Token, len(record.On(left.Partition.ParentKey())))
	}
}

// commonState describes what concerns every kind.
func (o Options) commonState() string {
	var out strings.Builder
	configFile := cmp.Or(o.Probe.ConfigFile, config.DefaultPath)
	dropIns := filepath.Join(filepath.Dir(configFile), "config.d")
	for _, path := range append([]string{configFile, dropIns, config.ToolkitPath()}, o.EventFiles...) {
		describeFiles(&out, path)
	}
	for _, dir := range o.Trees {
		describeTree(&out, dir)
	}
	return out.String()
}

// describeTree writes the names below a directory of /proc or /sys, where times mean nothing.
func describeTree(out io.Writer, dir string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		fmt.Fprintln(out, path, err == nil)
		return nil
	})
}

// describeFiles writes the identity and times of a file, or of those in a directory.
func describeFiles(out io.Writer, path string) {
	if path == "" {
		return
	}
	paths := []string{path}
	entries, _ := os.ReadDir(path + "/") // the slash keeps a FIFO from being opened
	for _, entry := range entries {
		paths = append(paths, filepath.Join(path, entry.Name()))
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
