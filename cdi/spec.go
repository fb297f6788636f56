// Package cdi turns an inventory into CDI specs. It reads and writes no file.
package cdi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	library "tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/pkg/parser"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// DefaultVersion is the newest that podman 4.3 takes.
const DefaultVersion = "0.5.0"

// Options shape a spec.
type Options struct {
	// Version is the cdiVersion. Empty means DefaultVersion.
	Version  string
	HookPath string
	// Plain, if set, stands in for the hook.
	Plain *Plain
	// BindNodes mounts a node whose path differs in the container, as rootless engines need.
	BindNodes bool
	// NodeGroups gives each node's group, for versions that can add it to the process.
	NodeGroups map[string]uint32
	// Hidden are the kind's devices that the config hides. The spec refuses their names.
	Hidden []devices.Device
}

// Plain is a driver as it is today, for runtimes that run no hook.
type Plain struct {
	Mounts []*specs.Mount
	// NodeAliases gives further paths for a node, in place of links.
	NodeAliases map[string][]string
}

// Make returns the spec of one kind: the same for the same input. It refuses the names of devices that
// are lost, cordoned or hidden, and is nil if it would have no name.
func Make(kind devices.Kind, all []devices.Device, options Options) (*specs.Spec, error) {
	options.Version = cmp.Or(options.Version, DefaultVersion)
	m := maker{kind: kind, Options: options, brought: map[string]bool{}}
	usable := lists.Filter(all, devices.Device.InService)
	for _, offer := range m.offers(usable) {
		m.brought[offer.Whole] = m.brought[offer.Whole] || offer.BringsParent
	}
	spec := &specs.Spec{Version: options.Version, Kind: kind.Name}
	names := assignNames(usable, kind.Optional)
	for i, device := range usable {
		if options.Plain != nil && len(envlist.Merge(envlist.Markers(device))) > 0 {
			continue // without the hook, nothing would notice a list that was not merged
		}
		entry := specs.Device{Annotations: m.annotations(device), ContainerEdits: m.editsToUse(device)}
		for _, name := range names[i] {
			entry.Name = name
			spec.Devices = append(spec.Devices, entry)
		}
	}
	m.addRefusals(spec, all)
	if reason := m.whyNotAll(all); reason != "" {
		spec.Devices = append(spec.Devices, specs.Device{Name: All, ContainerEdits: hookcall.Refusal(reason)})
	} else if everyone := MembersOfAll(all); len(everyone) > 0 {
		spec.Devices = append(spec.Devices, specs.Device{Name: All, ContainerEdits: m.editsToUse(everyone...)})
	}
	// A monitor is of most use on a sick host, so it gets whatever can be reached and is not being reset.
	reachable := lists.Filter(membersWithLost(all), func(d devices.Device) bool { return d.Usable() && !isMissed(d) })
	if len(reachable) > 0 && kind.IsVendors() && !hasName(kind, spec, hookcall.Monitor) {
		edits := m.deviceEdits(reachable...)
		edits.Env = append(edits.Env, hookcall.MonitorMark)
		if reason := m.plainRefusal(); reason != "" {
			edits = hookcall.Refusal(reason)
		}
		spec.Devices = append(spec.Devices, specs.Device{Name: hookcall.Monitor, ContainerEdits: edits})
	}
	if len(spec.Devices) == 0 {
		return nil, nil
	} else if len(all) == 0 {
		return spec, nil // no container gets the driver
	}
	for _, optional := range kind.Optional {
		edits := m.accessEdits(optional.Access)
		spec.Devices = append(spec.Devices, specs.Device{Name: optional.Name, ContainerEdits: edits})
	}
	if err := m.finish(spec, usable); err != nil {
		return nil, err
	}
	return spec, nil
}

// Edits returns what a container needs to have exactly the given devices of a kind: the edits that all containers
// with that kind share, and those of the devices. The caller decides who may have a device,
// so the edits do not keep an exclusive one from other containers.
func Edits(kind devices.Kind, given []devices.Device, options Options) (shared, own specs.ContainerEdits, err error) {
	if unusable, found := lists.Find(given, func(d devices.Device) bool { return !d.Usable() }); found {
		return shared, own, fmt.Errorf("%s cannot be used", unusable.QualifiedName())
	}
	options.Version = cmp.Or(options.Version, DefaultVersion)
	m := maker{kind: kind, Options: options}
	given = lists.Map(given, func(d devices.Device) devices.Device {
		d.Exclusive = false
		return d
	})
	own = m.editsToUse(given...)
	spec := &specs.Spec{Version: options.Version, Kind: kind.Name, Devices: []specs.Device{{Name: All, ContainerEdits: own}}}
	err = m.finish(spec, given)
	return spec.ContainerEdits, own, err
}

// finish adds the edits that a spec's devices share, and validates the spec.
func (m maker) finish(spec *specs.Spec, offered []devices.Device) (err error) {
	if spec.ContainerEdits, err = m.kindEdits(offered); err == nil {
		err = validate(spec)
	}
	if err != nil {
		return fmt.Errorf("cannot make a valid spec: %w", err)
	}
	return nil
}

// hasName reports whether a driver or the config has given a name to something already.
func hasName(kind devices.Kind, spec *specs.Spec, name string) bool {
	return slices.ContainsFunc(spec.Devices, func(d specs.Device) bool { return d.Name == name }) ||
		slices.ContainsFunc(kind.Optional, func(o devices.Optional) bool { return o.Name == name })
}

// maker holds what every edit of one spec depends on.
type maker struct {
	kind devices.Kind
	Options
	// brought has the devices whose node also comes with a partition.
	brought map[string]bool
}

func (m maker) atLeast(version string) bool { return text.CompareNatural(m.Version, version) >= 0 }

// kindEdits has the one hook. Engines would run a device's hook once for each device.
func (m maker) kindEdits(offered []devices.Device) (specs.ContainerEdits, error) {
	edits := m.accessEdits(m.kind.Shared)
	if m.Plain != nil {
		edits.Mounts = append(edits.Mounts, m.Plain.Mounts...)
		return edits, nil
	}
	args, err := hookcall.Args(m.kind.Rules, m.offers(offered)...)
	edits.Mounts = append(edits.Mounts, tmpfs(rules.Dir(m.kind.Name), hookcall.StageOptions()...))
	edits.Hooks = []*specs.Hook{hookcall.Hook(m.HookPath, args)}
	return edits, err
}

func tmpfs(dir string, options ...string) *specs.Mount {
	return &specs.Mount{HostPath: "tmpfs", ContainerPath: dir, Type: "tmpfs", Options: options}
}

func (m maker) deviceEdits(given ...devices.Device) specs.ContainerEdits {
	var accesses []devices.Access
	var marks []string
	for _, device := range given {
		accesses = append(accesses, device.Access)
		marks = append(marks, envlist.Markers(device)...)
	}
	edits := m.accessEdits(accesses...)
	edits.Env = slices.Concat(edits.Env, marks, envlist.Merge(marks))
	if len(marks) > 0 && m.Plain == nil {
		token := path.Join(rules.Dir(m.kind.Name), envlist.TokenDir, envlist.Token(marks))
		edits.Mounts = append(edits.Mounts, tmpfs(token, envlist.TokenOption))
	}
	return edits
}

func (m maker) accessEdits(accesses ...devices.Access) specs.ContainerEdits {
	var edits specs.ContainerEdits
	env := map[string]string{}
	seen := map[string]bool{}
	for _, access := range accesses {
		maps.Copy(env, access.Env)
		for _, node := range access.Nodes {
			if inside := access.ContainerPath(node); !seen[inside] {
				seen[inside] = true
				m.addNode(&edits, node, inside)
			}
		}
	}
	edits.Env = envlist.Pairs(env)
	return edits
}

// addNode gives a node by path only, so that the engine looks up today's numbers.
func (m maker) addNode(edits *specs.ContainerEdits, node, inside string) {
	outside := path.Join(m.kind.Rules.DevRoot, node)
	paths := []string{inside}
	if m.Plain != nil {
		paths = append(paths, m.Plain.NodeAliases[node]...)
	}
	for _, inside := range paths {
		if m.BindNodes && inside != outside {
			bind := &specs.Mount{HostPath: outside, ContainerPath: inside, Options: []string{"bind", "nosuid"}}
			edits.Mounts = append(edits.Mounts, bind)
			continue
		}
		// The container's node is its own, so any of its users may open it, whatever the host's group.
		entry := &specs.DeviceNode{Path: inside, FileMode: new(os.FileMode(0o666))}
		if inside != outside {
			entry.HostPath = outside
		}
		edits.DeviceNodes = append(edits.DeviceNodes, entry)
	}
	if group := m.NodeGroups[node]; group != 0 && m.atLeast("0.7.0") && !slices.Contains(edits.AdditionalGIDs, group) {
		edits.AdditionalGIDs = append(edits.AdditionalGIDs, group)
	}
}

func (m maker) annotations(device devices.Device) map[string]string {
	if !m.atLeast("0.6.0") {
		return nil
	}
	annotations := map[string]string{"name": device.Name, "model": device.Model, "uuid": device.UUID}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations
}

// validate applies the library's checks, which it offers as a whole only for a file.
func validate(spec *specs.Spec) error {
	if err := devicename.CheckKind(spec.Kind); err != nil {
		return err
	}
	shared := library.ContainerEdits{ContainerEdits: &spec.ContainerEdits}
	if err := errors.Join(specs.ValidateVersion(spec), shared.Validate()); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, device := range spec.Devices {
		edits := library.ContainerEdits{ContainerEdits: &device.ContainerEdits}
		if err := errors.Join(parser.ValidateDeviceName(device.Name), edits.Validate()); err != nil {
			return err
		}
		if seen[device.Name] {
			return fmt.Errorf("two devices are named %q", device.Name)
		}
		seen[device.Name] = true
	}
	return nil
}
