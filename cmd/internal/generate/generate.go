// Package generate owns the way from an inventory to an up-to-date directory of specs: making each kind's spec,
// deciding which files to write or remove, and the record of what each was written from.
package generate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/holds"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
)

// Options say which specs to make, and in which shape.
type Options struct {
	// Config is the config's [specs]. Flags are those of the command line, which win.
	Config, Flags config.Specs
	// KeepFlags makes Plan and Sync also use the flags that each spec was written with.
	// Those override Config, and Flags override them.
	KeepFlags bool
	kept      map[string]config.Specs
	// Kinds limits what is written and removed, if there are any.
	Kinds []string
	// Recorded says that the inventory is not of this host as it is now.
	Recorded bool
	// isPlainSet marks the second pass over one inventory.
	isPlainSet bool
}

func (o Options) covers(kind string) bool {
	isKind := func(typed string) bool { return strings.EqualFold(strings.TrimSpace(typed), kind) }
	return len(o.Kinds) == 0 || slices.ContainsFunc(o.Kinds, isKind)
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
	for _, kind := range lists.Filter(inventory.Kinds, func(k devices.Kind) bool { return o.covers(k.Name) }) {
		if w, err := makeSpec(kind, inventory.OfKind(kind.Name), o); err != nil {
			failures = append(failures, devices.FailureOf(kind.Name, err))
		} else {
			wanted = append(wanted, w)
		}
	}
	return wanted, failures
}

func makeSpec(kind devices.Kind, all []devices.Device, o Options) (Wanted, error) {
	flags := o.kept[kind.Name].With(o.Flags)
	shape := o.Config.With(flags)
	wanted := Wanted{Kind: kind.Name, Format: cmp.Or(cdi.Format(shape.Format), cdi.JSON), origin: origin{Flags: flags}}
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
		wanted.NodeNumbers = Digest(nodes)
	}
	if shape.IsPlain() {
		if options.Plain, err = plain(kind, shape.PlainLibraryDirs); err != nil {
			return wanted, err
		}
	} else if !o.Recorded {
		// The hook finds the driver's files at each start, so the spec is right even while they are missing.
		if _, err := CheckDriver(kind); err != nil {
			log.Warn("containers will not start yet: " + err.Error())
		}
	}
	for _, device := range lists.Filter(all, devices.Device.Lost) {
		log.Warn("device " + device.Name + " is lost, so it is left out; see `davit doctor`")
	}
	if shape.IsPlain() && slices.ContainsFunc(all, isExclusive) {
		log.Warn("a plain spec runs no hook, so it gives exclusive devices to any number of containers")
	}
	if shape.IsPlain() && kind.Rules.MemoryLimit != nil {
		log.Warn("a plain spec runs no hook, so memory_limit and max_memory_limit do not hold for its containers")
	}
	if shape.IsPlain() && kind.Rules.CheckLists {
		log.Warn("devices that are chosen by a variable are in a plain spec only through `all`")
	}
	if wanted.Spec, err = cdi.Make(kind, all, options); err != nil {
		return wanted, err
	}
	if wanted.Spec == nil {
		return wanted, fmt.Errorf("none of its %d devices can be used; %w", len(all), devices.NoUsableDevice)
	}
	wanted.Content, err = cdi.Encode(wanted.Spec, wanted.Format)
	return wanted, err
}

func isExclusive(d devices.Device) bool { return d.Exclusive }

func hookPath(shape config.Specs) (string, error) {
	usual, err := programs.Sibling(hookcall.Program)
	return cmp.Or(shape.HookPath, usual), err
}

// CheckDriver resolves a kind's driver as the hook would. The result describes its files, which are closed again.
func CheckDriver(kind devices.Kind) (*resolve.Driver, error) {
	driver, err := resolve.Rules(kind.LocalRules(), resolve.Options{})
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

// Digest changes whenever one of the nodes gets other numbers.
func Digest(nodes map[string]hostfs.Node) string {
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		fmt.Fprintln(digest, name, nodes[name].Numbers())
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

// Result is what became of a folder, or would.
type Result struct {
	Steps    []Step
	Failures []devices.Failure
}

// Add appends another run's outcome.
func (r *Result) Add(other Result) {
	r.Steps = append(r.Steps, other.Steps...)
	r.Failures = append(r.Failures, other.Failures...)
}

// Has reports whether a step has one of the actions.
func (r Result) Has(actions ...Action) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return slices.Contains(actions, s.Action) })
}

// Plan compares a folder with the inventory. A kind that failed keeps its spec,
// unless it is known to have no usable device: the nodes in that spec lead to nothing, or to other devices.
func Plan(folder Folder, inventory devices.Inventory, o Options) (Result, error) {
	return withPlainSet(folder, o, func(f Folder, o Options) (Result, error) { return planFolder(f, inventory, o) })
}

func planFolder(folder Folder, inventory devices.Inventory, o Options) (Result, error) {
	if o.KeepFlags {
		var err error
		if o.kept, err = folder.Flags(); err != nil {
			return Result{}, err
		}
	}
	wanted, failures := Specs(inventory, o)
	present, err := folder.outlines()
	if err != nil {
		return Result{Failures: failures}, err
	}
	steps := folder.plan(present, wanted, func(kind string) bool {
		keepsSpec := func(f devices.Failure) bool { return f.Kind == kind && f.Cause != devices.NoUsableDevice }
		return !o.Recorded && o.covers(kind) && kind != devices.AnyGPUKind && !slices.ContainsFunc(failures, keepsSpec)
	})
	return Result{steps, failures}, nil
}

// Sync brings a folder up to date. It takes the inventory under the kinds' lock, so that of two runs the one
// with the later look at the host writes last. The folder's lock comes after that, so a hung driver never holds it.
func Sync(folder Folder, takeInventory func() devices.Inventory, o Options) (Result, error) {
	unlockKinds, err := folder.lockKinds(o.Kinds)
	if err != nil {
		return Result{}, err
	}
	defer unlockKinds()
	inventory := takeInventory()
	result, err := withPlainSet(folder, o, func(f Folder, o Options) (Result, error) { return syncFolder(f, inventory, o) })
	if !o.Recorded && os.Geteuid() == 0 {
		for _, kind := range inventory.Kinds {
			LinkByNumbers(kind, inventory.OfKind(kind.Name))
		}
		if slices.ContainsFunc(inventory.Devices, isExclusive) {
			err = cmp.Or(err, holds.Default.Share())
		}
	}
	return result, err
}

func syncFolder(folder Folder, inventory devices.Inventory, o Options) (Result, error) {
	// A host has few of the known kinds. The others need neither the lock nor a look at every spec.
	isEmpty := len(inventory.Kinds)+len(inventory.Failures)+len(inventory.Warnings) == 0
	if isEmpty && len(o.Kinds) == 1 && !folder.hasFileFor(o.Kinds[0]) {
		return Result{}, nil
	}
	return folder.change(func() (Result, error) { return planFolder(folder, inventory, o) })
}
