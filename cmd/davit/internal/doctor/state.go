package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// checkState reads what Davit keeps between runs, and compares the partitions with the config's layouts.
func (e *examination) checkState(ctx context.Context, prober *probe.Prober) {
	conf := e.Probe.Config
	var due []partition.Step
	manager, err := partition.New(prober, conf, partition.Options{
		Root: e.Probe.Root, DryRun: true, Force: true, Report: func(step partition.Step) { due = append(due, step) },
	})
	e.reportDamage(partitionstate.File(conf.StateDir), err)
	if err == nil && len(conf.Layouts) > 0 && len(e.inventory.Failures) == 0 {
		err := manager.Apply(ctx)
		e.reportLayouts(due, err)
	}
	e.reportDamage(engines.CheckJournal(engines.DefaultStateDir()))
	// A folder that cannot be read has a finding of its own.
	if _, err := generate.Dir(e.outputDir()).Flags(devices.AnyGPUKind); err != nil && !errors.As(err, new(*fs.PathError)) {
		e.report(Warning, "state-damaged", e.outputDir(), err.Error(), e.generate())
	}
	// Back ends keep their records one level down.
	records, _ := fs.Glob(os.DirFS(conf.StateDir), "*/*.json")
	for _, name := range records {
		path := filepath.Join(conf.StateDir, name)
		if data, err := os.ReadFile(path); err == nil && !json.Valid(data) {
			e.reportDamage(path, errors.New("it is not JSON, so its back end cannot read it"))
		}
	}
}

func (e *examination) reportDamage(path string, err error) {
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		e.report(Broken, "state-damaged", path, err.Error(), setAside(path).withNote("Davit forgets what it held"))
	}
}

func (e *examination) reportLayouts(due []partition.Step, err error) {
	apply := e.davit("partition", "apply")
	switch {
	case err != nil && os.Geteuid() != 0:
		e.report(Warning, "layout", "layouts", "they cannot be checked by this user: "+err.Error(), e.davit("doctor"))
	case err != nil:
		e.report(Broken, "layout", "layouts", err.Error(), apply.withNote("once the layout is corrected"))
	case len(due) > 0:
		e.report(Warning, "layout", "layouts", "one has failed, or partitions were changed by hand; still to do: "+
			firstOf(lists.Map(due, partition.Step.String)), apply)
	default:
		e.report(OK, "layout", "layouts", "the partitions are as the config says")
	}
}
