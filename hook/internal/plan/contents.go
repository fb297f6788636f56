package plan

import (
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// contents are what shows that a container has a device: its paths, its hooks and its variables.
type contents struct {
	// paths have a node or a mount. A list token counts by its name, because the first release had it elsewhere.
	paths map[string]bool
	hooks map[string]bool
	env   []string
}

func contentsOf(c *oci.Container) contents {
	has := contents{paths: c.Paths(), hooks: map[string]bool{}, env: slices.Clone(c.Process.Env)}
	for _, token := range c.ListTokens() {
		has.paths[token] = true
	}
	for stage, hooks := range c.Hooks {
		for _, hook := range hooks {
			has.hooks[hookKey(specs.Hook{HookName: stage, Path: hook.Path, Args: hook.Args})] = true
		}
	}
	return has
}

func hookKey(hook specs.Hook) string {
	return hook.HookName + "\x00" + hook.Path + "\x00" + strings.Join(hook.Args, "\x00")
}

func mountKey(mount *specs.Mount) string {
	if token, isToken := envlist.TokenOf(mount.ContainerPath, mount.Options); isToken {
		return token
	}
	return mount.ContainerPath
}

func (has *contents) add(edits specs.ContainerEdits) {
	for _, node := range edits.DeviceNodes {
		has.paths[node.Path] = true
	}
	for _, mount := range edits.Mounts {
		has.paths[mountKey(mount)] = true
	}
	for _, hook := range edits.Hooks {
		has.hooks[hookKey(*hook)] = true
	}
	has.env = append(has.env, edits.Env...)
}

// includes goes by nodes, mounts and hooks.
func (has contents) includes(edits specs.ContainerEdits) bool {
	return !slices.ContainsFunc(edits.DeviceNodes, func(node *specs.DeviceNode) bool { return !has.paths[node.Path] }) &&
		!slices.ContainsFunc(edits.Mounts, func(mount *specs.Mount) bool { return !has.paths[mountKey(mount)] }) &&
		!slices.ContainsFunc(edits.Hooks, func(hook *specs.Hook) bool { return !has.hooks[hookKey(*hook)] })
}

// includesDevices also goes by the variables of those devices that have nothing else to show.
func (has contents) includesDevices(all []*specs.Device) bool {
	var variables []string
	for _, device := range all {
		edits := device.ContainerEdits
		if !has.includes(edits) {
			return false
		}
		if len(edits.DeviceNodes)+len(edits.Mounts)+len(edits.Hooks) == 0 {
			variables = append(variables, slices.DeleteFunc(slices.Clone(edits.Env), hookcall.IsMarker)...)
		}
	}
	return slices.Equal(envlist.With(has.env, variables), envlist.With(has.env, nil))
}
