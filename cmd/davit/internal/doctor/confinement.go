package doctor

import (
	"encoding/json"
	"path/filepath"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
)

func (c *checker) checkCgroups() {
	const top = hostfs.CgroupDir
	switch {
	case !c.system.Exists(top):
	case c.system.Exists(top + "/cgroup.controllers"):
		c.report(OK, "cgroups", "cgroups", "version 2")
	case !c.system.Exists(top + "/devices/devices.list"):
		dir := c.system.Path(top + "/devices")
		c.report(Broken, "cgroup-devices", "cgroups",
			"neither version 2 nor the devices controller is mounted, so runtimes cannot grant a device",
			sudo("mkdir", "-p", dir).then(sudo("mount", "-t", "cgroup", "-o", "devices", "cgroup", dir)))
	case c.system.Exists(top+"/unified/cgroup.controllers") && programs.Find("crun") != "":
		c.report(Warning, "cgroup-hybrid", "cgroups", "versions 1 and 2 are mixed, which crun may refuse",
			command("podman", "--runtime", "runc", "run", "IMAGE").
				withNote("or boot with systemd.unified_cgroup_hierarchy=1"))
	default:
		c.report(OK, "cgroups", "cgroups", "version 1, with the devices controller")
	}
}

// checkHookFiles looks at Davit's hooks in the directories that podman and CRI-O read by default.
func (c *checker) checkHookFiles() {
	for _, hook := range davitHooks("/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d") {
		if hook.isMissing() {
			c.report(Broken, "hook-missing", hook.file, "its hook "+hook.Hook.Path+" is missing or cannot be run",
				setAside(hook.file))
		}
	}
}

// hookFile is a definition in one of podman's or CRI-O's hook directories.
type hookFile struct {
	file string
	Hook struct{ Path string }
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
