package generate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Sync brings a directory up to date with the host. It writes each kind's spec as soon as its driver has answered,
// and then that of davit.dev/gpu. Last, it keeps the running drivers. A kind that the prober does not know loses its spec.
func Sync(ctx context.Context, dir Dir, prober *probe.Prober, o Options) (Result, error) {
	written, err := dir.Kinds()
	if err != nil {
		return Result{}, err
	}
	kinds := lists.Map(lists.Filter(append(written, prober.Kinds()...), o.covers), devicename.KindOf)
	kinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
	results, errs := make([]Result, len(kinds)), make([]error, len(kinds))
	<-new(Loops).Run(kinds, func(kind devicename.Kind) {
		at := slices.Index(kinds, kind)
		results[at], errs[at] = dir.syncKind(ctx, prober, kind, o)
	})
	var all Result
	for _, result := range results {
		all.add(result)
	}
	if err := cmp.Or(errs...); err != nil {
		return all, err
	}
	anyGPU, err := dir.syncAnyGPU(all, prober, o)
	all.add(anyGPU)
	for _, result := range results {
		result.Keeper.Run()
	}
	return all, err
}

// SyncInventory is Sync for an inventory that has been taken already: a recording, or one for a dry run.
// The prober may be nil.
func SyncInventory(dir Dir, inventory devices.Inventory, prober *probe.Prober, o Options) (Result, error) {
	result, err := dir.WriteKinds(inventory, o)
	if err != nil {
		return result, err
	}
	anyGPU, err := dir.syncAnyGPU(result, prober, o)
	result.add(anyGPU)
	return result, err
}

// syncKind probes under the kind's lock, so that of two processes the one with the later answer writes last.
// It takes the directory's lock only after that, so a hung driver never holds it.
func (d Dir) syncKind(ctx context.Context, prober *probe.Prober, kind devicename.Kind, o Options) (Result, error) {
	// A host has few of the known kinds. The others need no lock.
	if prober.Lacks(string(kind)) && !d.hasFileFor(kind) && !Dir(o.Config.PlainDir).hasFileFor(kind) {
		return Result{Keeper: NewKeeper(prober, string(kind), devices.Inventory{})}, nil
	}
	lock, err := d.lockKind(kind)
	if err != nil {
		return Result{ProbeFailed: true}, err
	}
	defer lock.Close()
	inventory := prober.Only([]string{string(kind)}).Inventory(ctx)
	o.Kinds = []devicename.Kind{kind}
	result, err := d.WriteKinds(inventory, o)
	result.Keeper = NewKeeper(prober, string(kind), inventory)
	result.ProbeFailed = len(inventory.Failures) > 0
	result.HasLost = slices.ContainsFunc(inventory.Devices, func(d devices.Device) bool {
		return d.Partition == nil && d.Failed() && d.Cordon == nil
	})
	if os.Geteuid() == 0 {
		for _, found := range inventory.Kinds {
			LinkByNumbers(found, inventory.Devices)
			// Rootless engines cannot make the record themselves. A host that is mounted read-only is another Davit's.
			record := allocation.Open(found.Roots.System, procs.Host)
			if err := record.Prepare(); err != nil && !errors.Is(err, syscall.EROFS) {
				slog.Warn("rootless containers cannot be recorded: " + err.Error())
			}
			shareWithEngines(engineRuntimeType, record.Dirs())
		}
	}
	return result, err
}

// WriteKinds is SyncInventory without the spec of davit.dev/gpu.
func (d Dir) WriteKinds(inventory devices.Inventory, o Options) (Result, error) {
	return withPlainSet(d, o, func(u *update) error { return u.kinds(inventory) })
}

// Syncer is Sync for a service, which renews one kind at a time. It remembers what became of each kind with GPUs,
// and makes the spec of davit.dev/gpu from that. It is safe for concurrent use.
type Syncer struct {
	dir   Dir
	mutex sync.Mutex
	// latest is nil for a kind whose first run has not ended.
	latest map[devicename.Kind]*Result
}

// NewSyncer touches nothing yet.
func NewSyncer(dir Dir) *Syncer { return &Syncer{dir: dir, latest: map[devicename.Kind]*Result{}} }

// Expect holds davit.dev/gpu back until the kind has had its run:
// `optional` must not be empty on a host whose driver is only slow.
func (s *Syncer) Expect(kind devicename.Kind) { s.remember(kind, nil) }

func (s *Syncer) remember(kind devicename.Kind, result *Result) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if specdir.HasGPUs(string(kind)) {
		s.latest[kind] = result
	}
}

// Sync renews the spec of one kind, and then that of davit.dev/gpu. Any error is one of the failures.
func (s *Syncer) Sync(ctx context.Context, prober *probe.Prober, kind devicename.Kind, o Options) (own, anyGPU Result) {
	own, err := s.dir.syncKind(ctx, prober, kind, o)
	if err != nil {
		own.fail(string(kind), err)
	}
	if ctx.Err() == nil && specdir.HasGPUs(string(kind)) {
		s.remember(kind, &own)
		anyGPU = s.SyncAnyGPU(prober, o)
	}
	return own, anyGPU
}

// SyncAnyGPU renews only the spec of davit.dev/gpu, which asks no driver.
func (s *Syncer) SyncAnyGPU(prober *probe.Prober, o Options) Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var all Result
	for _, result := range s.latest {
		if result == nil {
			return Result{}
		}
		all.add(*result)
	}
	result, err := s.dir.syncAnyGPU(all, prober, o)
	if err != nil {
		result.fail(devices.AnyGPUKind, err)
	}
	return result
}

// WarnOfOverridden names the settings that have no effect on any host. The inventory of a single kind lacks those.
func WarnOfOverridden(c *config.Config) {
	for _, setting := range c.Overridden() {
		slog.Warn(setting.Error())
	}
}
