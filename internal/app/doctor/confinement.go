package doctor

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
)

func (e *examination) checkCgroups() {
	const top = "/sys/fs/cgroup"
	switch {
	case !e.system.Exists(top):
	case e.system.Exists(top + "/cgroup.controllers"):
		e.report(OK, "cgroups", "cgroups", "version 2")
	case !e.system.Exists(top + "/devices/devices.list"):
		dir := e.system.Path(top + "/devices")
		e.report(Broken, "cgroup-devices", "cgroups",
			"neither version 2 nor the devices controller is mounted, so runtimes cannot grant a device",
			sudo("mkdir", "-p", dir).then(sudo("mount", "-t", "cgroup", "-o", "devices", "cgroup", dir)))
	case e.system.Exists(top+"/unified/cgroup.controllers") && programs.Find("crun") != "":
		e.report(Warning, "cgroup-hybrid", "cgroups", "versions 1 and 2 are mixed, which crun may refuse",
			command("podman", "--runtime", "runc", "run", "IMAGE").
				withNote("or boot with systemd.unified_cgroup_hierarchy=1"))
	default:
		e.report(OK, "cgroups", "cgroups", "version 1, with the devices controller")
	}
}

// checkHookFiles looks at Davit's hooks in the directories that podman and CRI-O read by default.
func (e *examination) checkHookFiles() {
	for _, hook := range davitHooks("/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d") {
		if hook.isMissing() {
			e.report(Broken, "hook-missing", hook.file, "its hook "+hook.Hook.Path+" is missing or cannot be run",
				setAside(hook.file))
		} else if !slices.Contains(hook.Stages, "precreate") && e.system.Exists("/run/systemd/system") {
			e.report(Warning, "prestart-under-systemd", hook.file, "systemd does not know of devices that "+
				"the prestart hook allows, and takes them away at `systemctl daemon-reload`",
				setAside(hook.file).then(e.davit("configure", "podman", "--wrapper")).
					withNote("for CRI-O, configure crio"))
		}
	}
}

// hookFile is a definition in one of podman's or CRI-O's hook folders.
type hookFile struct {
	file   string
	Hook   struct{ Path string }
	Stages []string
}

func (h hookFile) isMissing() bool { return !programs.IsExecutable(h.Hook.Path) }

func davitHooks(dirs ...string) (found []hookFile) {
	for _, dir := range dirs {
		for _, name := range host.List(dir) {
			hook := hookFile{file: filepath.Join(dir, name)}
			err := json.Unmarshal([]byte(host.Text(hook.file)), &hook)
			if err == nil && filepath.Ext(name) == ".json" && filepath.Base(hook.Hook.Path) == hookcall.Program {
				found = append(found, hook)
			}
		}
	}
	return found
}

func (e *examination) checkSELinux() {
	if e.system.Text("/sys/fs/selinux/enforce") != "1" {
		return
	}
	oneContainer := command("podman", "run", "--security-opt", "label=disable", "IMAGE").
		withNote("for one container; Docker has the same flag")
	// The file holds the value in force, then the pending one.
	switch value := e.system.Text("/sys/fs/selinux/booleans/container_use_devices"); {
	case strings.HasPrefix(value, "1"):
		e.report(OK, "selinux", "SELinux", "it is enforcing, and lets containers use devices")
	case value == "":
		e.report(Warning, "selinux", "SELinux",
			"it is enforcing, and its policy lacks container_use_devices; install container-selinux", oneContainer)
	default:
		e.report(Broken, "selinux", "SELinux", "it is enforcing, and keeps containers from opening devices",
			oneContainer, sudo("setsebool", "-P", "container_use_devices", "on").withNote("for every container"))
	}
}
