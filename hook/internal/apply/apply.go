// Package apply puts a driver into a container's root. It runs nothing from the image, and treats the image as hostile.
package apply

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/report"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// Run is the createContainer hook. It runs in the container's mount namespace before the
// pivot, so it sees the host, and the container's mounts below its root.
func Run(args []string, stdin io.Reader) error {
	var config *ociconfig.Container
	waitForState := meanwhile(func() (ociconfig.State, error) {
		s, err := ociconfig.ReadState(stdin)
		if err == nil {
			// In a user namespace the config may be out of reach, so everything here can do without it.
			data, _ := ociconfig.ReadConfig(s.Bundle)
			config, _ = ociconfig.Parse(data)
		}
		return s, err
	})
	call, err := hookcall.Parse(args)
	if err != nil {
		return err
	}
	s, err := waitForState()
	if err != nil {
		return err
	}
	root, err := openRoot(s, config, call.Rules.Kind)
	if err != nil {
		return fmt.Errorf("%s: %w", call.Rules.Kind, err)
	}
	return Driver(s, root, config != nil && config.Root.Readonly, call, config)
}

// Driver gives the container one kind's driver.
func Driver(s ociconfig.State, root rootfs.Root, readOnly bool, call hookcall.Call, config *ociconfig.Container) error {
	img, err := newImage(root, readOnly)
	if err == nil {
		img.stage, err = openStage(root, call.Rules.Kind)
	}
	// A stage that is read-only already has been filled by another mode.
	if err == nil && !mount.IsReadOnly(img.stage.fd) {
		err = fill(s, img, call, config)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call.Rules.Kind, err)
	}
	return nil
}

func fill(s ociconfig.State, img *image, call hookcall.Call, config *ociconfig.Container) error {
	if err := checkLists(img, call, config); err != nil {
		return err
	}
	if config != nil {
		if variable := request.Unserved(config.Process.Env, call.Rules.Kind); variable != "" {
			return fmt.Errorf("%s would be ignored, because --device alone cannot serve it; use the precreate hook or davit-runtime, or remove it", variable)
		}
	}
	// The libraries touch only their own folders of the stage, so they are mounted while the rest is placed.
	waitForLibraries := meanwhile(func() (*stagedLibraries, error) { return stageLibraries(img.root, img.stage.twin(), call) })
	in := injection{image: img, rules: call.Rules, ownDev: config != nil && config.HasOwnDev()}
	driver, err := resolve.Rules(call.Rules, resolve.Options{Groups: call.Groups, Skip: resolve.Libraries})
	if err == nil {
		defer driver.Close()
		in.driver = driver
		err = inOrder(in.files, in.programs, in.nodeMasks, in.rewrites)
	}
	libraries, librariesErr := waitForLibraries()
	if err := cmp.Or(librariesErr, err); err != nil {
		return err
	}
	if err := inOrder(
		func() error { return in.teachLoaders(libraries.searchPath) },
		func() error { return in.imageLinks(libraries.imageLinks) },
		in.nodeLinks, img.seal,
	); err != nil {
		return err
	}
	report.Injection(call.Rules.LogFile, "driver container=%q kind=%s version=%q libraries=%d programs=%d files=%d",
		s.ID, call.Rules.Kind, driver.Version, libraries.count, len(driver.Programs), len(driver.Files))
	return nil
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// checkLists refuses a container that would silently get other devices than it asked for.
func checkLists(img *image, call hookcall.Call, config *ociconfig.Container) error {
	if !call.Rules.CheckLists || call.Merged {
		return nil
	}
	if config != nil {
		return envlist.Check(config.Process.Env)
	}
	dir, err := img.stage.fd.Entry(envlist.TokenDir, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	tokens, err := dir.Names(maxFolderNames)
	if err == nil && len(tokens) > 1 && strings.Contains(strings.Join(tokens, " "), envlist.SetsToken) {
		return errors.New("the devices asked for need one merged variable, which the engine cannot make; " + envlist.Fix)
	}
	return err
}
