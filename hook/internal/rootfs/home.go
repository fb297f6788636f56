package rootfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// home is where the container has a kind's files. It is a directory of the stage that is mounted,
// read-only from the first moment, below /usr/lib. Where a volume is in the way of that, it is the stage itself.
type home struct {
	path string
	// view is the container's, and takes the mounts. writeFD is the same directory in the stage, and takes the entries.
	view, writeFD pathfd.FD
	mount         mount.ID
	// beneath is the image's directory that view covers, or -1 if the image had none.
	beneath pathfd.FD
}

// mountHome gives the image its home, which is still empty.
func (img *image) mountHome(kind string) error {
	s := img.stage
	img.home = &home{path: s.path, view: s.fd, writeFD: s.fd, mount: s.mount, beneath: -1}
	usual := home{path: layout.Home(kind), beneath: -1}
	var err error
	if usual.writeFD, err = makeStageDirectory(s.fd, "home"); err != nil {
		return fmt.Errorf("cannot fill %s: %w", s.path, err)
	}
	if dir, err := img.root.Dir(usual.path); err == nil {
		usual.beneath = dir
	}
	err = img.placeMount(usual.path, usual.writeFD, true, mount.ReadOnly)
	if err == nil {
		usual.view, err = img.root.Dir(usual.path)
	}
	if err == nil && usual.view.IsSameFile(usual.writeFD) {
		usual.mount, err = mount.IDOf(usual.view)
		img.home = &usual
	}
	return optional(usual.path, err)
}

func (img *image) isHomeTheStage() bool { return img.home.view == img.stage.fd }

// source names a file that the home has.
func (img *image) source(place layout.Place) source {
	return source{
		path: place.In(img.home.path), inStage: place.In(img.stage.path),
		open: func() (pathfd.FD, error) { return pathfd.Root{FD: img.home.view}.Handle(place.In("")) },
	}
}

// writeInHome makes a file at the top of the home.
func (img *image) writeInHome(name string, content []byte) (source, error) {
	if err := img.home.writeFD.CreateFile(name, content, nil); err != nil {
		return source{}, err
	}
	return img.source(layout.Place{Name: name}), img.showInStage(name)
}

// showInStage makes an entry of the home appear in the stage too, which is where LD_LIBRARY_PATH names it.
func (img *image) showInStage(name string) error {
	if img.isHomeTheStage() {
		return nil
	}
	err := img.stage.fd.Symlink(img.home.path+"/"+name, name)
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	// The runtime has made this name for a user's mount.
	entry, err := img.home.view.Entry(name, 0)
	if err != nil {
		return err
	}
	defer entry.Close()
	return mount.Bind(entry, img.stage.fd, name, mount.AsItIs)
}

// fillHome gives the home each directory that the driver has something for.
func (in injection) fillHome(ls *libraries) error {
	chosen := *ls.driver.Driver
	chosen.Libraries = ls.all
	for _, dir := range layout.Of(&chosen, in.Rules.Beside, in.home.path) {
		err := in.fillDirectory(dir, ls)
		if err == nil {
			err = in.showInStage(dir.Name)
		}
		if err != nil {
			return fmt.Errorf("cannot fill %s/%s: %w", in.home.path, dir.Name, err)
		}
	}
	return nil
}

// fillDirectory takes one mount if the kept driver has the directory ready, and otherwise one for each file.
func (in injection) fillDirectory(dir layout.Dir, ls *libraries) error {
	writeFD, err := makeStageDirectory(in.home.writeFD, dir.Name)
	if err != nil {
		return err
	}
	defer writeFD.Close()
	view, err := in.home.view.Entry(dir.Name, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer view.Close()

	users := in.usersMounts(dir.Name)
	if len(users) == 0 && !in.isHomeTheStage() && !ls.hasNewer(dir.Name) {
		if ready, isKept := ls.driver.LaidOut(dir.Name); isKept {
			defer ready.Close()
			return mount.Bind(ready, in.home.view, dir.Name, mount.ReadOnly)
		}
	}
	put := func(name string, open resolve.Opener, mode mount.Mode) error {
		file, err := open()
		if err != nil {
			return err
		}
		defer file.Close()
		if err := makeMountPoint(writeFD, name, false); err != nil {
			return err
		}
		return mount.Bind(file, view, name, mode)
	}
	for name, open := range users {
		if err := put(name, open, mount.AsItIs); err != nil {
			return err
		}
	}
	return dir.Fill(writeFD, func(name string, file *resolve.File) error { return put(name, file.Open, mount.ReadOnly) })
}

// usersMounts returns the files that a user has mounted at the path of an earlier start's symlink.
// The runtime has followed that symlink, to where the home is mounted now, or into the stage.
func (img *image) usersMounts(dir string) map[string]resolve.Opener {
	if img.isHomeTheStage() {
		return nil // they are in their places
	}
	found := map[string]resolve.Opener{}
	for _, parent := range [...]pathfd.FD{img.home.beneath, img.stage.fd} {
		fd, err := parent.Entry(dir, unix.O_DIRECTORY)
		if err != nil {
			continue
		}
		own, _ := mount.IDOf(fd)
		names, _ := fd.Names(maxShadowNames)
		for _, name := range names {
			entry, info, err := fd.Describe(name)
			if err != nil {
				continue
			}
			if id, err := mount.IDOf(entry); err == nil && id != own && !info.IsDir() {
				found[name] = func() (pathfd.FD, error) { return pathfd.Root{FD: parent}.Handle(dir + "/" + name) }
			}
			entry.Close()
		}
		fd.Close()
	}
	return found
}
