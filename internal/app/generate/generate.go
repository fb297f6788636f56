// Package generate is the work of `davit generate`: from an inventory to an up-to-date folder of specs.
package generate

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Options are the flags of `davit generate`.
type Options struct {
	Format     cdi.Format
	CDIVersion string
	HookPath   string
	Plain      bool
	BindNodes  bool
	// Kinds limits what is written and removed, if there are any.
	Kinds []string
	// Recorded says that the inventory is not of this host as it is now.
	Recorded bool
}

func (o Options) covers(kind string) bool {
	return len(o.Kinds) == 0 || slices.ContainsFunc(o.Kinds, func(k string) bool { return strings.EqualFold(strings.TrimSpace(k), kind) })
}

// Specs makes the spec of each kind. The failures include those of the inventory.
func Specs(inventory devices.Inventory, o Options) ([]Wanted, []devices.Failure) {
	var wanted []Wanted
	failures := slices.DeleteFunc(slices.Clone(inventory.Failures), func(f devices.Failure) bool { return !o.covers(f.Kind) })
	for _, kind := range inventory.Kinds {
		if !o.covers(kind.Name) {
			continue
		}
		if w, err := makeSpec(kind, inventory.OfKind(kind.Name), o); err != nil {
			failures = append(failures, devices.FailureOf(kind.Name, err))
		} else {
			wanted = append(wanted, w)
		}
	}
	return wanted, failures
}

func makeSpec(kind devices.Kind, all []devices.Device, o Options) (Wanted, error) {
	wanted := Wanted{Kind: kind.Name, Format: o.Format}
	options := cdi.Options{Version: o.CDIVersion, HookPath: o.HookPath, BindNodes: o.BindNodes, NodeGroups: map[string]uint32{}}
	log := slog.With("kind", kind.Name)
	if !o.Recorded {
		nodes, numbers := Nodes(kind, all), sha256.New()
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			options.NodeGroups[name] = nodes[name].GID
			fmt.Fprintln(numbers, name, nodes[name].Numbers())
		}
		wanted.NodeNumbers = fmt.Sprintf("%x", numbers.Sum(nil)[:16])
	}
	if o.Plain || !o.Recorded {
		driver, err := resolve.Rules(kind.LocalRules(), resolve.Options{})
		switch {
		case err != nil && o.Plain:
			return wanted, err
		case err != nil:
			log.Warn("containers will not start yet: " + err.Error())
		default:
			defer driver.Close()
			if o.Plain {
				options.Plain = plain(kind, driver)
			}
		}
	}
	for _, device := range all {
		if device.Lost() {
			log.Warn("device " + device.Name + " is lost, so it is left out; see `davit doctor`")
		}
	}
	if o.Plain && kind.Rules.CheckLists {
		log.Warn("devices that are chosen by a variable are in a plain spec only through `all`")
	}
	spec, err := cdi.Make(kind, all, options)
	if err == nil && spec == nil {
		err = fmt.Errorf("none of its %d devices can be used; see `davit doctor`", len(all))
	}
	if err == nil {
		wanted.Content, err = cdi.Encode(spec, o.Format)
	}
	return wanted, err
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

// Result is what became of a folder, or would.
type Result struct {
	Steps    []Step
	Failures []devices.Failure
}

// Plan compares a folder with the inventory. A kind that failed keeps its spec.
func Plan(folder Folder, inventory devices.Inventory, o Options) (Result, error) {
	wanted, failures := Specs(inventory, o)
	steps, err := folder.Plan(wanted, func(kind string) bool {
		return !o.Recorded && o.covers(kind) && !slices.ContainsFunc(failures, func(f devices.Failure) bool { return f.Kind == kind })
	})
	return Result{steps, failures}, err
}

// Sync brings a folder up to date. It takes the inventory under the folder's lock,
// so that of two runs the one with the later look at the host writes last.
func Sync(folder Folder, takeInventory func() devices.Inventory, o Options) (Result, error) {
	unlock, err := folder.Lock()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	inventory := takeInventory()
	plan, err := Plan(folder, inventory, o)
	result, failed := Result{Failures: plan.Failures}, map[string]bool{}
	for _, step := range plan.Steps {
		if failed[step.Kind] {
			continue // its spec in the other format is now the last good one
		}
		if err := folder.Apply(step); err != nil {
			failed[step.Kind] = true
			result.Failures = append(result.Failures, devices.FailureOf(step.Kind, err))
		} else {
			result.Steps = append(result.Steps, step)
		}
	}
	if !o.Recorded && os.Geteuid() == 0 {
		for _, kind := range inventory.Kinds {
			LinkByNumbers(kind, inventory.OfKind(kind.Name))
		}
	}
	return result, err
}
