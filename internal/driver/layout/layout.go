// Package layout says where each of a driver's files lies in a container, and fills those directories:
// for one container with mounts, or once for the kept driver with hard links.
package layout

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Home is the directory that holds a kind's files in a container.
// It lies below /usr/lib, because sandboxes in a container allow that, and judge a file by its real path.
func Home(kind string) string { return "/usr/lib" + rules.Dir(kind) }

// The directories of a home.
const (
	Native = "lib"
	I386   = "lib32"
	// General libraries are apart, so that the image's own win once it installs them.
	General  = "general"
	Programs = "bin"
	Files    = "files"
	Live     = "live"
)

// Place is a file's directory and name in the home.
type Place struct{ Dir, Name string }

// In returns the place's path.
func (p Place) In(home string) string { return path.Join(home, p.Dir, p.Name) }

// OfLibrary returns the place of one of a library's names.
func OfLibrary(l *resolve.Library, name string) Place {
	switch {
	case l.General:
		return Place{General, name}
	case l.Machine == elfinfo.Native():
		return Place{Native, name}
	default:
		return Place{I386, name}
	}
}

// OfProgram returns a program's place.
func OfProgram(program resolve.File) Place { return Place{Programs, program.Destination} }

// OfFile returns a file's place. A directory has none, because ".." must work in it, and nor has a writable file.
// A socket works on a read-only mount too.
func OfFile(file resolve.File) (_ Place, hasPlace bool) {
	dir := Files
	if file.Live {
		dir = Live
	}
	return Place{dir, Flatten(file.Destination)}, !file.IsDir() && (!file.Writable || file.Type == unix.S_IFSOCK)
}

// Flatten spells a path as one name that no other path has, and that is the same at each start.
func Flatten(file string) string {
	return strings.ReplaceAll(strings.ReplaceAll(file[1:], "+", "++"), "/", "+_")
}

// Dir is one directory of a home.
type Dir struct {
	Name    string
	home    string
	entries []entry
}

// entry is a file of the driver, or else a symlink.
type entry struct {
	name string
	file *resolve.File
	link string
}

// Of returns the directories that a driver has something for.
func Of(driver *resolve.Driver, beside []rules.Link, home string) (dirs []Dir) {
	add := func(p Place, file *resolve.File, link string) {
		at := slices.IndexFunc(dirs, func(d Dir) bool { return d.Name == p.Dir })
		if at < 0 {
			at = len(dirs)
			dirs = append(dirs, Dir{Name: p.Dir, home: home})
		}
		dirs[at].entries = append(dirs[at].entries, entry{p.Name, file, link})
	}
	for _, l := range driver.Libraries {
		add(OfLibrary(l, l.Name), &l.File, "")
		for _, alias := range l.Aliases {
			add(OfLibrary(l, alias), nil, l.Name)
		}
	}
	for _, link := range beside {
		if l := driver.Libraries.Named(link.Target); l != nil && l.Source != "" {
			add(OfLibrary(l, link.Path), nil, path.Join(path.Dir(l.Source), link.Path))
		}
	}
	for i, program := range driver.Programs {
		add(OfProgram(program), &driver.Programs[i], "")
	}
	for i, file := range driver.Files {
		if place, hasPlace := OfFile(file); hasPlace {
			add(place, &driver.Files[i], "")
		}
	}
	return dirs
}

// Put makes an entry of the directory stand for a file.
type Put func(name string, file *resolve.File) error

// Fill makes the directory's entries in fd. One that is there already stays.
func (d Dir) Fill(fd pathfd.FD, put Put) error {
	for _, e := range d.entries {
		var err error
		switch {
		case e.file == nil:
			err = fd.Symlink(e.link, e.name)
		case len(e.file.References) > 0:
			err = fd.CreateFile(e.name, d.loaderText(e.file), nil)
			if err == nil {
				err = unix.Fchmodat(int(fd), e.name, 0o644, 0) // under any umask
			}
		default:
			err = put(e.name, e.file)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return nil
}

// loaderText makes a loader file name each library where the container has it.
func (d Dir) loaderText(file *resolve.File) []byte {
	text := file.Text
	for _, reference := range file.References {
		place := OfLibrary(&resolve.Library{Machine: reference.Machine}, path.Base(reference.Path))
		text = strings.ReplaceAll(text, `"`+reference.Path+`"`, `"`+place.In(d.home)+`"`)
	}
	return []byte(text)
}
