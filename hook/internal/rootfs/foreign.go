package rootfs

import (
	"path"

	"golang.org/x/sys/unix"
)

// This file has the steps that other tools' specs ask of their own hooks.

// HasStage reports whether the container has a kind's driver already, or has Davit's own hook still to come.
func (c Container) HasStage(kind string) bool { return hasStage(c.Root, kind) }

// Symlink makes a symlink in the container. It replaces a file of a writable image, and leaves volumes alone.
func (c Container) Symlink(to, file string) error {
	unix.Umask(0)
	img, err := newImage(c)
	if err != nil {
		return err
	}
	defer img.closeDirectories()
	file = path.Join("/", file)
	if t, err := img.target(file, ifWritable); err == nil && t.exists() && t.Link != to && img.mayReplace(t) {
		_ = unix.Unlinkat(int(t.dir.fd), t.name, 0) // what cannot go stays, as a directory does
	}
	return optional(file, img.link(file, to, ifWritable))
}

// ChmodDir sets the mode of a directory that ends with the container, such as one in its /dev. It leaves any other.
func (c Container) ChmodDir(dir string, mode uint32) error {
	img, err := newImage(c)
	if err != nil {
		return err
	}
	fd, err := c.Root.Dir(dir)
	if err != nil {
		return optional(dir, err)
	}
	defer fd.Close()
	owner, err := img.ownerOf(fd)
	if err == nil && owner == theContainer {
		err = unix.Chmod(fd.ProcPath(), mode)
	}
	return optional(dir, err)
}
