// Package explain works out what a container would get for a device now: a spec's
// edits, with the hook's rules resolved against the host.
package explain

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Explanation is what `davit explain --json` prints.
type Explanation struct {
	Version int    `json:"version"`
	Device  string `json:"device"`
	// Spec is the file that defines the device. It is absent if none has been written yet.
	Spec  string `json:"spec,omitempty"`
	Items []Item `json:"items"`
	// Problems would stop the container's start.
	Problems []string `json:"problems,omitempty"`
}

// Item is one thing that the container gets.
type Item struct {
	// Type is node, link, library, program, file, variable or hook.
	Type string `json:"type"`
	// Name is what the container calls it, and Source is where it comes from, or its value.
	Name   string `json:"name"`
	Source string `json:"source,omitempty"`
	Detail string `json:"detail,omitempty"`
}

var itemOrder = []string{"node", "link", "library", "program", "file", "variable", "hook"}

// Device explains one device of a kind's specs.
func Device(all specdir.Specs, name string) (Explanation, error) {
	file, device, err := all.Device(name)
	if err != nil {
		return Explanation{}, err
	}
	x := Explanation{Version: 1, Device: file.Spec.Kind + "=" + device.Name, Spec: file.Path}
	x.add(device.ContainerEdits, file.Spec.ContainerEdits)
	slices.SortStableFunc(x.Items, func(a, b Item) int {
		return slices.Index(itemOrder, a.Type) - slices.Index(itemOrder, b.Type)
	})
	return x, nil
}

func (x *Explanation) item(kind, name, source, detail string) {
	if !slices.ContainsFunc(x.Items, func(known Item) bool { return kind != "hook" && known.Type == kind && known.Name == name }) {
		x.Items = append(x.Items, Item{kind, name, source, detail})
	}
}

// add takes the edits in falling priority.
func (x *Explanation) add(all ...specs.ContainerEdits) {
	for _, edits := range all {
		for _, node := range edits.DeviceNodes {
			x.addHostPath("node", node.Path, cmp.Or(node.HostPath, node.Path), "")
		}
		for _, mount := range edits.Mounts {
			if path.IsAbs(mount.HostPath) {
				x.addHostPath("file", mount.ContainerPath, mount.HostPath, access(!slices.Contains(mount.Options, "ro")))
			}
		}
		for _, pair := range slices.Backward(edits.Env) {
			if name, value, _ := strings.Cut(pair, "="); !envlist.IsMarker(pair) {
				x.item("variable", name, value, "")
			}
		}
	}
	for _, edits := range all {
		for _, hook := range edits.Hooks {
			x.addHook(*hook)
		}
	}
}

func (x *Explanation) addHostPath(kind, name, source, detail string) {
	const host = hostfs.FS("/")
	if node, ok := host.Node(source); ok {
		kind, detail = "node", node.Numbers()
	} else if kind == "node" || !host.Exists(source) {
		detail, x.Problems = "missing", append(x.Problems, source+" is gone")
	}
	x.item(kind, name, source, detail)
}

func access(writable bool) string {
	if writable {
		return "writable"
	}
	return "read-only"
}

func (x *Explanation) addHook(hook specs.Hook) {
	if !hostfs.FS("/").Exists(hook.Path) {
		x.Problems = append(x.Problems, "the hook "+hook.Path+" is gone")
	}
	if !hookcall.Is(hook.Args) {
		x.item("hook", hook.HookName, hook.Path, strings.Join(hook.Args, " "))
		return
	}
	x.item("hook", hook.HookName, hook.Path, "")
	call, err := hookcall.Parse(hook.Args)
	if err == nil {
		err = x.addDriver(call.Rules)
	}
	if err != nil {
		x.Problems = append(x.Problems, err.Error())
	}
}

func (x *Explanation) addDriver(r rules.Rules) error {
	driver, err := resolve.Rules(r, resolve.Options{})
	if err != nil {
		return err
	}
	defer driver.Close()
	for _, library := range driver.Libraries {
		x.item("library", library.Name, path.Join(r.Root, library.Source), strings.Join(library.Aliases, " "))
	}
	for _, program := range driver.Programs {
		x.item("program", program.Destination, path.Join(r.Root, program.Source), "")
	}
	for _, file := range driver.Files {
		x.item("file", file.Destination, path.Join(r.Root, file.Source), access(file.Writable))
	}
	for _, mask := range r.NodeMasks {
		x.item("file", mask.Path, "", "written for the container")
	}
	for _, link := range driver.ImageLinks {
		x.item("link", link.Path, link.Target, "")
	}
	for _, dir := range r.NodeLinks {
		for _, link := range resolve.NodeLinks(hostfs.FS(r.DevRoot), dir) {
			if slices.ContainsFunc(x.Items, func(item Item) bool { return item.Type == "node" && item.Name == link.Node }) {
				x.item("link", link.Path, link.Target, "")
			}
		}
	}
	return nil
}
