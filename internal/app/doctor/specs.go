package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
)

// checkSpecs reads every spec as an engine would, whoever wrote it.
func (e *examination) checkSpecs() {
	for _, dir := range e.SpecDirs {
		files, err := specdir.ReadAll(dir)
		if info, statErr := os.Stat(dir); statErr == nil && !info.IsDir() {
			e.report(Broken, "spec-unreadable", dir, "it is not a folder", setAside(dir))
		} else if err != nil || statErr == nil && info.Mode().Perm()&0o005 != 0o005 {
			e.report(unreadableLevel(err), "spec-unreadable", dir, "not every user can read this folder, so rootless engines find no device in it", sudo("chmod", "o+rx", dir))
		}
		for _, file := range files {
			e.checkSpec(file)
		}
	}
	for i, file := range e.specs {
		for _, earlier := range e.specs[:i] {
			e.checkConflict(earlier, file)
		}
	}
}

func unreadableLevel(err error) Level {
	if err != nil {
		return Broken
	}
	return Warning
}

func (e *examination) checkSpec(file specdir.File) {
	before := len(e.findings)
	denied := errors.Is(file.Err, fs.ErrPermission)
	if info, err := os.Stat(file.Path); denied || err == nil && info.Mode().Perm()&0o004 == 0 {
		e.report(unreadableLevel(file.Err), "spec-unreadable", file.Path, "not every user can read it, so rootless engines do not find its devices", sudo("chmod", "644", file.Path))
	}
	if denied {
		return
	}
	if _, isSyntax := errors.AsType[*json.SyntaxError](file.Err); isSyntax && validate(file) == nil {
		e.report(Warning, "spec-invalid", file.Path, "it is YAML in a .json file, which engines read and Davit does not",
			sudo("mv", file.Path, strings.TrimSuffix(file.Path, ".json")+".yaml"))
		return
	}
	err := file.Err
	if err == nil {
		err = validate(file)
	}
	if err != nil {
		e.report(Broken, "spec-invalid", file.Path, "engines pass over it: "+err.Error(), setAside(file.Path).then(e.generate()))
		return
	}
	e.specs = append(e.specs, file)
	e.checkEntries(file)
	if len(e.findings) == before {
		e.report(OK, "spec", file.Path, fmt.Sprintf("%s, CDI %s; every path that it names exists", file.Spec.Kind, file.Spec.Version))
	}
}

// validate is the engines' own check.
func validate(file specdir.File) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // as it has on a name of one character
			err = fmt.Errorf("the CDI library crashes on it: %v", cause)
		}
	}()
	_, err = library.ReadSpec(file.Path, 0)
	return err
}

// checkEntries compares what a spec names with the host.
func (e *examination) checkEntries(file specdir.File) {
	var stale, hooks []string
	for _, edits := range specdir.Edits(file.Spec) {
		for _, entry := range edits.DeviceNodes {
			path := cmp.Or(entry.HostPath, entry.Path)
			node, ok := hostfs.FS("/").Node(path)
			switch {
			case entry.Type == "p":
			case !ok:
				stale = append(stale, "the node "+path+", which is gone")
			case entry.Major != 0 && (entry.Major != int64(node.Major) || entry.Minor != int64(node.Minor)):
				stale = append(stale, fmt.Sprintf("%s as %d:%d, which is now %s", path, entry.Major, entry.Minor, node.Numbers()))
			}
		}
		for _, mount := range edits.Mounts {
			if _, err := os.Stat(mount.HostPath); filepath.IsAbs(mount.HostPath) && errors.Is(err, fs.ErrNotExist) {
				stale = append(stale, "the file "+mount.HostPath+", which is gone")
			}
		}
		for _, hook := range edits.Hooks {
			if !programs.IsExecutable(hook.Path) && !slices.Contains(hooks, hook.Path) {
				hooks = append(hooks, hook.Path)
			}
		}
	}
	if slices.Sort(stale); len(stale) > 0 {
		e.report(Broken, "spec-stale", file.Path, "it names "+some(slices.Compact(stale)), e.renew(file))
	}
	for _, hook := range hooks {
		fixes := []Fix{e.renew(file)}
		if info, err := os.Stat(hook); err == nil && info.Mode().IsRegular() {
			fixes = slices.Insert(fixes, 0, sudo("chmod", "a+rx", "--", hook))
		}
		e.report(Broken, "hook-missing", file.Path, "its hook "+hook+" is missing or cannot be run, so its containers do not start", fixes...)
	}
}

func setAside(path string) Fix { return sudo("mv", path, path+".disabled") }

// renew is the fix for a spec that no longer fits the host.
func (e *examination) renew(file specdir.File) Fix {
	switch {
	case file.IsOwn() && filepath.Dir(file.Path) == e.outputDir():
		return e.generateAgain(file, config.Specs{})
	case len(e.inventory.OfKind(file.Spec.Kind)) > 0:
		return setAside(file.Path).then(e.generate()).noting("Davit takes the kind over; stop whatever wrote the file")
	default:
		return setAside(file.Path).noting("then let the tool that wrote it write it again")
	}
}

func (e *examination) checkConflict(earlier, later specdir.File) {
	if earlier.Spec.Kind != later.Spec.Kind {
		return
	}
	names := map[string]bool{}
	for _, device := range earlier.Spec.Devices {
		names[device.Name] = true
	}
	var shared []string
	for _, device := range later.Spec.Devices {
		if names[device.Name] {
			shared = append(shared, later.Spec.Kind+"="+device.Name)
		}
	}
	if len(shared) == 0 {
		return
	}
	level, outcome := Warning, "this one is overridden"
	if filepath.Dir(earlier.Path) == filepath.Dir(later.Path) {
		level, outcome = Broken, "engines drop them from both"
		if earlier.IsOwn() {
			earlier, later = later, earlier
		}
	}
	e.report(level, "spec-conflict", earlier.Path, fmt.Sprintf("%s also defines %s, so %s", later.Path, some(shared), outcome), setAside(earlier.Path))
}
