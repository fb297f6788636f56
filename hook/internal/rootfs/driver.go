// Package rootfs puts a driver into a container's root. It runs nothing from the image, and treats the image as hostile.
//
// The driver's files are mounted into the kind's home, which is a part of its tmpfs, the stage. The image gets symlinks
// into the home at the paths where programs look, because a package manager can replace a symlink but not a mount point.
package rootfs

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Container is one that is about to start.
type Container struct {
	ID   string
	Root pathfd.Root
	// Config is nil where the hook may not read it, as in some user namespaces.
	Config *oci.Container
}

// injection is one kind's driver on its way into one container.
type injection struct {
	*image
	*hookcall.Apply
	containerID string
}

// GiveDriver puts one kind's driver into the container, whose stage for it is mounted.
// The calling thread is in the container's mount namespace, before the pivot. So it sees the host too.
func (c Container) GiveDriver(call *hookcall.Apply) error {
	unix.Umask(0) // every user of the container reads what the hook makes
	img, err := newImage(c)
	if err == nil {
		defer img.closeDirectories()
		img.stage, err = openStage(c.Root, call.Rules.Kind)
	}
	// A stage that is read-only already has been filled by another mode.
	if err == nil && !mount.IsReadOnly(img.stage.fd) {
		err = injection{img, call, c.ID}.run()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call.Rules.Kind, err)
	}
	return nil
}

// run is the steps of a start.
func (in injection) run() error {
	// Find the running driver's files on the host, and read the image to choose the libraries that it gets.
	libraries, err := in.chooseLibraries()
	if err != nil {
		return err
	}
	driver := libraries.driver
	defer driver.Close()
	driver.LendFirmware()

	// Mount the files into the home, and link to each from where the image's programs look.
	if err := in.mountHome(in.Rules.Kind); err != nil {
		return err
	}
	awaitLinks := in.linkAhead(libraries)
	if err := in.fillHome(libraries); err != nil {
		return err
	}
	if err := in.placeFilesAndPrograms(driver.Driver); err != nil {
		return err
	}
	if err := in.updateLoaders(libraries); err != nil {
		return err
	}
	awaitLinks()
	if err := in.placeLibraries(libraries); err != nil {
		return err
	}
	if err := in.placeDirLinks(driver.DirLinks); err != nil {
		return err
	}

	// Tell the driver which nodes the container has.
	if err := in.placeNodeMasks(); err != nil {
		return err
	}
	if err := in.placeRewrites(); err != nil {
		return err
	}
	if err := in.placeNodeLinks(); err != nil {
		return err
	}

	if err := in.seal(); err != nil {
		return err
	}
	oci.LogInjection(in.Rules.LogFile, "driver container=%q kind=%s version=%q libraries=%d programs=%d files=%d",
		in.containerID, in.Rules.Kind, driver.Version, len(libraries.all), len(driver.Programs), len(driver.Files))
	return nil
}

// ListTokens returns the names of the mounts in a kind's stage that stand for the container's devices.
func (c Container) ListTokens(kind string) ([]string, error) {
	s, err := openStage(c.Root, kind)
	if err != nil {
		return nil, err
	}
	defer s.fd.Close()
	tokens, err := pathfd.Root{FD: s.fd}.List(envlist.TokenDir, maxListedNames)
	if pathfd.IsAbsent(err) {
		return nil, nil
	}
	return tokens, err
}
