package partition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text"
)

// Board is a device with the partitions that can be changed, and what it offers.
type Board struct {
	Device     devices.Device
	Partitions []devices.Device
	Templates  []devices.Template
}

func (b Board) place() place { return place{b.Device.Kind, b.Device.Name} }

func (b Board) together() bool {
	return slices.ContainsFunc(b.Templates, func(t devices.Template) bool { return t.Together })
}

func (b Board) whole() bool { return !b.Device.Split && len(b.Partitions) == 0 }

// template takes any name where the driver lists none.
func (b Board) template(name string) (devices.Template, error) {
	var names []string
	for _, t := range b.Templates {
		if strings.EqualFold(t.Name, name) {
			return t, nil
		}
		names = append(names, t.Name)
	}
	if len(names) == 0 {
		return devices.Template{Name: name}, nil
	}
	return devices.Template{}, fmt.Errorf("%s has no template %q%s; its templates are %s",
		b.Device.QualifiedName(), name, text.DidYouMean(name, names), strings.Join(names, ", "))
}

// Step is one change to a device: it creates, deletes one partition, or else makes the device whole.
type Step struct {
	Parent   devices.Device
	Template string
	Count    int
	Delete   *devices.Device
	// Disturbs are the devices that must not be in use.
	Disturbs []devices.Device
}

func (s Step) String() string {
	switch {
	case s.Count > 1:
		return fmt.Sprintf("create %d × %s on %s", s.Count, s.Template, s.Parent.QualifiedName())
	case s.Count == 1:
		return fmt.Sprintf("create %s on %s", s.Template, s.Parent.QualifiedName())
	case s.Delete != nil:
		return fmt.Sprintf("delete %s (%s)", s.Delete.QualifiedName(), s.Delete.Partition.Template)
	default:
		return fmt.Sprintf("make %s whole", s.Parent.QualifiedName())
	}
}

// create returns the steps that add count partitions, on a device that has room.
func (b Board) create(t devices.Template, count int) ([]Step, error) {
	name := b.Device.QualifiedName()
	switch {
	case t.Yields > 0 && count != t.Yields:
		return nil, fmt.Errorf("%s splits %s into %d partitions, not %d", t.Name, name, t.Yields, count)
	case t.Most > 0 && count > t.Most:
		return nil, fmt.Errorf("%s has room for at most %d of %s, not %d", name, t.Most, t.Name, count)
	case t.Together:
		// Whoever has the whole device would be left with a part of it.
		return []Step{{Parent: b.Device, Template: t.Name, Count: count, Disturbs: []devices.Device{b.Device}}}, nil
	}
	steps := slices.Repeat([]Step{{Parent: b.Device, Template: t.Name, Count: 1}}, count)
	if b.whole() && count > 0 {
		steps[0].Disturbs = []devices.Device{b.Device}
	}
	return steps, nil
}

// PlanCreate adds partitions. A count of 0 means one, or as many as the template yields.
func (b Board) PlanCreate(template string, count int) ([]Step, error) {
	t, err := b.template(template)
	if err != nil {
		return nil, err
	}
	count = cmp.Or(count, t.Yields, 1)
	name := b.Device.QualifiedName()
	if t.Together && len(b.Partitions) > 0 {
		return nil, fmt.Errorf("%s gets all its partitions in one step; first run `davit partition delete %[1]s`", name)
	}
	steps, err := b.create(t, count)
	if err == nil && t.Fits != nil && *t.Fits < count {
		return nil, fmt.Errorf("%s has no room for %d of %s, only for %d; delete a partition, or see `davit partition list` for what fits", name, count, t.Name, *t.Fits)
	}
	return steps, err
}

func (b Board) deleteEach(partitions []devices.Device) []Step {
	var steps []Step
	for _, p := range partitions {
		steps = append(steps, Step{Parent: b.Device, Delete: &p, Disturbs: []devices.Device{p}})
	}
	return steps
}

// planDelete removes some of the partitions.
func (b Board) planDelete(partitions []devices.Device) ([]Step, error) {
	switch {
	case !b.together():
		return b.deleteEach(partitions), nil
	case len(partitions) < len(b.Partitions):
		return nil, fmt.Errorf("the partitions of %s go only all at once; run `davit partition delete %[1]s`", b.Device.QualifiedName())
	default:
		return b.planWhole(), nil
	}
}

// planWhole removes every partition, and leaves the mode that they needed.
func (b Board) planWhole() []Step {
	switch {
	case b.whole():
		return nil
	case b.together():
		return []Step{{Parent: b.Device, Disturbs: b.Partitions}}
	case b.Device.Split:
		return append(b.deleteEach(b.Partitions), Step{Parent: b.Device})
	default:
		return b.deleteEach(b.Partitions)
	}
}

// planLayout returns the fewest steps to these counts. Of surplus partitions it keeps those that
// are in use, and it does not count those that are leased.
func (b Board) planLayout(counts map[string]int, inUse, leased func(devices.Device) bool) ([]Step, error) {
	missing := map[string]int{}
	var wanted []devices.Template
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t, err := b.template(name)
		if err != nil {
			return nil, err
		}
		if counts[name] == 0 {
			continue
		}
		if missing[t.Name] == 0 {
			wanted = append(wanted, t)
		}
		missing[t.Name] += counts[name]
		if _, err := b.create(t, missing[t.Name]); err != nil {
			return nil, err
		}
	}
	own := slices.DeleteFunc(slices.Clone(b.Partitions), leased)
	if len(wanted) == 0 {
		if len(own) == len(b.Partitions) {
			return b.planWhole(), nil
		} else if b.together() {
			return nil, nil
		}
	}
	if b.together() {
		t := wanted[0]
		if len(wanted) > 1 {
			return nil, fmt.Errorf("%s takes one template at a time, not both %s and %s", b.Device.QualifiedName(), t.Name, wanted[1].Name)
		}
		if len(b.Partitions) == missing[t.Name] && b.Partitions[0].Partition.Template == t.Name {
			return nil, nil
		}
		steps, err := b.create(t, missing[t.Name])
		return append(b.planWhole(), steps...), err
	}

	var surplus []devices.Device
	for _, busy := range []bool{true, false} {
		for _, p := range own {
			if inUse(p) != busy {
				continue
			}
			if missing[p.Partition.Template] > 0 {
				missing[p.Partition.Template]--
			} else {
				surplus = append(surplus, p)
			}
		}
	}
	steps := b.deleteEach(surplus)
	// Large ones first, because drivers place them where small ones would be in the way.
	slices.SortStableFunc(wanted, func(x, y devices.Template) int { return compareSize(y, x) })
	for _, t := range wanted {
		more, _ := b.create(t, missing[t.Name])
		steps = append(steps, more...)
	}
	return steps, nil
}

// compareSize reads the names where the driver has not told the sizes yet: 3g.40gb is larger than 1g.10gb.
func compareSize(x, y devices.Template) int {
	return cmp.Or(cmp.Compare(x.ComputeUnits, y.ComputeUnits), cmp.Compare(x.MemoryBytes, y.MemoryBytes), text.CompareNatural(x.Name, y.Name))
}
