// Package rootfs puts a driver into a container's root. It runs nothing from the image, and treats the image as hostile.
//
// The driver's files are bind-mounted into the kind's tmpfs, the stage. The image gets symlinks into the stage
// at the paths where programs look, because a package manager can replace a symlink but not a mount point.
package rootfs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/memlimit"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/report"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Container is one that is about to start.
type Container struct {
	ID   string
	Root pathfd.Root
	// Config is nil where the hook may not read it, as in some user namespaces.
	Config *ociconfig.Container
	// OneThread says that only the calling thread is in the container's mount namespace.
	OneThread bool
}

// Run is the createContainer hook. It runs in the container's mount namespace before the
// pivot, so it sees the host, and the container's mounts below its root.
func Run(args []string, stdin io.Reader) error {
	unix.Umask(0) // every user of the container reads what the hook makes
	var c Container
	waitForCall := startAsync(c, func() (hookcall.Call, error) { return hookcall.Parse(args) })
	var stated bytes.Buffer
	state, stateErr := ociconfig.ReadState(io.TeeReader(stdin, &stated))
	if stateErr == nil {
		data, _ := ociconfig.ReadConfig(state.Bundle)
		c.Config, _ = ociconfig.Parse(data)
	}
	call, err := waitForCall()
	if err := cmp.Or(err, stateErr); err != nil {
		return err
	}
	c.ID = state.ID
	c.Root, err = findRoot(state, c.Config, call.Rules.Kind)
	if err != nil {
		return fmt.Errorf("%s: %w", call.Rules.Kind, err)
	}
	if err := c.giveDriver(call, checkRequests); err != nil {
		return err
	}
	// Even where another hook has given the driver, that one's rules may have had another limit.
	return memlimit.Container{ID: c.ID, Config: c.Config, State: stated.Bytes()}.Enforce(call.Rules)
}

// startAsync starts work on another thread where that sees the same mounts, and else does it at once.
func startAsync[T any](c Container, work func() (T, error)) (wait func() (T, error)) {
	wait = sync.OnceValues(work)
	if c.OneThread {
		_, _ = wait() // the outcome is kept for the caller
	} else {
		go func() { _, _ = wait() }()
	}
	return wait
}

// injection is one kind's driver on its way into one container.
type injection struct {
	*image
	hookcall.Call
	container Container
}

// giveDriver gives the container one kind's driver, if it passes the checks.
func (c Container) giveDriver(call hookcall.Call, checks ...func(injection) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", call.Rules.Kind, err)
		}
	}()
	img, err := newImage(c)
	if err != nil {
		return err
	}
	defer img.closeFolders()
	img.stage, err = openStage(c.Root, call.Rules.Kind)
	// A stage that is read-only already has been filled by another mode.
	if err != nil || mount.IsReadOnly(img.stage.fd) {
		return err
	}
	in := injection{img, call, c}
	for _, check := range checks {
		if err := check(in); err != nil {
			return err
		}
	}
	return in.run()
}

// run is the steps of a start. Making files in the image takes most of its time, so two threads share that.
func (in injection) run() error {
	waitForChoice := startAsync(in.container, in.chooseLibraries)
	libraryStage := in.stage.forOtherFolders()
	// Whichever thread is free first does this.
	mountLibraries := sync.OnceValue(func() error {
		chosen, _ := waitForChoice() // both callers have seen it succeed
		return chosen.mount(libraryStage)
	})
	waitForLinks := startAsync(in.container, func() (map[string]bool, error) {
		chosen, err := waitForChoice()
		if err != nil {
			return nil, err
		}
		linked, err := linkFreeNames(in.container, libraryStage, chosen)
		return linked, cmp.Or(err, mountLibraries())
	})
	in.listUsualDir()
	driver, filesErr := resolve.Rules(in.Rules, resolve.Options{Groups: in.Groups, Skip: resolve.Libraries})
	if filesErr == nil {
		defer driver.Close()
		filesErr = in.placeFilesAndPrograms(driver)
	}
	// What is wrong with the libraries says more about a driver than what is wrong with its other files.
	chosen, err := waitForChoice()
	if err := cmp.Or(err, filesErr); err != nil {
		return err
	}
	defer chosen.driver.Close()
	if err := in.updateLoaders(chosen); err != nil {
		return err
	}
	for _, step := range []func() error{in.placeNodeMasks, in.placeRewrites, mountLibraries} {
		if err := step(); err != nil {
			return err
		}
	}
	linked, err := waitForLinks()
	if err != nil {
		return err
	}
	maps.Copy(in.placed, linked)
	// The files that manifests list are found with the libraries.
	listed := chosen.driver
	if err := in.placeFilesAndPrograms(listed); err != nil {
		return err
	}
	if err := in.placeLibraries(chosen); err != nil {
		return err
	}
	if err := in.placeFolderLinks(listed.FolderLinks); err != nil {
		return err
	}
	for _, step := range []func() error{in.placeNodeLinks, in.seal} {
		if err := step(); err != nil {
			return err
		}
	}
	report.Injection(in.Rules.LogFile, "driver container=%q kind=%s version=%q libraries=%d programs=%d files=%d",
		in.container.ID, in.Rules.Kind, driver.Version, len(chosen.all),
		len(driver.Programs)+len(listed.Programs), len(driver.Files)+len(listed.Files))
	return nil
}

// variable returns one of the container's environment variables, or "" if the config is out of reach.
func (c Container) variable(name string) string {
	if c.Config == nil {
		return ""
	}
	value, _ := envlist.Lookup(c.Config.Process.Env, name)
	return value
}

// checkRequests refuses a container that would silently get something else than it asked for.
func checkRequests(in injection) error {
	config := in.container.Config
	listsMayBeWrong := in.Rules.CheckLists && !in.Merged
	if config == nil {
		if listsMayBeWrong {
			return checkListTokens(in.stage)
		}
		return nil
	}
	if listsMayBeWrong && envlist.NeedMerging(config.ListTokens()) {
		if err := envlist.Check(config.Process.Env); err != nil {
			return err
		}
	}
	if share, asks := config.Asking().Unserved(in.Rules.Kind); asks {
		return ociconfig.Unserved(share.Source())
	}
	return nil
}

// checkListTokens counts the mounts that stand for the container's devices.
func checkListTokens(s *stage) error {
	tokens, err := pathfd.Root{FD: s.fd}.List(envlist.TokenDir, maxListedNames)
	if pathfd.IsAbsent(err) {
		return nil
	}
	if envlist.NeedMerging(tokens) {
		return errors.New("the devices asked for need one merged variable, which the engine cannot make; " +
			envlist.Fix)
	}
	return err
}
