package kept

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
)

// grace is how long a hook may still mount a generation that has been replaced. It gives up sooner.
const grace = 30 * time.Second

// sweep removes the generations that no container has or is about to get. The caller holds the lock.
func sweep(r rules.Rules) {
	link := path.Join(r.Keep, currentLink)
	current, _ := os.Readlink(link)
	version := current[:strings.LastIndex(current, "-")+1]
	since, err := os.Lstat(link)
	isNew := err == nil && time.Since(since.ModTime()).Abs() < grace
	var unused []string
	entries, _ := os.ReadDir(r.Keep)
	for _, entry := range entries {
		_, err := os.Stat(path.Join(r.Keep, entry.Name(), indexFile))
		mayBeMounting := isNew && err == nil && strings.HasPrefix(entry.Name(), version)
		if entry.IsDir() && entry.Name() != current && !mayBeMounting {
			unused = append(unused, entry.Name())
		}
	}
	if len(unused) == 0 {
		return
	}
	// A container has a generation's directories, and would see them emptied.
	for table := range procs.Below(r.SysRoot).MountTables() {
		unused = slices.DeleteFunc(unused, func(name string) bool { return strings.Contains(table, "/"+name+"/"+homeDir+"/") })
	}
	for _, name := range unused {
		if err := os.RemoveAll(path.Join(r.Keep, name)); err != nil {
			slog.Warn("cannot remove a driver that is no longer needed: " + err.Error())
		}
	}
}

// Remove deletes what is kept, except the generations that running containers have. It needs only Keep and SysRoot.
func Remove(r rules.Rules) error {
	if entries, _ := os.ReadDir(r.Keep); !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != lockFile }) {
		return nil
	}
	lock, err := files.Lock(path.Join(r.Keep, lockFile))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := os.Remove(path.Join(r.Keep, currentLink)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	setFirmwarePath(r, false)
	sweep(r)
	return nil
}
