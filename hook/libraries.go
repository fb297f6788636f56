package hook

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/elfinfo"
	"github.com/davit-project/davit/internal/ldcache"
	"github.com/davit-project/davit/internal/rootfs"
)

// libraryDir is a folder of the stage.
func libraryDir(machine elfinfo.Machine) string {
	if machine == elfinfo.Native() {
		return "lib"
	}
	return "lib32"
}

// searchPath is what the loader has to learn, most wanted first.
type searchPath struct {
	dirs    []string
	entries []ldcache.Entry
}

func (p *searchPath) add(dir, name, file string, machine elfinfo.Machine) {
	if !slices.Contains(p.dirs, dir) {
		p.dirs = append(p.dirs, dir)
	}
	p.entries = append(p.entries, ldcache.Entry{Name: name, Path: dir + "/" + file, Flags: ldcache.FlagsFor(machine)})
}

func (in injection) libraries() error {
	if len(in.rules.Libraries) == 0 {
		return nil
	}
	var search searchPath
	if err := in.preferNewer(&search); err != nil {
		return err
	}
	for _, library := range in.driver.Libraries {
		dir := libraryDir(library.Machine)
		if err := in.with(library.File, func(source rootfs.FD) error {
			_, err := in.stage.bind(source, dir, library.Name)
			return err
		}); err != nil {
			return err
		}
		for _, alias := range library.Aliases {
			if err := unix.Symlinkat(library.Name, int(in.stage.fd), dir+"/"+alias); err != nil {
				return fmt.Errorf("cannot link %s: %w", alias, err)
			}
		}
		for _, name := range library.LoadNames() {
			search.add(in.stage.path+"/"+dir, name, name, library.Machine)
		}
	}
	return in.teachLoaders(search)
}
