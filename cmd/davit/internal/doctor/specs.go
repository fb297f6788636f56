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
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
)

// The mode bits that let every user read a file, and list and enter a directory.
const readableFile = 0o004
const readableDir = 0o005

// specDir is a directory of specs as engines read it.
type specDir struct {
	path  string
	files []specdir.File
	// verdicts has the engines' own objection to each file, or nil.
	verdicts []error
	err      error
}

func readSpecDir(path string) specDir {
	files, err := specdir.ReadAll(path)
	return specDir{path, files, lists.Map(files, validate), err}
}

// checkSpecs looks at every spec, whoever wrote it.
func (c *checker) checkSpecs(dirs []specDir) {
	for _, read := range dirs {
		dir, err := read.path, read.err
		if info, statErr := os.Stat(dir); statErr == nil && !info.IsDir() {
			c.report(Broken, "spec-unreadable", dir, "it is not a directory", setAside(dir))
		} else if err != nil || statErr == nil && info.Mode().Perm()&readableDir != readableDir {
			c.report(unreadableLevel(err), "spec-unreadable", dir,
				"not every user can read this directory, so rootless engines find no device in it",
				sudo("chmod", "o+rx", dir))
		}
		for i, file := range read.files {
			c.checkSpec(file, read.verdicts[i])
		}
	}
	for i, file := range c.specs {
		for _, earlier := range c.specs[:i] {
			c.checkConflict(earlier, file)
		}
	}
}

// unreadableLevel is Broken if doctor itself failed to read the path, and a Warning if only other users would.
func unreadableLevel(err error) Level {
	if err != nil {
		return Broken
	}
	return Warning
}

func (c *checker) checkSpec(file specdir.File, verdict error) {
	before := len(c.findings)
	denied := errors.Is(file.Err, fs.ErrPermission)
	if info, err := os.Stat(file.Path); denied || err == nil && info.Mode().Perm()&readableFile == 0 {
		c.report(unreadableLevel(file.Err), "spec-unreadable", file.Path,
			"not every user can read it, so rootless engines do not find its devices", sudo("chmod", "644", file.Path))
	}
	if denied {
		return
	}
	if file.Err != nil && verdict == nil {
		c.report(Warning, "spec-invalid", file.Path,
			"it is YAML in a .json file, which engines read and Davit does not",
			sudo("mv", file.Path, strings.TrimSuffix(file.Path, ".json")+".yaml"))
		return
	}
	if errors.Is(file.Err, specdir.ErrLargeYAML) {
		c.report(Warning, "spec-invalid", file.Path, "engines read it, but it is over Davit's limit of 1 MiB for YAML",
			setAside(file.Path).withNote("once its tool has written it again as JSON"))
		return
	}
	if err := cmp.Or(file.Err, verdict); err != nil {
		c.report(Broken, "spec-invalid", file.Path, "engines pass over it: "+err.Error(),
			setAside(file.Path).then(c.generate()))
		return
	}
	c.specs = append(c.specs, file)
	c.checkEntries(file)
	if len(c.findings) == before {
		c.report(OK, "spec", file.Path,
			fmt.Sprintf("%s, CDI %s; every path that it names exists", file.Spec.Kind, file.Spec.Version))
	}
}

// validate is the engines' own check.
func validate(file specdir.File) (err error) {
	// The library would read a FIFO, or a file of any size. But it takes YAML under the name of JSON.
	if file.Err != nil && !errors.As(file.Err, new(*json.SyntaxError)) {
		return file.Err
	}
	defer func() {
		if cause := recover(); cause != nil { // the library panics on a vendor or class of one character
			err = fmt.Errorf("the CDI library crashes on it: %v", cause)
		}
	}()
	_, err = library.ReadSpec(file.Path, 0)
	return err
}

// checkEntries compares what a spec names with the host.
func (c *checker) checkEntries(file specdir.File) {
	var stale, hooks []string
	// Each of a device's names repeats its nodes.
	nodes := map[string]hostfs.Node{}
	for _, edits := range specdir.Edits(file.Spec) {
		for _, entry := range edits.DeviceNodes {
			path := cmp.Or(entry.HostPath, entry.Path)
			node, ok := nodes[path]
			if !ok {
				if node, ok = host.Node(path); ok {
					nodes[path] = node
				}
			}
			numbers := fmt.Sprintf("%d:%d", entry.Major, entry.Minor)
			switch {
			case entry.Type == "p": // a FIFO, which the runtime makes
			case hookcall.RefusalIn(edits) != "":
			case !ok:
				stale = append(stale, "the node "+path+", which is gone")
			case entry.Major != 0 && numbers != node.Numbers():
				stale = append(stale, path+" as "+numbers+", which is now "+node.Numbers())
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
	slices.Sort(stale)
	if len(stale) > 0 {
		c.report(Broken, "spec-stale", file.Path, "it names "+firstOf(slices.Compact(stale)), c.renew(file))
	}
	for _, hook := range hooks {
		fixes := []Fix{c.renew(file)}
		if info, err := os.Stat(hook); err == nil && info.Mode().IsRegular() {
			fixes = slices.Insert(fixes, 0, sudo("chmod", "a+rx", "--", hook))
		}
		c.report(Broken, "hook-missing", file.Path,
			"its hook "+hook+" is missing or cannot be run, so its containers do not start", fixes...)
	}
}

// setAside is the fix that renames a file so that engines no longer read it.
func setAside(path string) Fix { return sudo("mv", path, path+".disabled") }

// renew is the fix for a spec that no longer fits the host.
func (c *checker) renew(file specdir.File) Fix {
	switch {
	case c.isGenerated(file):
		return c.generateAgain(file, config.Specs{})
	case len(c.inventory.OfKind(file.Spec.Kind)) > 0:
		return setAside(file.Path).then(c.generate()).
			withNote("Davit takes the kind over; stop whatever wrote the file")
	default:
		return setAside(file.Path).withNote("then let the tool that wrote it write it again")
	}
}

func (c *checker) checkConflict(earlier, later specdir.File) {
	isTwin := earlier.IsAdopted && later.IsOwn() && filepath.Dir(earlier.Path) != filepath.Dir(later.Path)
	if earlier.Spec.Kind != later.Spec.Kind || isTwin {
		return
	}
	var shared []string
	for _, device := range later.Spec.Devices {
		if slices.ContainsFunc(earlier.Spec.Devices, func(d specs.Device) bool { return d.Name == device.Name }) {
			shared = append(shared, later.Spec.Kind+"="+device.Name)
		}
	}
	if len(shared) == 0 {
		return
	}
	report := func(level Level, loser, other specdir.File, outcome string) {
		message := fmt.Sprintf("%s also defines %s, so %s", other.Path, firstOf(shared), outcome)
		c.report(level, "spec-conflict", loser.Path, message, setAside(loser.Path))
	}
	switch {
	case filepath.Dir(earlier.Path) != filepath.Dir(later.Path):
		report(Warning, earlier, later, "this one is overridden")
	case earlier.IsOwn():
		report(Broken, later, earlier, "engines drop them from both")
	default:
		report(Broken, earlier, later, "engines drop them from both")
	}
}
