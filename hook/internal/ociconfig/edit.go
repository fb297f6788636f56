package ociconfig

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/userns"
	oci "github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// Edit returns the config with the edits made, or nil if it needs none.
// It works on the JSON itself, so that fields which this release does not know stay as they are.
func Edit(config []byte, c *Container, e *Edits) ([]byte, error) {
	env := envlist.With(c.Process.Env, e.Env)
	unmarked := func(hook oci.Hook) bool {
		return len(e.Lists) > 0 && hookcall.Is(hook.Args) && !slices.Contains(hook.Args, hookcall.MergedFlag)
	}
	marksHook := slices.ContainsFunc(c.Hooks[createContainer], unmarked)
	if !e.AddsDevices() && slices.Equal(env, c.Process.Env) && !marksHook && len(e.servedAnnotations) == 0 {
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
		for _, key := range e.servedAnnotations {
			annotations[key] = encode(doc, "")
		}
	})
	mounts := addNodes(doc, top, e.Nodes, c.HasUserNamespace() || userns.RunningInUserNS())
	for _, mount := range append(mounts, e.Mounts...) {
		insertMount(doc, top, c, mount)
	}
	doc.within(top, "hooks", func(hooks object) {
		if e.servesGPUsFlag {
			hooks[prestart] = encodeList(slices.DeleteFunc(doc.list(hooks[prestart]), func(hook json.RawMessage) bool {
				return isGPUsHook(decode[oci.Hook](doc, hook))
			}))
		}
		known := doc.list(hooks[createContainer])
		for i, hook := range c.Hooks[createContainer] {
			if unmarked(hook) && i < len(known) {
				entry := doc.object(known[i])
				add(doc, entry, "args", hookcall.MergedFlag)
				known[i] = entry.encode()
				hooks[createContainer] = encodeList(known)
			}
		}
		for _, hook := range e.Hooks {
			added := oci.Hook{Path: hook.Path, Args: hook.Args, Env: hook.Env, Timeout: hook.Timeout}
			if unmarked(added) {
				added.Args = append(slices.Clone(added.Args), hookcall.MergedFlag)
			}
			add(doc, hooks, hook.HookName, added)
		}
	})
	return top.encode(), doc.err
}

// addNodes returns the mounts that stand in for nodes: in a user namespace, a runtime
// takes a node from the host's path of the same name, which may be another device or none.
func addNodes(doc *document, top object, nodes []Node, userNamespace bool) (mounts []specs.Mount) {
	var devices []oci.LinuxDevice
	allowed := CgroupRules(nodes)
	for _, node := range nodes {
		device := oci.LinuxDevice{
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
	isBelow := func(other oci.Mount) bool { return strings.HasPrefix(other.Destination, m.ContainerPath+"/") }
	at := slices.IndexFunc(c.Mounts, isBelow)
	if at < 0 || at > len(list) {
		at = min(len(list), len(c.Mounts))
	}
	added := oci.Mount{Destination: m.ContainerPath, Source: m.HostPath, Type: m.Type, Options: m.Options}
	top["mounts"] = encodeList(slices.Insert(list, at, encode(doc, added)))
	c.Mounts = slices.Insert(c.Mounts, at, added)
}
