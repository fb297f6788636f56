package apply

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/rootfs"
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

// stagedLibraries are mounted, and have yet to be made known in the image.
type stagedLibraries struct {
	searchPath
	imageLinks []rules.Link
	count      int
}

// stageLibraries only reads the image.
func stageLibraries(root rootfs.Root, into *stage, call hookcall.Call) (*stagedLibraries, error) {
	runs32Bit := elfinfo.Native() == elfinfo.AMD64 && len(call.Rules.Libraries32) > 0 && root.Exists("/lib/ld-linux.so.2")
	driver, err := resolve.Rules(call.Rules, resolve.Options{Groups: call.Groups, With32Bit: runs32Bit, Skip: resolve.ProgramsAndFiles})
	if err != nil {
		return nil, err
	}
	defer driver.Close()
	staged := &stagedLibraries{imageLinks: driver.ImageLinks, count: len(driver.Libraries)}
	if rule := call.Rules.Newer; rule != nil {
		if err := (newer{root, rule, driver.Version}).prefer(into, &staged.searchPath); err != nil {
			return nil, err
		}
	}
	for _, library := range driver.Libraries {
		dir := libraryDir(library.Machine)
		if err := stageLibrary(into, dir, driver, library); err != nil {
			return nil, err
		}
		for _, name := range library.LoadNames() {
			staged.add(into.path+"/"+dir, name, name, library.Machine)
		}
	}
	return staged, nil
}

func stageLibrary(into *stage, dir string, driver *resolve.Driver, library *resolve.Library) error {
	source, err := driver.Open(library.File)
	if err != nil {
		return err
	}
	defer source.Close()
	if _, err := into.bind(source, dir, library.Name); err != nil {
		return err
	}
	for _, alias := range library.Aliases {
		if err := unix.Symlinkat(library.Name, int(into.folders[dir]), alias); err != nil {
			return fmt.Errorf("cannot link %s: %w", alias, err)
		}
	}
	return nil
}
