package resolve

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Driver is the files of one kind. It holds none of them open but its roots: a process with threads that
// passes 64 descriptors waits some 10 ms for the kernel to grow their table.
type Driver struct {
	// Version is empty for a driver that states none.
	Version   string
	Libraries Libraries
	// Programs and Files have a Destination: for a program, its name.
	Programs, Files []File
	// ImageLinks are names for libraries at places of the image.
	ImageLinks []rules.Link
	DirLinks   []DirLink `json:",omitempty"`
	// UnreadManifests are the paths of those that count only with AllManifests.
	UnreadManifests []string `json:",omitempty"`

	roots []pathfd.Root
}

// File is one of the host's files or directories.
type File struct {
	pathfd.Info `json:"-"`
	// Source is its path below the driver's root, and RealPath is the same without symlinks.
	Source, RealPath string
	Destination      string `json:",omitempty"`
	Writable         bool   `json:",omitempty"`
	// Required files may not be left out.
	Required bool `json:",omitempty"`
	// Replaceable says that an unprivileged user could make Source lead elsewhere later.
	Replaceable bool `json:",omitempty"`
	// Kept files come from the kept driver, because the host no longer has them. Live ones are never kept.
	Kept, Live bool `json:",omitempty"`
	// Text is the content of a loader file that has References.
	Text       string      `json:",omitempty"`
	References []Reference `json:",omitempty"`
	Open       Opener      `json:"-"`
}

// Reference is a path by which a loader file names one of the driver's libraries.
type Reference struct {
	Path    string
	Machine elfinfo.Machine
}

// Opener returns a new descriptor for a file, which the caller closes.
type Opener func() (pathfd.FD, error)

// Close gives up the roots.
func (d *Driver) Close() {
	for _, root := range d.roots {
		root.Close()
	}
	d.roots = nil
}

// All returns the libraries, programs and files.
func (d *Driver) All() []*File {
	all := lists.Map(d.Libraries, func(l *Library) *File { return &l.File })
	for _, files := range [...][]File{d.Programs, d.Files} {
		for i := range files {
			all = append(all, &files[i])
		}
	}
	return all
}

// Attach lets a stored driver of plain files open them below root, which it then owns.
func (d *Driver) Attach(root pathfd.Root) {
	d.roots = append(d.roots, root)
	for _, file := range d.All() {
		realPath := file.RealPath
		file.Type = unix.S_IFREG
		file.Open = func() (pathfd.FD, error) { return root.Handle(realPath) }
	}
}

// Without returns what the driver has, and another has nothing in the place of. It needs no Close of its own.
func (d *Driver) Without(other *Driver) *Driver {
	lacking := func(files, others []File) []File {
		return lists.Filter(files, func(f File) bool {
			return !slices.ContainsFunc(others, func(o File) bool { return o.Destination == f.Destination })
		})
	}
	return &Driver{
		Libraries: lists.Filter(d.Libraries, func(l *Library) bool {
			return other.Libraries.For(l.Machine).Named(cmp.Or(l.SONAME, l.Name)) == nil
		}),
		Programs:   lacking(d.Programs, other.Programs),
		Files:      lacking(d.Files, other.Files),
		ImageLinks: lists.Without(d.ImageLinks, other.ImageLinks),
	}
}

// Complete adds what only another driver has, and takes over that one's roots.
func (d *Driver) Complete(from *Driver) {
	more := from.Without(d)
	all := slices.Concat(d.Libraries, more.Libraries)
	d.Libraries = slices.Concat(all.For(elfinfo.Native()), all.For(elfinfo.I386))
	d.Programs = append(d.Programs, more.Programs...)
	for _, file := range from.Files {
		d.Files = appendNew(d.Files, file)
	}
	d.ImageLinks = append(d.ImageLinks, more.ImageLinks...)
	d.roots = append(d.roots, from.roots...)
	from.roots = nil
}
