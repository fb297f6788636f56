package rootfs

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/resolve"
)

// programDirs are on the usual PATH. A program goes into the first that takes it.
var programDirs = [...]string{"/usr/bin", "/usr/local/bin", "/bin"}

func (img *image) placeFilesAndPrograms(driver *resolve.Driver) error {
	// Directories first, so that a file inside one is not hidden by it.
	slices.SortStableFunc(driver.Files, func(a, b resolve.File) int {
		return strings.Count(a.Destination, "/") - strings.Count(b.Destination, "/")
	})
	for _, file := range driver.Files {
		if err := img.placeDriverFile(file); err != nil {
			return err
		}
	}
	for _, program := range driver.Programs {
		if err := img.placeProgram(program); err != nil {
			return err
		}
	}
	return nil
}

// outcome passes over what is in a file's way, unless the file is a required one.
func outcome(file resolve.File, path string, err error) error {
	if file.Required {
		return required(path, err)
	}
	return optional(path, err)
}

func (img *image) placeDriverFile(file resolve.File) error {
	place, isInHome := layout.OfFile(file)
	if !isInHome {
		fd, err := file.Open()
		if err != nil {
			return err
		}
		defer fd.Close()
		mode := mount.ReadOnly
		if file.Writable {
			mode = mount.Writable
		}
		return outcome(file, file.Destination, img.placeMount(file.Destination, fd, file.IsDir(), mode))
	}
	src := img.source(place)
	err := img.placeFile(file.Destination, src, shadowIfReadOnly)
	if err == nil && strings.HasPrefix(file.Destination, "/etc/") {
		err = img.coverOwnLink(file.Destination, src)
	}
	return outcome(file, file.Destination, err)
}

// coverOwnLink makes a symlink into the home look like the file itself. dpkg follows a symlink at the
// path of a configuration file, and would fail to write beside its target in the read-only home.
func (img *image) coverOwnLink(file string, src source) error {
	t, err := img.target(file, ifWritable)
	if err != nil || !src.isNamedBy(t.Link) || !img.mayReplace(t) {
		return err
	}
	return src.cover(t)
}

func (img *image) placeProgram(program resolve.File) error {
	name := program.Destination
	src := img.source(layout.OfProgram(program))
	var err error
	for _, dir := range programDirs {
		// /usr/bin is large, so a read-only one is not worth a shadow.
		policy := shadowIfReadOnly
		if dir == programDirs[0] {
			policy = ifWritable
		}
		if err = img.placeFile(dir+"/"+name, src, policy); err == nil {
			break
		}
	}
	if err := outcome(program, programDirs[0]+"/"+name, err); err != nil {
		return err
	}
	// Scripts also call a program by the path that it has on the host.
	return optional(program.Source, img.placeFile(program.Source, src, ifWritable))
}
