package apply

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// injection is one kind's driver on its way into one container.
type injection struct {
	*image
	rules rules.Rules
	// driver has the programs and files.
	driver *resolve.Driver
	ownDev bool
}

func (in injection) files() error {
	// Folders first, so that a file inside one is not hidden by it.
	slices.SortStableFunc(in.driver.Files, func(a, b resolve.File) int {
		return strings.Count(a.Destination, "/") - strings.Count(b.Destination, "/")
	})
	for _, file := range in.driver.Files {
		err := in.with(file, func(source rootfs.FD) error {
			err := in.file(file, source)
			steered := errors.Is(err, errSystemFolder) || errors.Is(err, errKernelInterface)
			if steered && !file.Required {
				return nil
			}
			return optional(file.Destination, err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// with lends a driver file's handle to one step.
func (in injection) with(file resolve.File, step func(source rootfs.FD) error) error {
	in.trimFolders()
	source, err := in.driver.Open(file)
	if err != nil {
		return err
	}
	defer source.Close()
	return step(source)
}

func (in injection) file(file resolve.File, source rootfs.FD) error {
	// A socket works on a read-only mount too.
	if file.Writable && file.Type != unix.S_IFSOCK {
		return in.placeMount(file.Destination, source, file.IsDir(), mount.Writable)
	}
	if file.IsDir() {
		return in.placeMount(file.Destination, source, true, mount.ReadOnly)
	}
	staged, err := in.stage.bind(source, "files", flatten(file.Destination))
	if err != nil {
		return err
	}
	return in.placeFile(file.Destination, source, staged, shadowIfReadOnly)
}

// flatten spells a path as one name that no other path has, and that is the same at each start.
func flatten(file string) string {
	return strings.ReplaceAll(strings.ReplaceAll(file[1:], "+", "++"), "/", "+_")
}

func (in injection) programs() error {
	for _, program := range in.driver.Programs {
		if err := in.with(program, func(source rootfs.FD) error { return in.program(program.Destination, source) }); err != nil {
			return err
		}
	}
	return nil
}

func (in injection) program(name string, source rootfs.FD) error {
	staged, err := in.stage.bind(source, "bin", name)
	if err != nil {
		return err
	}
	file := "/usr/bin/" + name
	err = in.placeFile(file, source, staged, ifWritable)
	if errors.Is(err, errLeftAlone) && !in.root.Exists(file) {
		// This folder is on the usual PATH too, and far cheaper to shadow.
		file = "/usr/local/bin/" + name
		err = in.placeFile(file, source, staged, shadowIfReadOnly)
	}
	return optional(file, err)
}

func (in injection) imageLinks(links []rules.Link) error {
	libDir := ""
	for _, link := range links {
		file, inLibDir := strings.CutPrefix(link.Path, rules.LibDirVar)
		if inLibDir {
			if libDir == "" {
				libDir = in.libDir()
			}
			file = libDir + file
		}
		if err := optional(file, in.link(file, path.Join(in.stage.path, libraryDir(elfinfo.Native()), link.Target))); err != nil {
			return err
		}
	}
	return nil
}

// libDir is where the image's distribution keeps its libraries.
func (img *image) libDir() string {
	for _, dir := range [...]string{"/usr/lib/" + elfinfo.Native().Triplet(), "/usr/lib64"} {
		if img.root.Exists(dir) {
			return dir
		}
	}
	return "/usr/lib"
}
