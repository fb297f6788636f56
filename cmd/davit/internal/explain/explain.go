// Package explain owns the account of what a container would get for a device now: a spec's
// edits, with the hook's rules resolved against the host.
package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text/devicename"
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
	// has holds the type and the name of each item.
	has map[[2]string]bool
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

// host is this machine, whose paths a spec names.
const host = hostfs.FS("/")

// WrittenSpecs returns the specs of a kind that engines read, which may be none.
// Unlike an engine it fails on a directory that it cannot read, since that may hold the answer.
func WrittenSpecs(dirs specdir.Catalog, kind, name string) (specdir.Specs, error) {
	for _, dir := range dirs {
		if _, err := specdir.List(dir); err != nil {
			return nil, fmt.Errorf("cannot read the specs: %w; see `davit doctor`", err)
		}
	}
	return dirs.Specs(devicename.KindOf(kind), name)
}

// Device explains one device of a kind's specs.
func Device(all specdir.Specs, name string) (Explanation, error) {
	file, device, err := all.Device(name)
	if err != nil {
		return Explanation{}, err
	}
	x := Explanation{Version: 1, Device: file.Spec.Kind + "=" + device.Name, Spec: file.Path, has: map[[2]string]bool{}}
	if reason := hookcall.RefusalIn(device.ContainerEdits); reason != "" {
		x.Problems = []string{reason}
		return x, nil
	}
	x.addEdits(device.ContainerEdits, file.Spec.ContainerEdits)
	slices.SortStableFunc(x.Items, func(a, b Item) int {
		return slices.Index(itemOrder, a.Type) - slices.Index(itemOrder, b.Type)
	})
	return x, nil
}

// addItem keeps the first item of a name, except for hooks, which all run.
func (x *Explanation) addItem(itemType, name, source, detail string) {
	if key := [2]string{itemType, name}; itemType == "hook" || !x.has[key] {
		x.has[key] = true
		x.Items = append(x.Items, Item{itemType, name, source, detail})
	}
}

// addEdits takes the edits in falling priority.
func (x *Explanation) addEdits(all ...specs.ContainerEdits) {
	for _, edits := range all {
		for _, node := range edits.DeviceNodes {
			x.addHostPath("node", node.Path, cmp.Or(node.HostPath, node.Path), "")
		}
		for _, m := range edits.Mounts {
			if path.IsAbs(m.HostPath) {
				x.addHostPath("file", m.ContainerPath, m.HostPath, access(!slices.Contains(m.Options, "ro")))
			}
		}
		for _, pair := range slices.Backward(edits.Env) {
			if name, value, _ := strings.Cut(pair, "="); !envlist.IsMarker(pair) && !hookcall.IsMarker(pair) {
				x.addItem("variable", name, value, "")
			}
		}
	}
	for _, edits := range all {
		for _, hook := range edits.Hooks {
			x.addHook(*hook)
		}
	}
}

func (x *Explanation) addHostPath(itemType, name, source, detail string) {
	if node, ok := host.Node(source); ok {
		itemType = "node"
		detail = node.Numbers()
	} else if itemType == "node" || !host.Exists(source) {
		detail = "missing"
		x.Problems = append(x.Problems, source+" is gone")
	}
	x.addItem(itemType, name, source, detail)
}

func access(isWritable bool) string {
	if isWritable {
		return "writable"
	}
	return "read-only"
}

func (x *Explanation) addHook(hook specs.Hook) {
	if !host.Exists(hook.Path) {
		x.Problems = append(x.Problems, "the hook "+hook.Path+" is gone")
	}
	call, err := hookcall.Decode(hook.Args)
	if call.Apply == nil {
		x.addItem("hook", hook.HookName, hook.Path, strings.Join(hook.Args, " "))
		return
	}
	x.addItem("hook", hook.HookName, hook.Path, "")
	if err == nil {
		err = x.addDriver(call.Apply.Rules)
	}
	if err != nil {
		x.Problems = append(x.Problems, err.Error())
	}
}

// addDriver adds what Davit's hook would put into the container.
func (x *Explanation) addDriver(r rules.Rules) error {
	driver, err := kept.Resolve(r, resolve.Options{})
	if err != nil {
		return err
	}
	defer driver.Close()
	source := func(file resolve.File) string { return path.Join(kept.RootOf(file, r), file.Source) }
	for _, library := range driver.Libraries {
		x.addItem("library", library.Name, source(library.File), strings.Join(library.Aliases, " "))
	}
	for _, program := range driver.Programs {
		x.addItem("program", program.Destination, source(program), "")
	}
	for _, file := range driver.Files {
		x.addItem("file", file.Destination, source(file), access(file.Writable))
	}
	for _, mask := range r.NodeMasks {
		x.addItem("file", mask.Path, "", "written for the container")
	}
	for _, link := range driver.ImageLinks {
		x.addItem("link", link.Path, link.Target, "")
	}
	for _, link := range driver.DirLinks {
		x.addItem("link", link.Path, link.Target, "")
	}
	for _, dir := range r.NodeLinks {
		for _, link := range resolve.NodeLinks(hostfs.FS(r.DevRoot), dir) {
			if x.has[[2]string{"node", link.Node}] {
				x.addItem("link", link.Path, link.Target, "")
			}
		}
	}
	return nil
}
