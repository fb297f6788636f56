package doctor

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// deviceBooleans lets containers open nodes of a type, the narrowest first. Debian's policy has container_use_dri.
func deviceBooleans(nodeType string) []string {
	narrow := map[string][]string{
		"dri_device_t":          {"container_use_dri_devices", "container_use_dri"},
		"xserver_misc_device_t": {"container_use_xserver_devices"},
	}
	return append(narrow[nodeType], "container_use_devices")
}

// checkSELinux looks at the nodes that are mounted into containers, and so keep the host's label.
// Those that a root engine makes have the container's own label, and need no boolean.
func (c *checker) checkSELinux(who account) {
	if c.system.Text("/sys/fs/selinux/enforce") != "1" {
		return
	}
	before := len(c.findings)
	for _, kind := range c.inventory.Kinds {
		specs := lists.Filter(c.specs, func(f specdir.File) bool { return f.Spec.Kind == kind.Name })
		switch {
		case slices.ContainsFunc(specs, mountsNodes):
			c.checkLabels(Broken, kind.Name, "containers", byType(c.hostNodes(kind)))
		case who.uid != 0 && (c.User != "" || c.hasPodman()):
			c.checkLabels(c.rootlessLevel(), kind.Name, "rootless containers", byType(c.hostNodes(kind)))
		}
	}
	if len(c.findings) == before {
		c.report(OK, "selinux", "SELinux", "it is enforcing, and lets containers use the devices")
	}
}

func mountsNodes(file specdir.File) bool {
	for _, edits := range specdir.Edits(file.Spec) {
		for _, mount := range edits.Mounts {
			if _, isNode := host.Node(mount.HostPath); isNode {
				return true
			}
		}
	}
	return false
}

// byType sorts files by the type in their label, which is user:role:type:level.
func byType(paths []string) map[string][]string {
	types := map[string][]string{}
	for _, path := range paths {
		label := make([]byte, 1024)
		_, _ = unix.Getxattr(path, "security.selinux", label) // a file without one leaves zeros
		fields := append(strings.Split(strings.TrimRight(string(label), "\x00"), ":"), "", "")
		types[fields[2]] = append(types[fields[2]], path)
	}
	return types
}

func (c *checker) checkLabels(level Level, kind, containers string, nodes map[string][]string) {
	// A boolean's file holds the value in force, then the pending one.
	value := func(name string) string { return c.system.Text("/sys/fs/selinux/booleans/" + name) }
	for _, nodeType := range slices.Sorted(maps.Keys(nodes)) {
		booleans := lists.Filter(deviceBooleans(nodeType), func(name string) bool { return value(name) != "" })
		isOn := func(name string) bool { return strings.HasPrefix(value(name), "1") }
		if nodeType == "container_file_t" || slices.ContainsFunc(booleans, isOn) {
			continue
		}
		oneContainer := command("podman", "run", "--security-opt", "label=disable", "IMAGE").
			withNote("for one container; Docker has the same flag")
		problem := containers + " from opening " + firstOf(nodes[nodeType])
		if len(booleans) == 0 {
			// A module of the administrator's own may allow it.
			c.report(Warning, "selinux", kind, "SELinux may keep "+problem+", and its policy has no boolean for that",
				oneContainer)
			continue
		}
		c.report(level, "selinux", kind, "SELinux keeps "+problem,
			sudo("setsebool", "-P", booleans[0], "on").withNote("for every container"), oneContainer)
	}
}
