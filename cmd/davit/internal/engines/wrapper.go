package engines

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	davitconfig "github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
)

// runtimeName is what engines that list their runtimes call the wrapper, unless the user names it.
const runtimeName = "davit"

// Wrapper says how an engine is to use davit-runtime.
type Wrapper struct {
	// Name, if set, is the runtime that containers can ask for.
	Name string
	// Default sends every container through it.
	Default bool
	// DavitConfig is the path of Davit's own config, or empty for the default one.
	DavitConfig string
}

// installedWrapper is a Wrapper with the paths of this installation's programs.
type installedWrapper struct {
	Wrapper
	// runtime and hook are the absolute paths of davit-runtime and davit-hook.
	runtime, hook string
	// delegate is the runtime that davit-runtime hands over to, as Davit's config spells it.
	delegate string
	// sharedWith is another engine whose containers go through the wrapper, if there is one.
	sharedWith Engine
}

func findWrapper(engine Engine, wrapper Wrapper) (installedWrapper, error) {
	w := installedWrapper{Wrapper: wrapper}
	validName := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	if w.Name != "" && (!validName.MatchString(w.Name) || w.Name == "runc" || w.Name == "crun") {
		return w, fmt.Errorf("the wrapper cannot be called %q; choose a name such as davit or nvidia", w.Name)
	}
	var err error
	if w.hook, err = programs.Sibling(hookcall.Program); err != nil {
		return w, err
	}
	w.runtime = filepath.Join(filepath.Dir(w.hook), programs.Wrapper)
	if w.delegate, err = delegateOf(w.DavitConfig); err != nil || engine == Podman {
		return w, err
	}
	// An engine does not pass on the --config that this command was given.
	if usual, err := delegateOf(""); err == nil && usual != w.delegate {
		return w, fmt.Errorf("%s names the runtime %s, but an engine's %s reads /etc/davit/config.toml, "+
			"and would hand over to %s; set program under [runtime] there",
			w.DavitConfig, w.delegate, programs.Wrapper, usual)
	}
	w.sharedWith, _ = lists.Find(All(), func(other Engine) bool {
		status, _ := Inspect(Installed{Engine: other}, "")
		return other != engine && other != Podman && status.Wrapper != ""
	})
	return w, nil
}

// delegateOf returns the runtime that davit-runtime hands over to: the configured one, or else runc. It ignores
// the wrapper's fallback to crun, because a later installation of runc would switch every container over.
func delegateOf(davitConfig string) (string, error) {
	settings, err := davitconfig.Load(davitConfig)
	if err != nil {
		return "", err
	}
	return cmp.Or(settings.Runtime.Program, "runc"), nil
}

// try runs the program that the engine will call. The wrapper passes --version on, so that tries the runtime too.
func (w installedWrapper) try(ctx context.Context, engine Engine) error {
	called := w.runtime
	if engine == Podman {
		called = w.hook
	}
	if !programs.IsExecutable(called) {
		return fmt.Errorf("%s is missing or not executable, and no container would start without it; "+
			"install it beside davit", called)
	}
	if _, err := programs.Output(ctx, nil, called, "--version"); err != nil {
		return fmt.Errorf("%s does not work, so no container would start through it: %w", called, err)
	}
	return nil
}

// namesWrapper goes by the name alone, and so also knows a davit-runtime that is gone.
func namesWrapper(program string) bool { return filepath.Base(program) == programs.Wrapper }

// isWrapper also knows davit-runtime under another name, such as nvidia-container-runtime.
func isWrapper(program string) bool {
	return namesWrapper(program) || programs.RealName(program) == programs.Wrapper
}

// isOwn reports whether a program is this installation's wrapper.
func (w installedWrapper) isOwn(program string) bool {
	return program == w.runtime || files.Same(programs.Find(program), w.runtime)
}

// handsOverTo reports whether the wrapper ends up in the program that an engine runs today. It looks names up as
// a daemon would: this command's PATH says nothing of the engine's.
func (w installedWrapper) handsOverTo(current string) bool {
	path := programs.FindAsService(current)
	// The wrapper inherits the engine's PATH, so one name means one program for both.
	return current == w.delegate || files.Same(path, programs.FindAsService(w.delegate)) ||
		path == "" && current == filepath.Base(w.delegate)
}

// vendorWrappers are other toolkits' programs that hand over to a runtime in turn.
var vendorWrappers = []string{
	"nvidia-container-runtime", "nvidia-container-runtime.cdi", "nvidia-container-runtime.legacy",
	"ascend-docker-runtime", "amd-container-runtime",
}

// checkDelegate refuses to make the wrapper the default in the place of a runtime that it would not hand over to.
// A wrapper that is only offered moves no container, and gets a note instead. An empty current is not known.
func (w installedWrapper) checkDelegate(current string) (notes []string, err error) {
	isVendorWrapper := slices.Contains(vendorWrappers, filepath.Base(current))
	switch {
	case isWrapper(current) || w.handsOverTo(current):
		return nil, nil
	case current == "" || !w.Default:
		return []string{"Containers that go through the wrapper will run with " + w.delegate +
			". To change that, set program under [runtime] in /etc/davit/config.toml."}, nil
	case isVendorWrapper:
		return nil, fmt.Errorf("containers go through %s now, which is another toolkit's wrapper. "+
			"First make the runtime that it hands over to the default again or, for NVIDIA's, "+
			"install davit-nvidia-compat, which takes its place", current)
	}
	differs := fmt.Sprintf("containers run with %s now, but %s would hand over to %s",
		current, programs.Wrapper, w.delegate)
	if w.sharedWith != "" {
		return nil, fmt.Errorf("%s, as it does for %s. It has one runtime for all engines: "+
			"give both engines the same one, or use CDI", differs, w.sharedWith)
	}
	return nil, fmt.Errorf("%s. Add this to /etc/davit/config.toml, and run the command again:\n"+
		"  [runtime]\n  program = %q", differs, current)
}
