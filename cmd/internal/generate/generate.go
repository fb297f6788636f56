// Package generate keeps a directory of specs up to date: the loop that probes each kind, making its spec,
// deciding which files to write or remove, and the record of what each was written from.
package generate

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Options say which specs to make, and in which shape.
type Options struct {
	// Config is the config's [specs]. Flags are those of the command line, which win.
	Config, Flags config.Specs
	// KeepFlags makes Sync also use the flags that each spec was written with.
	// Those override Config, and Flags override them.
	KeepFlags bool
	kept      map[string]origin
	// Kinds limits what is written and removed, if there are any.
	Kinds []devicename.Kind
	// Recorded says that the inventory is not of this host as it is now.
	Recorded bool
	// DryRun makes SyncInventory only say what it would do.
	DryRun bool
	// Refusal, if set, is the reason with which every name of davit.dev/gpu is refused.
	Refusal string
	// isPlainSet marks the second pass over one inventory.
	isPlainSet bool
}

func (o Options) covers(kind string) bool {
	return len(o.Kinds) == 0 || slices.Contains(o.Kinds, devicename.KindOf(kind))
}

// Wanted is a spec that the directory should have.
type Wanted struct {
	Kind    string
	Format  cdi.Format
	Spec    *specs.Spec
	Content []byte
	origin
}

// Specs makes the spec of each kind. The failures include those of the inventory.
func Specs(inventory devices.Inventory, o Options) ([]Wanted, []devices.Failure) {
	var wanted []Wanted
	for _, warning := range inventory.Warnings {
		if !o.isPlainSet {
			slog.Warn(warning.String())
		}
	}
	failures := lists.Filter(inventory.Failures, func(f devices.Failure) bool { return o.covers(f.Kind) })
	kinds := slices.Clone(inventory.Kinds)
	for _, hidden := range inventory.Hidden {
		if !slices.ContainsFunc(kinds, func(k devices.Kind) bool { return k.Name == hidden.Kind }) {
			kinds = append(kinds, devices.Kind{Name: hidden.Kind})
		}
	}
	for _, kind := range lists.Filter(kinds, func(k devices.Kind) bool { return o.covers(k.Name) }) {
		w, err := makeSpec(kind, inventory.OfKind(kind.Name), ofKind(inventory.Hidden, kind.Name), o)
		if err != nil {
			failures = append(failures, devices.FailureOf(kind.Name, err))
		}
		// A recording in which all is lost must not take this host's devices away.
		if w.Content != nil && (err == nil || !o.Recorded) {
			wanted = append(wanted, w)
		}
	}
	return wanted, failures
}

func ofKind(all []devices.Device, kind string) []devices.Device {
	return devices.Inventory{Devices: all}.OfKind(kind)
}

func (o Options) newWanted(kind string) Wanted {
	flags := o.kept[kind].Flags.With(o.Flags)
	return Wanted{Kind: kind, Format: cmp.Or(cdi.Format(o.Config.With(flags).Format), cdi.JSON), origin: origin{Flags: flags}}
}

// makeSpec returns a spec beside its error if every device is lost, since that spec says why.
func makeSpec(kind devices.Kind, all, hidden []devices.Device, o Options) (Wanted, error) {
	wanted := o.newWanted(kind.Name)
	wanted.Partial = kind.Partial
	wanted.OnlyRefuses = len(all) == 0
	shape := o.Config.With(wanted.Flags)
	if specdir.HasGPUs(kind.Name) {
		wanted.GPUs = cdi.GPUsOf(all)
	}
	hook, err := hookPath(shape)
	if err != nil {
		return wanted, err
	}
	options := cdi.Options{
		Version:    shape.CDIVersion,
		HookPath:   hook,
		BindNodes:  shape.BindNodes != nil && *shape.BindNodes,
		NodeGroups: map[string]uint32{},
		Hidden:     hidden,
	}
	log := slog.With("kind", kind.Name)
	if shape.HookPath == "" && !shape.IsPlain() && !programs.IsExecutable(hook) {
		log.Warn(hook + " is missing, so containers will not start; install it, or name it with --hook-path")
	}
	if err := config.CheckDeviceCount(len(all)); err != nil {
		return wanted, err
	}
	if !o.Recorded {
		nodes := Nodes(kind, all)
		for name, node := range nodes {
			options.NodeGroups[name] = node.GID
		}
		wanted.NodeNumbers = Digest(Nodes(kind, lists.Filter(all, devices.Device.InService)))
	}
	switch {
	case wanted.OnlyRefuses:
	case shape.IsPlain():
		if options.Plain, err = plain(kind, shape.PlainLibraryDirs); err != nil {
			return wanted, err
		}
	case !o.Recorded:
		// The hook finds the driver's files at each start, so the spec is right even while they are missing.
		if _, err := CheckDriver(kind); err != nil {
			log.Warn("containers will not start yet: " + err.Error())
		}
	}
	for _, device := range lists.Filter(all, devices.Device.Lost) {
		log.Warn("device " + device.Name + " is lost, so containers that ask for it are refused; see `davit doctor`")
	}
	if shape.IsPlain() && slices.ContainsFunc(all, isExclusive) {
		log.Warn("a plain spec runs no hook, so it refuses the exclusive devices")
	}
	if shape.IsPlain() && kind.Rules.MemoryLimit != nil {
		log.Warn("a plain spec runs no hook, so it cannot enforce the memory limit, and refuses every device")
	}
	if shape.IsPlain() && kind.Rules.CheckLists {
		log.Warn("devices that are chosen by a variable are in a plain spec only through `all`")
	}
	if wanted.Spec, err = cdi.Make(kind, all, options); err != nil {
		return wanted, err
	}
	if wanted.Spec != nil {
		wanted.Content, err = cdi.Encode(wanted.Spec, wanted.Format)
	}
	isAsMeant := func(d devices.Device) bool { return d.Usable() || d.Cordon != nil }
	if err == nil && (wanted.Spec == nil || len(all) > 0 && !slices.ContainsFunc(all, isAsMeant)) {
		err = fmt.Errorf("none of its %d devices can be used; %w", len(all), devices.NoUsableDevice)
	}
	return wanted, err
}

func isExclusive(d devices.Device) bool { return d.Exclusive }

func hookPath(shape config.Specs) (string, error) {
	usual, err := programs.Sibling(hookcall.Program)
	return cmp.Or(shape.HookPath, usual), err
}

// CheckDriver resolves a kind's driver as the hook would. The result describes its files, which are closed again.
func CheckDriver(kind devices.Kind) (*kept.Driver, error) {
	driver, err := kept.Resolve(kind.LocalRules(), resolve.Options{})
	if err == nil {
		driver.Close()
	}
	return driver, err
}

// Nodes returns every node of a kind that exists, by path.
func Nodes(kind devices.Kind, all []devices.Device) map[string]hostfs.Node {
	names := slices.Clone(kind.Shared.Nodes)
	for _, optional := range kind.Optional {
		names = append(names, optional.Nodes...)
	}
	for _, device := range all {
		names = append(names, device.Nodes...)
	}
	slices.Sort(names)
	nodes := map[string]hostfs.Node{}
	for _, name := range slices.Compact(names) {
		if node, ok := hostfs.FS(kind.Roots.Dev).Node(name); ok {
			nodes[name] = node
		}
	}
	return nodes
}
