package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
)

// checkState reads what Davit keeps between runs, and compares the partitions with the config's layouts.
func (c *checker) checkState(ctx context.Context, prober *probe.Prober) {
	conf := c.Probe.Config
	var due []partition.Step
	manager, err := partition.New(prober, conf, partition.Options{
		Root: c.Probe.Root, DryRun: true, Force: true, Report: func(step partition.Step) { due = append(due, step) },
	})
	_, damage := partitionstate.Read(conf.StateDir)
	c.reportDamage(partitionstate.File(conf.StateDir), damage)
	if _, err := allocation.Below(c.Probe.Root).Read(); err != nil {
		c.report(Broken, "allocations", "allocations", err.Error(), c.davit("ps").withNote("once that is done"))
	}
	if err == nil && len(conf.Layouts) > 0 && len(c.inventory.Failures) == 0 {
		err := manager.Apply(ctx)
		c.reportLayouts(due, err)
	}
	c.reportDamage(prober.CheckMemory())
	c.reportDamage(engines.CheckJournal(engines.DefaultStateDir()))
	// A directory that cannot be read has a finding of its own.
	if _, err := generate.Dir(c.outputDir()).Flags(devices.AnyGPUKind); err != nil && !errors.As(err, new(*fs.PathError)) {
		c.report(Warning, "state-damaged", c.outputDir(), err.Error(), c.generate())
	}
	// Back ends keep their records one level down.
	records, _ := fs.Glob(os.DirFS(conf.StateDir), "*/*.json")
	for _, name := range records {
		path := filepath.Join(conf.StateDir, name)
		if data, err := os.ReadFile(path); err == nil && !json.Valid(data) && !slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Subject == path }) {
			c.reportDamage(path, errors.New("it is not JSON, so its back end cannot read it"))
		}
	}
}

func (c *checker) reportDamage(path string, err error) {
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		c.report(Broken, "state-damaged", path, err.Error(), setAside(path).withNote("Davit forgets what it held"))
	}
}

func (c *checker) reportLayouts(due []partition.Step, err error) {
	apply := c.davit("partition", "apply")
	switch {
	case err != nil && os.Geteuid() != 0:
		c.report(Warning, "layout", "layouts", "they cannot be checked by this user: "+err.Error(), c.davit("doctor"))
	case err != nil:
		c.report(Broken, "layout", "layouts", err.Error(), apply.withNote("once the layout is corrected"))
	case len(due) > 0:
		c.report(Warning, "layout", "layouts", "one has failed, or partitions were changed by hand; still to do: "+
			firstOf(lists.Map(due, partition.Step.String)), apply)
	default:
		c.report(OK, "layout", "layouts", "the partitions are as the config says")
	}
}
