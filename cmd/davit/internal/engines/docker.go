package engines

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/sys/programs"
)

const dockerFile = "/etc/docker/daemon.json"

var (
	dockerCDI      = document.Key{"features", "cdi"}
	dockerSpecDirs = document.Key{"cdi-spec-dirs"}
	dockerDefault  = document.Key{"default-runtime"}
)

// docker is daemon.json, which has no drop-ins.
type docker struct{ runtimeList }

func loadDocker(installed Installed, path, _ string) (config, error) {
	file, err := readLayer(path, document.JSON,
		example{dockerCDI, true}, example{dockerSpecDirs, []any{}}, example{dockerDefault, ""})
	return newDocker(layers{installed: installed, files: []*layer{file}, main: file, target: path}), err
}

func newDocker(only layers) docker {
	return docker{runtimeList{
		layers: only, runtimes: document.Key{"runtimes"}, defaultKey: dockerDefault, programKey: document.Key{"path"},
		specDirsKey: dockerSpecDirs, cdiKey: dockerCDI, builtIn: "runc",
	}}
}

func (d docker) enableCDI() (proposal, error) {
	changes := addSpecDir(dockerSpecDirs, d.get(dockerSpecDirs))
	if !d.isCDIOn() || d.installed.Version == "" {
		changes = slices.Insert(changes, 0, change{Key: dockerCDI, New: true})
	}
	return d.propose(changes)
}

func (d docker) addWrapper(w installedWrapper) (proposal, error) {
	name := d.defaultName()
	// Docker takes a name with dots for that of one of containerd's shims.
	shim := d.setting(name, "runtimeType")
	if d.program(name) == "" && strings.Contains(name, ".") {
		shim = name
	}
	current := cmp.Or(d.program(name), name)
	if name == runcShim {
		current = "runc"
	} else if shim != "" {
		return proposal{}, fmt.Errorf("the default runtime %q is the shim %s, "+
			"which the wrapper cannot stand in front of; use CDI", name, shim)
	}
	changes, notes, err := d.listWrapper(w, current)
	if err != nil {
		return proposal{}, err
	}
	return d.propose(changes, notes...)
}

// dockerFlags gives dockerd's flag for each top-level setting that Davit makes. Only runtimes may be in both places.
var dockerFlags = map[string]string{
	"default-runtime": "--default-runtime", "features": "--feature", "cdi-spec-dirs": "--cdi-spec-dir",
}

// propose refuses a setting that the running daemon has on its command line, because it does not start with both.
func (d docker) propose(changes []change, notes ...string) (proposal, error) {
	flags := runningDockerFlags(d.main.path)
	for _, c := range changes {
		if flag := dockerFlags[c.Key[0]]; slices.Contains(flags, flag) {
			return proposal{}, fmt.Errorf("dockerd runs with %s, and would not start again with %q in this file too; "+
				"move that flag into the file (`systemctl cat docker` shows where it is set), and restart Docker",
				flag, c.Key[0])
		}
	}
	return d.place(changes, notes...)
}

// runningDockerFlags returns the flags and values of the dockerd that reads a config, if one is running.
func runningDockerFlags(file string) []string {
	table := procs.Host
	for _, pid := range table.All() {
		// One inside a container has its own files.
		if table.Name(pid) != "dockerd" || !files.Same(table.Path(pid, "root"), "/") {
			continue
		}
		commandLine, _ := os.ReadFile(table.Path(pid, "cmdline"))
		words := strings.FieldsFunc(string(commandLine), func(r rune) bool { return r == 0 || r == '=' })
		reads := dockerFile
		if at := slices.Index(words, "--config-file") + 1; at > 0 && at < len(words) {
			reads = words[at]
		}
		if realPath(reads) == realPath(file) {
			return words
		}
	}
	return nil
}

// linkGPUsHook gives Docker the program that it needs for --gpus, unless the host has one. It returns the symlink
// that it has made, or on a dry run would. In the package's directory, a toolkit that is installed later replaces it.
func linkGPUsHook(r Request) (link string, _ error) {
	hook, _ := programs.Sibling(hookcall.Program)
	if r.Engine != Docker || r.File != "" || programs.FindAsService(hookcall.Program) != hook || programs.FindAsService(hookcall.GPUsHook) != "" {
		return "", nil
	}
	link = filepath.Join(filepath.Dir(hook), hookcall.GPUsHook)
	if r.DryRun {
		return link, nil
	}
	return link, os.Symlink(hook, link)
}

// unlinkGPUsHook undoes that. The symlink of davit-nvidia-compat is a relative one, and stays.
func unlinkGPUsHook(r Request) (link string, _ error) {
	hook, _ := programs.Sibling(hookcall.Program)
	link = filepath.Join(filepath.Dir(hook), hookcall.GPUsHook)
	if target, _ := os.Readlink(link); r.Engine != Docker || r.File != "" || target != hook {
		return "", nil
	}
	if r.DryRun {
		return link, nil
	}
	return link, os.Remove(link)
}
