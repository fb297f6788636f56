package rootfs

import (
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// maxShadowNames limits a directory that is shadowed, which takes a mount for each entry.
const maxShadowNames = 4096

// shadow covers a directory that cannot be written with one in the stage that has the same
// entries, each mounted from the original. It ends up read-only, so no write is silently lost.
func (img *image) shadow(f *directory) error {
	if img.stage == nil || f.fd.IsSameFile(img.root.FD) {
		return errVolume
	}
	// The container would get a copy of the stage as it is now: half filled, and writable.
	if img.stage.isBelow(f.fd) {
		return errSystemDir
	}
	if err := img.restrictVolumes(); err != nil {
		return err
	}
	names, err := f.fd.Names(maxShadowNames)
	if err != nil {
		return fmt.Errorf("%s is read-only, and cannot be copied: %w", f.path, err)
	}
	t, err := img.targetOf(f)
	if err != nil {
		return err
	}
	blank, err := makeStageDirectory(img.stage.fd, img.stage.uniqueName("shadow"))
	if err != nil {
		return err
	}
	defer blank.Close()
	if err := t.cover(blank, mount.Writable); err != nil {
		return err
	}
	cover, err := t.dir.fd.Entry(t.name, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	if !cover.IsSameFile(blank) {
		return errSwapped
	}
	img.shadows = append(img.shadows, cover)
	for _, name := range names {
		// The directory is half covered by now, so no caller may pass over this failure: the cause is not wrapped.
		if err := carryOver(f.fd, cover, name); err != nil {
			return fmt.Errorf("cannot copy %s: %s", path.Join(f.path, name), err.Error())
		}
	}
	id, err := mount.IDOf(cover)
	img.ownMounts[id] = true
	// Descriptors from before lead to what is now covered.
	clear(img.directories)
	*f = directory{path: f.path, fd: cover, writeFD: cover, owner: theContainer}
	return err
}

func carryOver(from, to pathfd.FD, name string) error {
	entry, info, err := from.Describe(name)
	if err != nil {
		return err
	}
	defer entry.Close()
	if info.Type == unix.S_IFLNK {
		return to.Symlink(info.Link, name)
	}
	if err := makeMountPoint(to, name, info.IsDir()); err != nil {
		return err
	}
	return mount.Bind(entry, to, name, mount.AsItIs)
}
