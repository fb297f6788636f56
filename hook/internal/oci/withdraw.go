package oci

import (
	"encoding/json"
	"slices"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// Withdrawal is the edits of devices that an engine has made, and the annotation that takes their place.
type Withdrawal struct {
	Edits             []specs.ContainerEdits
	Annotation, Value string
}

// Withdraw returns the config without those edits, and without the hooks that give a driver.
func Withdraw(config []byte, c *Container, w Withdrawal) ([]byte, error) {
	var paths, env []string
	for _, edits := range w.Edits {
		env = append(env, edits.Env...)
		for _, node := range edits.DeviceNodes {
			paths = append(paths, node.Path)
		}
		for _, mount := range edits.Mounts {
			paths = append(paths, mount.ContainerPath)
		}
	}
	isOfNode := func(rule ocispec.LinuxDeviceCgroup) bool {
		return rule.Major != nil && rule.Minor != nil && slices.ContainsFunc(c.Linux.Devices, func(d ocispec.LinuxDevice) bool {
			return slices.Contains(paths, d.Path) && d.Type == rule.Type && d.Major == *rule.Major && d.Minor == *rule.Minor
		})
	}
	doc := &document{}
	top := doc.object(config)
	remove(doc, top, "mounts", func(m ocispec.Mount) bool {
		_, isToken := envlist.TokenOf(m.Destination, m.Options)
		return isToken || slices.Contains(paths, m.Destination)
	})
	doc.within(top, "process", func(process object) {
		remove(doc, process, "env", func(pair string) bool { return slices.Contains(env, pair) })
	})
	doc.within(top, "linux", func(linux object) {
		remove(doc, linux, "devices", func(d ocispec.LinuxDevice) bool { return slices.Contains(paths, d.Path) })
		doc.within(linux, "resources", func(resources object) { remove(doc, resources, "devices", isOfNode) })
	})
	doc.within(top, "hooks", func(hooks object) {
		remove(doc, hooks, "createRuntime", func(hook ocispec.Hook) bool {
			call, _ := hookcall.Decode(hook.Args)
			return call.Apply != nil
		})
	})
	doc.within(top, "annotations", func(annotations object) { annotations[w.Annotation] = encode(doc, w.Value) })
	return top.encode(), doc.err
}

// remove takes items out of the list under key.
func remove[T any](d *document, o object, key string, isUnwanted func(T) bool) {
	o[key] = encodeList(slices.DeleteFunc(d.list(o[key]), func(item json.RawMessage) bool { return isUnwanted(decode[T](d, item)) }))
}
