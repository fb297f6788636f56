package partition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// DeviceState is a device with the partitions that can be changed, and the templates that it offers.
// Its methods plan changes, and make none.
type DeviceState struct {
	Device     devices.Device
	Partitions []devices.Device
	Templates  []devices.Template
}

// together reports whether the device's partitions are all made in one step, and deleted in one.
func (d DeviceState) together() bool {
	return slices.ContainsFunc(d.Templates, func(t devices.Template) bool { return t.Together })
}

func (d DeviceState) whole() bool { return !d.Device.Split && len(d.Partitions) == 0 }

// template finds a template in any letter case.
func (d DeviceState) template(name string) (devices.Template, error) {
	names := lists.Map(d.Templates, func(t devices.Template) string { return t.Name })
	if at := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); at >= 0 {
		return d.Templates[at], nil
	}
	return devices.Template{}, fmt.Errorf("%s has no template %q%s; its templates are %s",
		d.Device.QualifiedName(), name, text.DidYouMean(name, names), strings.Join(names, ", "))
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

// createSteps returns the steps that add count partitions, on a device that has room.
func (d DeviceState) createSteps(t devices.Template, count int) ([]Step, error) {
	name := d.Device.QualifiedName()
	switch {
	case t.Yields > 0 && count != t.Yields:
		return nil, fmt.Errorf("%s splits %s into %d partitions, not %d", t.Name, name, t.Yields, count)
	case t.Most > 0 && count > t.Most:
		return nil, fmt.Errorf("%s has room for at most %d of %s, not %d", name, t.Most, t.Name, count)
	case t.Together:
		// Whoever has the whole device would be left with a part of it.
		return []Step{{Parent: d.Device, Template: t.Name, Count: count, Disturbs: []devices.Device{d.Device}}}, nil
	}
	steps := slices.Repeat([]Step{{Parent: d.Device, Template: t.Name, Count: 1}}, count)
	if d.whole() && count > 0 {
		steps[0].Disturbs = []devices.Device{d.Device}
	}
	return steps, nil
}

// planCreate adds partitions. A count of 0 means one, or as many as the template yields.
func (d DeviceState) planCreate(template string, count int) ([]Step, error) {
	t, err := d.template(template)
	if err != nil {
		return nil, err
	}
	count = cmp.Or(count, t.Yields, 1)
	name := d.Device.QualifiedName()
	if t.Together && len(d.Partitions) > 0 {
		return nil, fmt.Errorf("%s gets all its partitions in one step; "+
			"first run `davit partition delete %[1]s`", name)
	}
	steps, err := d.createSteps(t, count)
	if err == nil && t.Fits != nil && *t.Fits < count {
		return nil, fmt.Errorf("%s has no room for %d of %s, only for %d; "+
			"delete a partition, or see `davit partition list` for what fits", name, count, t.Name, *t.Fits)
	}
	return steps, err
}

func (d DeviceState) deleteSteps(partitions []devices.Device) []Step {
	return lists.Map(partitions, func(p devices.Device) Step {
		return Step{Parent: d.Device, Delete: &p, Disturbs: []devices.Device{p}}
	})
}

// planDelete removes the targets, which are some of the partitions or, to make it whole, the device itself.
func (d DeviceState) planDelete(targets []devices.Device) ([]Step, error) {
	if slices.ContainsFunc(targets, func(target devices.Device) bool { return target.Partition == nil }) {
		return d.planWhole(), nil
	}
	ids := idsOf(targets)
	chosen := lists.Filter(d.Partitions, func(p devices.Device) bool { return slices.Contains(ids, p.Partition.ID) })
	switch {
	case !d.together():
		return d.deleteSteps(chosen), nil
	case len(chosen) < len(d.Partitions):
		return nil, fmt.Errorf("the partitions of %s go only all at once; run `davit partition delete %[1]s`",
			d.Device.QualifiedName())
	default:
		return d.planWhole(), nil
	}
}

func idsOf(partitions []devices.Device) []string {
	return lists.Map(partitions, func(p devices.Device) string { return p.Partition.ID })
}

// planWhole removes every partition, and leaves the mode that they needed.
func (d DeviceState) planWhole() []Step {
	switch {
	case d.whole():
		return nil
	case d.together():
		return []Step{{Parent: d.Device, Disturbs: d.Partitions}}
	case d.Device.Split:
		return append(d.deleteSteps(d.Partitions), Step{Parent: d.Device})
	default:
		return d.deleteSteps(d.Partitions)
	}
}

// planLayout returns the fewest steps to these counts. Of surplus partitions it keeps those that
// are in use, and it does not count those that were made for containers.
func (d DeviceState) planLayout(counts map[string]int, inUse, isContainers func(devices.Device) bool) ([]Step, error) {
	missing := map[string]int{}
	var wanted []devices.Template
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t, err := d.template(name)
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
		if _, err := d.createSteps(t, missing[t.Name]); err != nil {
			return nil, err
		}
	}
	own := slices.DeleteFunc(slices.Clone(d.Partitions), isContainers)
	if len(wanted) == 0 {
		if len(own) == len(d.Partitions) {
			return d.planWhole(), nil
		} else if d.together() {
			return nil, nil
		}
	}
	if d.together() {
		t := wanted[0]
		if len(wanted) > 1 {
			return nil, fmt.Errorf("%s takes one template at a time, not both %s and %s",
				d.Device.QualifiedName(), t.Name, wanted[1].Name)
		}
		if len(d.Partitions) == missing[t.Name] && d.Partitions[0].Partition.Template == t.Name {
			return nil, nil
		}
		steps, err := d.createSteps(t, missing[t.Name])
		return append(d.planWhole(), steps...), err
	}

	if err := d.checkRoom(missing, lists.Filter(d.Partitions, isContainers)); err != nil {
		return nil, err
	}

	// Partitions in use fill the counts first, so that idle ones are the surplus.
	var surplus []devices.Device
	idle := slices.DeleteFunc(slices.Clone(own), inUse)
	for _, p := range append(lists.Filter(own, inUse), idle...) {
		if missing[p.Partition.Template] > 0 {
			missing[p.Partition.Template]--
		} else {
			surplus = append(surplus, p)
		}
	}
	steps := d.deleteSteps(surplus)
	// Large ones first, because drivers place them where small ones would be in the way.
	slices.SortStableFunc(wanted, func(x, y devices.Template) int { return compareSize(y, x) })
	for _, t := range wanted {
		more, _ := d.createSteps(t, missing[t.Name])
		steps = append(steps, more...)
	}
	return steps, nil
}

// checkRoom refuses counts that ask more than the device has, beside the partitions that stay in any case.
func (d DeviceState) checkRoom(counts map[string]int, staying []devices.Device) error {
	var sum devices.Shares
	for _, t := range d.Templates {
		isOne := func(p devices.Device) bool { return p.Partition.Template == t.Name }
		count := float64(counts[t.Name] + len(lists.Filter(staying, isOne)))
		sum.Compute += count * t.Takes.Compute
		sum.Memory += count * t.Takes.Memory
		sum.CPUs += count * t.Takes.CPUs
	}
	shares := map[float64]string{sum.CPUs: "CPUs", sum.Compute: "compute", sum.Memory: "memory"}
	const roundingError = 1e-6
	if most := max(sum.Compute, sum.Memory, sum.CPUs); most > 1+roundingError {
		return fmt.Errorf("the layout does not fit %s: it needs %.0f%% of its %s; ask for fewer or smaller partitions",
			d.Device.QualifiedName(), most*100, shares[most])
	}
	return nil
}

// compareSize reads the names where the driver has not told the sizes yet: 3g.40gb is larger than 1g.10gb.
func compareSize(x, y devices.Template) int {
	return cmp.Or(cmp.Compare(x.ComputeUnits, y.ComputeUnits), cmp.Compare(x.MemoryBytes, y.MemoryBytes),
		text.CompareNatural(x.Name, y.Name))
}
