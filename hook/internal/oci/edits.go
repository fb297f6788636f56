package oci

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/userns"
	ocispec "github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// Edits are what a container lacks of what it asks for.
type Edits struct {
	Env    []string
	Nodes  []Node
	Mounts []specs.Mount
	GIDs   []uint32
	// Drivers are the hooks that give a driver, and Hooks are all other hooks.
	Drivers []Driver
	Hooks   []specs.Hook
	// Lists are those of Env that name all of the container's devices.
	Lists []string
	// ServedAnnotations are emptied, and the hook of a served --gpus is removed, so that no later mode takes them up.
	ServedAnnotations []string
	ServesGPUsFlag    bool
}

// Driver is a spec's hook with its decoded arguments, which a request may have changed.
type Driver struct {
	Hook specs.Hook
	*hookcall.Apply
}

// Calls returns the arguments of Drivers.
func (e *Edits) Calls() []*hookcall.Apply {
	return lists.Map(e.Drivers, func(driver Driver) *hookcall.Apply { return driver.Apply })
}

// Edit returns the config with the edits made, or nil if it needs none.
// It works on the JSON itself, so that fields which this release does not know stay as they are.
func Edit(config []byte, c *Container, e *Edits) ([]byte, error) {
	env := envlist.With(c.Process.Env, e.Env)
	merged := len(e.Lists) > 0
	// Under an ordinary user's bare runtime, only a hook that starts inside the container has rights in it.
	mustBeInside := os.Geteuid() != 0 && len(c.Drivers())+len(e.Drivers) > 0
	unmarked := lists.Filter(c.Calls, func(call Call) bool {
		return merged && call.Apply != nil && call.Err == nil && !call.Apply.Merged
	})
	changes := len(e.Nodes) + len(e.Mounts) + len(e.Drivers) + len(e.Hooks) + len(e.ServedAnnotations) + len(unmarked)
	if changes == 0 && !mustBeInside && slices.Equal(env, c.Process.Env) {
		return nil, nil
	}
	doc := &document{}
	top := doc.object(config)
	doc.within(top, "process", func(process object) {
		process["env"] = encode(doc, env)
		if len(e.GIDs) > 0 {
			doc.within(process, "user", func(user object) {
				add(doc, user, "additionalGids", e.GIDs...)
			})
		}
	})
	doc.within(top, "annotations", func(annotations object) {
		for _, key := range e.ServedAnnotations {
			annotations[key] = encode(doc, "")
		}
	})
	mounts := addNodes(doc, top, e.Nodes, c.HasUserNamespace() || userns.RunningInUserNS())
	for _, mount := range append(mounts, e.Mounts...) {
		insertMount(doc, top, c, mount)
	}
	doc.within(top, "hooks", func(hooks object) {
		if e.ServesGPUsFlag {
			remove(doc, hooks, prestart, isGPUsHook)
		}
		for _, call := range unmarked {
			known := doc.list(hooks[call.stage])
			if call.index < len(known) {
				call.Apply.Merged = true
				entry := doc.object(known[call.index])
				entry["args"] = encode(doc, call.Apply.Args())
				known[call.index] = entry.encode()
				hooks[call.stage] = encodeList(known)
			}
		}
		var added []specs.Hook
		for _, driver := range e.Drivers {
			driver.Merged = merged
			driver.Hook.Args = driver.Args()
			added = append(added, driver.Hook)
		}
		for _, hook := range append(added, e.Hooks...) {
			add(doc, hooks, hook.HookName, ocispec.Hook{Path: hook.Path, Args: hook.Args, Env: hook.Env, Timeout: hook.Timeout})
		}
		if mustBeInside {
			moveDriversInside(doc, hooks)
		}
	})
	return top.encode(), doc.err
}

// moveDriversInside turns the hooks that give a driver into createContainer hooks.
func moveDriversInside(doc *document, hooks object) {
	var kept []json.RawMessage
	for _, encoded := range doc.list(hooks["createRuntime"]) {
		hook := decode[ocispec.Hook](doc, encoded)
		if call, err := hookcall.Decode(hook.Args); call.Apply != nil && err == nil {
			call.Apply.Inside = true
			hook.Args = call.Apply.Args()
			add(doc, hooks, "createContainer", hook)
		} else {
			kept = append(kept, encoded)
		}
	}
	hooks["createRuntime"] = encodeList(kept)
}

// addNodes returns the mounts that stand in for nodes: in a user namespace, a runtime
// takes a node from the host's path of the same name, which may be another device or none.
func addNodes(doc *document, top object, nodes []Node, userNamespace bool) (mounts []specs.Mount) {
	var devices []ocispec.LinuxDevice
	allowed := CgroupRules(nodes)
	for _, node := range nodes {
		device := ocispec.LinuxDevice{
			Path: node.Path, Type: string(node.Type), Major: int64(node.Major), Minor: int64(node.Minor),
			FileMode: new(os.FileMode(node.Mode)), UID: node.UID, GID: node.GID,
		}
		if userNamespace && node.HostPath != node.Path {
			mounts = append(mounts, specs.Mount{
				HostPath: node.HostPath, ContainerPath: node.Path, Type: "bind", Options: []string{"bind", "nosuid"},
			})
		} else {
			devices = append(devices, device)
		}
	}
	if len(nodes) > 0 {
		doc.within(top, "linux", func(linux object) {
			add(doc, linux, "devices", devices...)
			doc.within(linux, "resources", func(resources object) { add(doc, resources, "devices", allowed...) })
		})
	}
	return mounts
}

// insertMount goes before any mount below it, which it would otherwise hide.
func insertMount(doc *document, top object, c *Container, m specs.Mount) {
	list := doc.list(top["mounts"])
	isBelow := func(other ocispec.Mount) bool { return strings.HasPrefix(other.Destination, m.ContainerPath+"/") }
	at := slices.IndexFunc(c.Mounts, isBelow)
	if at < 0 || at > len(list) {
		at = min(len(list), len(c.Mounts))
	}
	added := ocispec.Mount{Destination: m.ContainerPath, Source: m.HostPath, Type: m.Type, Options: m.Options}
	top["mounts"] = encodeList(slices.Insert(list, at, encode(doc, added)))
	c.Mounts = slices.Insert(c.Mounts, at, added)
}
