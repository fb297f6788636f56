// Package partition plans and makes changes to partitions, the same way for every vendor.
//
// A change is noted before it starts. So after a kill the next run knows which device to mend,
// and everything else it learns from the driver.
package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Options say how a Manager makes changes.
type Options struct {
	// Root holds the host. Empty means "/".
	Root string
	// DryRun only plans. Force deletes what is in use.
	DryRun, Force bool
	// SpecDir has the specs to renew, and SpecFlags are changes to their shape.
	SpecDir   generate.Folder
	SpecFlags config.Specs
	// Report is told of each step once it is done or, in a dry run, at once.
	Report func(Step)
}

// Manager is not safe for concurrent use. Several may run at once, because each takes a lock to make changes.
type Manager struct {
	Options
	prober *probe.Prober
	config *config.Config
	table  procs.Table
	state  state
}

// New reads what earlier runs have noted. It changes nothing.
func New(prober *probe.Prober, c *config.Config, o Options) (m *Manager, err error) {
	if o.Root, err = filepath.Abs(cmp.Or(o.Root, "/")); err != nil {
		return nil, err
	}
	m = &Manager{Options: o, prober: prober, config: c, table: procs.Below(o.Root)}
	m.state, err = readState(c.StateDir)
	return m, err
}

func (m *Manager) save() error { return m.state.write(m.config.StateDir) }

func partitionsOf(parent string, all []devices.Device) []devices.Device {
	return slices.DeleteFunc(slices.Clone(all), func(d devices.Device) bool {
		return d.Partition == nil || d.Partition.Parent != parent || d.Partition.ID == ""
	})
}

func (m *Manager) board(ctx context.Context, device devices.Device, all []devices.Device) (Board, error) {
	if err := device.Needs(devices.CanPartition); err != nil {
		return Board{}, err
	}
	templates, err := m.prober.Templates(ctx, device)
	if err != nil {
		err = fmt.Errorf("cannot list the templates of %s: %w", device.QualifiedName(), err)
	}
	return Board{device, partitionsOf(device.Name, all), templates}, err
}

// find looks at a kind afresh, and returns one of its devices and all of them.
func (m *Manager) find(ctx context.Context, kind, name string) (devices.Device, []devices.Device, error) {
	all, err := m.prober.Devices(ctx, kind)
	if err != nil {
		return devices.Device{}, nil, fmt.Errorf("%s: %w", kind, err)
	}
	device, err := devices.Find(all, kind, name)
	return device, all, err
}

// Board looks at one device afresh.
func (m *Manager) Board(ctx context.Context, kind, name string) (Board, error) {
	device, all, err := m.find(ctx, kind, name)
	if err != nil {
		return Board{}, err
	}
	return m.board(ctx, device, all)
}

// check refuses steps that would disturb a user, unless forced.
func (m *Manager) check(steps []Step) error {
	if m.Force {
		return nil
	}
	usage := m.Usage()
	for _, step := range steps {
		for _, device := range step.Disturbs {
			if user := usage.UserOf(step.Parent, device); user != "" {
				return fmt.Errorf("%s is in use by %s; stop that, or add --force", device.QualifiedName(), user)
			}
		}
	}
	return nil
}

// createAll runs steps that only create. If one fails, it undoes the others.
func (m *Manager) createAll(ctx context.Context, board Board, steps []Step) ([]devices.Device, error) {
	var made []devices.Device
	for _, step := range steps {
		more, err := m.run(ctx, step)
		if err != nil {
			return nil, errors.Join(err, m.undo(ctx, board.creation(step.Template)))
		}
		made = append(made, more...)
	}
	return made, nil
}

// creation records what is needed to undo one.
func (b Board) creation(template string) pending {
	p := pending{place: b.place(), Undo: true, Template: template, WasWhole: b.whole()}
	for _, partition := range b.Partitions {
		p.Before = append(p.Before, partition.Partition.ID)
	}
	return p
}

// run makes one change, and returns the partitions that it created.
func (m *Manager) run(ctx context.Context, step Step) (made []devices.Device, err error) {
	at := place{step.Parent.Kind, step.Parent.Name}
	m.touch(at.Kind)
	m.state.Pending = append(m.state.Pending, pending{place: at})
	if err := m.save(); err != nil {
		return nil, err
	}
	if made, err = m.change(ctx, step); err != nil {
		err = fmt.Errorf("cannot %v: %w", step, err)
		// The back end may have died half way. If mending fails too, the note stays for the next run.
		if m.prober.Mend(ctx, step.Parent) != nil {
			return nil, err
		}
	} else {
		m.state.Leases = slices.DeleteFunc(m.state.Leases, func(l lease) bool {
			return l.place == at && step.Count == 0 && (step.Delete == nil || step.Delete.Partition.ID == l.ID)
		})
	}
	m.state.Pending = m.state.Pending[:len(m.state.Pending)-1]
	return made, errors.Join(err, m.save())
}

func (m *Manager) touch(kind string) {
	if !slices.Contains(m.state.Stale, kind) {
		m.state.Stale = append(m.state.Stale, kind)
	}
}

func (m *Manager) change(ctx context.Context, step Step) ([]devices.Device, error) {
	if step.Delete != nil {
		return nil, m.prober.DeletePartition(ctx, step.Parent, *step.Delete)
	}
	if step.Count == 0 {
		if err := m.prober.Rejoin(ctx, step.Parent); err != nil {
			return nil, err
		}
		_, err := m.await(ctx, step.Parent, func(now []devices.Device) bool { return len(now) == 0 })
		return nil, err
	}
	before, err := m.await(ctx, step.Parent, func([]devices.Device) bool { return true })
	if err == nil {
		err = m.prober.CreatePartitions(ctx, step.Parent, step.Template, step.Count)
	}
	if err != nil {
		return nil, err
	}
	var made []devices.Device
	_, err = m.await(ctx, step.Parent, func(now []devices.Device) bool {
		made = slices.DeleteFunc(slices.Clone(now), func(d devices.Device) bool {
			return slices.ContainsFunc(before, func(old devices.Device) bool { return old.Partition.ID == d.Partition.ID })
		})
		return len(made) >= step.Count && !slices.ContainsFunc(made, devices.Device.Lost)
	})
	// A function that is meant for a virtual machine never gets a node.
	if len(made) >= step.Count {
		err = nil
	}
	return made, err
}

// await returns a device's partitions once they are as wanted. Kernels make nodes a moment after they answer.
func (m *Manager) await(ctx context.Context, parent devices.Device, done func([]devices.Device) bool) ([]devices.Device, error) {
	const patience = 5 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		all, err := m.prober.Devices(ctx, parent.Kind)
		if now := partitionsOf(parent.Name, all); err == nil && done(now) {
			return now, nil
		}
		if time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("the driver accepted the change, but does not show it after %s; see dmesg", patience), err)
		}
	}
}

// recoverLeftovers mends what a killed run left, and deletes the partitions of containers that are gone.
// What it cannot do now stays noted, and costs the caller nothing.
func (m *Manager) recoverLeftovers(ctx context.Context) error {
	left := m.state.Pending
	for range left {
		p := m.state.Pending[0]
		err := m.mend(ctx, p)
		if m.state.Pending = m.state.Pending[1:]; err != nil && !errors.Is(err, devices.ErrNoSuchDevice) {
			slog.Warn(fmt.Sprintf("an interrupted change to %s=%s is not mended yet: %v", p.Kind, p.Parent, err))
			m.state.Pending = append(m.state.Pending, p)
		}
	}
	m.collect(ctx)
	return m.save()
}

func (m *Manager) mend(ctx context.Context, p pending) error {
	board, err := m.Board(ctx, p.Kind, p.Parent)
	if err != nil {
		return err
	}
	m.touch(p.Kind)
	if err := m.prober.Mend(ctx, board.Device); err != nil || !p.Undo {
		return err
	}
	return m.undo(ctx, p)
}

// undo deletes what a creation made, unless it has found a user since.
func (m *Manager) undo(ctx context.Context, p pending) error {
	board, err := m.Board(ctx, p.Kind, p.Parent)
	if err != nil {
		return err
	}
	usage := m.Usage()
	return m.remove(ctx, board, p.WasWhole, slices.DeleteFunc(slices.Clone(board.Partitions), func(d devices.Device) bool {
		return slices.Contains(p.Before, d.Partition.ID) || d.Partition.Template != p.Template ||
			usage.UserOf(board.Device, d) != ""
	}))
}

// remove deletes partitions and, if they were the last ones and the device was whole before them, makes it so again.
func (m *Manager) remove(ctx context.Context, board Board, wasWhole bool, partitions []devices.Device) error {
	var steps []Step
	if wasWhole && len(partitions) == len(board.Partitions) {
		steps = board.planWhole()
	} else if !board.together() {
		steps = board.deleteEach(partitions)
	}
	for _, step := range steps {
		if _, err := m.run(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
