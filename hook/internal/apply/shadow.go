package apply

import (
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// shadow covers a folder that cannot be written with one in the stage that has the same
// entries, each mounted from the original. It ends up read-only, so no write is silently lost.
func (img *image) shadow(f *folder) error {
	original := f.view
	names, err := original.Names(maxFolderNames)
	if err != nil {
		return fmt.Errorf("%s is read-only, and too large or closed to copy (%w)", f.path, err)
	}
	parent, name, err := img.entryOf(f)
	if err != nil {
		return err
	}
	defer parent.Close()
	blank, err := img.stage.folder(img.stage.uniqueName("shadow"))
	if err != nil {
		return err
	}
	if err := mount.Bind(blank, parent, name, mount.Writable); err != nil {
		return err
	}
	cover, err := parent.Entry(name, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	if !sameFile(cover, blank) {
		return errSwapped
	}
	for _, name := range names {
		if err := carryOver(original, cover, name); err != nil {
			return fmt.Errorf("copy %s: %w", path.Join(f.path, name), err)
		}
	}
	id, err := mount.IDOf(cover)
	img.owned[id], img.shadows = true, append(img.shadows, cover)
	// Handles from before lead to what is now covered.
	clear(img.folders)
	*f = folder{path: f.path, view: cover, pen: cover, owner: theContainer}
	return err
}

var errSwapped = errors.New("it changed while the hook ran")

// entryOf returns the folder that holds f, and f's name there, however links led to it.
func (img *image) entryOf(f *folder) (rootfs.FD, string, error) {
	if sameFile(f.view, img.root.FD) {
		return -1, "", errSystemFolder
	}
	resolved, err := rootfs.FD(unix.AT_FDCWD).Readlink(f.view.ProcPath())
	if err != nil {
		return -1, "", err
	}
	parent, err := f.view.Entry("..", unix.O_DIRECTORY)
	return parent, path.Base(resolved), err
}

func sameFile(a, b rootfs.FD) bool {
	x, errA := a.Stat()
	y, errB := b.Stat()
	return errA == nil && errB == nil && x.ID == y.ID
}

func carryOver(from, to rootfs.FD, name string) error {
	entry, err := from.Entry(name, 0)
	if err != nil {
		return err
	}
	defer entry.Close()
	info, err := entry.Stat()
	if err != nil {
		return err
	}
	if info.Type == unix.S_IFLNK {
		target, err := entry.Readlink("")
		if err != nil {
			return err
		}
		return unix.Symlinkat(target, int(to), name)
	}
	if err := makeMountPoint(to, name, info.IsDir()); err != nil {
		return err
	}
	return mount.Bind(entry, to, name, mount.AsItIs)
}

func makeMountPoint(dir rootfs.FD, name string, isDir bool) error {
	if isDir {
		return unix.Mkdirat(int(dir), name, 0o755)
	}
	return unix.Mknodat(int(dir), name, unix.S_IFREG|0o644, 0)
}
