package generate

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// SyncEach is Sync with all kinds side by side, so that each spec is written as soon as its driver has answered.
func SyncEach(ctx context.Context, folder Folder, prober *probe.Prober, o Options) (Result, error) {
	kinds, err := folder.Kinds()
	if err != nil {
		return Result{}, err
	}
	kinds = lists.Filter(slices.Compact(slices.Sorted(slices.Values(append(kinds, prober.Kinds()...)))), o.covers)
	results := make([]Result, len(kinds))
	errs := make([]error, len(kinds))
	var group sync.WaitGroup
	for i, kind := range kinds {
		one := o
		one.Kinds = []string{kind}
		// A kind that the prober does not know has no devices, so its spec is removed.
		takeInventory := func() devices.Inventory { return prober.Only(one.Kinds).Inventory(ctx) }
		group.Go(func() { results[i], errs[i] = Sync(folder, takeInventory, one) })
	}
	group.Wait()
	var all Result
	for _, result := range results {
		all.Add(result)
	}
	return all, cmp.Or(errs...)
}

// WarnOfOverridden names the settings that have no effect on any host. The inventory of a single kind lacks those.
func WarnOfOverridden(c *config.Config) {
	for _, setting := range c.Overridden() {
		slog.Warn(setting.Error())
	}
}

// Kinds returns the kinds for which the folder has a spec of Davit's that was made from an inventory.
// It waits for a run that is writing.
func (f Folder) Kinds() ([]string, error) {
	unlock, err := f.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	own := lists.Filter(specdir.Catalog{string(f)}.Outlines(), specdir.File.IsOwn)
	return slices.DeleteFunc(lists.Map(own, func(file specdir.File) string { return file.Spec.Kind }), specdir.IsAnyGPU), nil
}
