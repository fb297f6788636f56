package probe

import (
	"context"
	"fmt"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

type creation struct {
	Parent   devices.Device
	Template string
	Count    int
}

type deletion struct{ Parent, Partition devices.Device }

type limiting struct {
	Device devices.Device
	Cgroup string
	Limit  devices.MemoryLimit
}

type limitQuery struct {
	Device  devices.Device
	Cgroups []string
}

// effect adapts a method that returns only an error.
func effect[B, In any](run func(B, In) error) func(B, In) (struct{}, error) {
	return func(b B, in In) (struct{}, error) { return struct{}{}, run(b, in) }
}

// ifAble adapts a step that only some back ends need.
func ifAble[B any](run func(B, devices.Device) error) func(devices.Backend, devices.Device) (struct{}, error) {
	return effect(func(backend devices.Backend, device devices.Device) error {
		if able, ok := backend.(B); ok {
			return run(able, device)
		}
		return nil
	})
}

var (
	links     = define("report links", devices.Linker.Links)
	measure   = define("measure", devices.Measurer.Measure)
	templates = define("list templates", devices.Partitioner.Templates)
	rejoin    = define("rejoin a device", ifAble(devices.Rejoiner.Rejoin))
	repair    = define("repair a device", ifAble(devices.Mender.Mend))

	createPartitions = define("create partitions", effect(func(b devices.Partitioner, c creation) error {
		return b.CreatePartitions(c.Parent, c.Template, c.Count)
	}))
	deletePartition = define("delete a single partition", effect(func(b devices.PartitionDeleter, d deletion) error {
		return b.DeletePartition(d.Parent, d.Partition)
	}))
	limitMemory = define("limit memory", effect(func(b devices.MemoryLimiter, l limiting) error {
		return b.LimitMemory(l.Device, l.Cgroup, l.Limit)
	}))
	memoryLimits = define("report limits", func(b devices.MemoryLimiter, q limitQuery) ([]devices.LimitedCgroup, error) {
		return b.MemoryLimits(q.Device, q.Cgroups)
	})
	guessTemplate = define("guess a template", func(backend devices.Backend, c creation) (devices.Template, error) {
		if guesser, ok := backend.(host.TemplateGuesser); ok {
			return guesser.GuessTemplate(c.Parent, c.Template)
		}
		return devices.Template{Name: c.Template}, nil
	})
	examine = define("examine the host", func(backend devices.Backend, _ struct{}) ([]devices.Concern, error) {
		if examiner, ok := backend.(devices.Examiner); ok {
			return examiner.Examine(), nil
		}
		return nil, nil
	})
)

// Kinds returns the kinds that the prober asks, whether or not they have devices.
func (p *Prober) Kinds() []string {
	return lists.Map(p.children, func(c *child) string { return c.source.Kind })
}

// ask runs an operation in a kind's back end. tell is the same for one that returns nothing.
func ask[In, Out any](ctx context.Context, p *Prober, kind string, o operation[In, Out], in In) (Out, error) {
	c, err := p.child(kind)
	if err != nil {
		return *new(Out), err
	}
	return o.call(ctx, c, in)
}

func tell[In any](ctx context.Context, p *Prober, kind string, o operation[In, struct{}], in In) error {
	_, err := ask(ctx, p, kind, o, in)
	return err
}

// change is tell for an operation that changes partitions.
func change[In any](ctx context.Context, p *Prober, kind string, o operation[In, struct{}], in In) error {
	if c, err := p.child(kind); err == nil {
		if _, listsOnce := c.source.backend().(host.ListsOnce); listsOnce {
			c.outdated.Store(true)
		}
	}
	return tell(ctx, p, kind, o, in)
}

func (p *Prober) child(kind string) (*child, error) {
	wanted := devicename.KindOf(kind)
	for _, c := range p.children {
		if wanted.Is(c.source.Kind) {
			return c, nil
		}
	}
	return nil, fmt.Errorf("%s is unknown or switched off in the config", kind)
}

// Devices discovers one kind afresh. Unlike Inventory it shows a visible device's hidden
// partitions, because they take up room on it.
func (p *Prober) Devices(ctx context.Context, kind string) ([]devices.Device, error) {
	c, err := p.child(kind)
	if err != nil {
		return nil, err
	}
	found, err := p.discover(ctx, c)
	reduce(&found, p.config.Kind(kind), func(d devices.Device) bool { return d.Partition == nil })
	p.markFaults(found.Devices)
	return found.Devices, err
}

// able returns the devices that have an ability and can be reached.
func able(all []devices.Device, ability devices.Ability) []devices.Device {
	return lists.Filter(all, func(d devices.Device) bool { return d.Can(ability) && !d.Lost() })
}

// maxLinked is far above any fabric within one host. A driver may report a link for every pair.
const maxLinked = 256

// Links returns what the driver knows of the links among devices of one kind, which may be nothing.
func (p *Prober) Links(ctx context.Context, among []devices.Device) ([]devices.Link, error) {
	among = able(among, devices.CanLink)
	if len(among) < 2 {
		return nil, nil
	}
	if len(among) > maxLinked {
		return nil, fmt.Errorf("%d of its devices may have links, over the limit of %d; hide some", len(among), maxLinked)
	}
	return ask(ctx, p, among[0].Kind, links, among)
}

// Measure reads those of one kind's devices that have metrics.
func (p *Prober) Measure(ctx context.Context, of []devices.Device) ([]devices.Reading, error) {
	of = able(of, devices.CanMeasure)
	if len(of) == 0 {
		return nil, nil
	}
	return ask(ctx, p, of[0].Kind, measure, of)
}

// LimitsMemory reports whether a kind's back end is a devices.MemoryLimiter. Only a built-in one can be.
func LimitsMemory(kind string) bool {
	newBackend, isBuiltIn := builtIn[string(devicename.KindOf(kind))]
	if !isBuiltIn {
		return false
	}
	_, limits := newBackend(host.Host{}).(devices.MemoryLimiter)
	return limits
}

// LimitMemory asks the device's devices.MemoryLimiter.
func (p *Prober) LimitMemory(ctx context.Context, d devices.Device, cgroup string, limit devices.MemoryLimit) error {
	return tell(ctx, p, d.Kind, limitMemory, limiting{d, cgroup, limit})
}

// MemoryLimits asks the device's devices.MemoryLimiter.
func (p *Prober) MemoryLimits(ctx context.Context, d devices.Device, among []string) ([]devices.LimitedCgroup, error) {
	return ask(ctx, p, d.Kind, memoryLimits, limitQuery{d, among})
}

// Templates asks the device's devices.Partitioner.
func (p *Prober) Templates(ctx context.Context, parent devices.Device) ([]devices.Template, error) {
	return ask(ctx, p, parent.Kind, templates, parent)
}

// GuessTemplate is for a device whose driver lists no Templates. It fails for a name that the back end can rule out.
func (p *Prober) GuessTemplate(ctx context.Context, parent devices.Device, name string) (devices.Template, error) {
	return ask(ctx, p, parent.Kind, guessTemplate, creation{Parent: parent, Template: name})
}

// CreatePartitions asks the device's devices.Partitioner.
func (p *Prober) CreatePartitions(ctx context.Context, parent devices.Device, template string, count int) error {
	return change(ctx, p, parent.Kind, createPartitions, creation{parent, template, count})
}

// DeletePartition asks the device's devices.PartitionDeleter.
func (p *Prober) DeletePartition(ctx context.Context, parent, partition devices.Device) error {
	return change(ctx, p, parent.Kind, deletePartition, deletion{parent, partition})
}

// Rejoin asks the device's devices.Rejoiner, if it has one.
func (p *Prober) Rejoin(ctx context.Context, parent devices.Device) error {
	return change(ctx, p, parent.Kind, rejoin, parent)
}

// Mend asks the device's devices.Mender, if it has one.
func (p *Prober) Mend(ctx context.Context, parent devices.Device) error {
	return change(ctx, p, parent.Kind, repair, parent)
}

// Examine runs a back end's own checks, if it has any.
func (p *Prober) Examine(ctx context.Context, kind string) ([]devices.Concern, error) {
	return ask(ctx, p, kind, examine, struct{}{})
}
