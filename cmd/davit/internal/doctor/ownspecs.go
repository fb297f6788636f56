package doctor

import (
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// checkOwnSpecs compares Davit's specs with what it would write now.
func (c *checker) checkOwnSpecs() {
	for _, kind := range c.inventory.Kinds {
		hasSpec := slices.ContainsFunc(c.specs, func(f specdir.File) bool { return f.Spec.Kind == kind.Name })
		// Lost devices have a finding of their own, and generate would not help.
		reachable := slices.DeleteFunc(c.inventory.OfKind(kind.Name), devices.Device.Lost)
		if !hasSpec && len(reachable) > 0 {
			c.report(Broken, "spec-missing", kind.Name,
				"no usable spec has its devices, so engines call them unresolvable", c.generate(),
				sudo("systemctl", "restart", "davit").withNote("the service also keeps the specs up to date"))
		}
	}
	for _, file := range lists.Filter(c.specs, c.isOutdated) {
		c.findings = slices.DeleteFunc(c.findings, isAbout(file, OK))
		if !slices.ContainsFunc(c.findings, isAbout(file, Broken)) {
			c.report(Broken, "spec-outdated", file.Path,
				"the devices, their numbers or the config have changed since it was written", c.renew(file))
		}
	}
	c.checkPlainSet()
}

func (c *checker) checkPlainSet() {
	if !c.probed || c.Probe.Config.Specs.PlainDir == "" {
		return
	}
	dir := c.Probe.Config.Specs.PlainDir
	o := generate.Options{DryRun: true, Config: c.Probe.Config.Specs, KeepFlags: true}
	plan, err := generate.Dir(c.outputDir()).WriteKinds(c.inventory, o)
	if err != nil {
		c.report(Broken, "plain-set", dir, err.Error(), c.generate().withNote("after doing as the message says"))
	}
	for _, step := range plan.Steps {
		isDue := step.Action == generate.Write || step.Action == generate.Remove
		if isDue && filepath.Dir(step.Path) == dir {
			c.report(Broken, "plain-set", step.Path, "this plain spec is missing or out of date", c.generate())
		}
	}
}

func isAbout(file specdir.File, level Level) func(Finding) bool {
	return func(f Finding) bool { return f.Level == level && f.Subject == file.Path }
}

// isGenerated reports whether `davit generate` keeps a spec up to date.
func (c *checker) isGenerated(file specdir.File) bool {
	return file.IsOwn() && filepath.Dir(file.Path) == c.outputDir()
}

func (c *checker) isOutdated(file specdir.File) bool {
	// The spec of davit.dev/gpu follows the others, each of which has a finding of its own.
	if !c.probed || !c.isGenerated(file) || file.Spec.Kind == devices.AnyGPUKind {
		return false
	}
	o := generate.Options{DryRun: true, Config: c.Probe.Config.Specs, Flags: flagsOf(file)}
	o.Kinds = []devicename.Kind{devicename.KindOf(file.Spec.Kind)}
	plan, _ := generate.Dir(c.outputDir()).WriteKinds(c.inventory, o)
	// An unreadable directory, a wrong mode and another tool's spec for the kind each have a check of their own.
	return !plan.Has(generate.Skip) && slices.ContainsFunc(plan.Steps, func(s generate.Step) bool {
		return s.Path == file.Path && s.Action != generate.Keep && !s.ModeOnly
	})
}

// flagsOf returns the flags that one of Davit's specs was written with.
func flagsOf(file specdir.File) config.Specs {
	flags, _ := generate.Dir(filepath.Dir(file.Path)).Flags(file.Spec.Kind) // a damaged record counts as none
	return flags
}

// generateAgain is a fix that makes one change to a spec's flags, and keeps the user's other choices.
func (c *checker) generateAgain(file specdir.File, change config.Specs) Fix {
	flags := flagsOf(file).With(change)
	if !programs.IsExecutable(flags.HookPath) {
		flags.HookPath = ""
	}
	return c.generate(slices.Concat(
		valueFlag("--format", flags.Format), valueFlag("--cdi-version", flags.CDIVersion),
		valueFlag("--hook-path", flags.HookPath),
		boolFlag("--plain", flags.Plain), boolFlag("--bind-nodes", flags.BindNodes))...)
}

// valueFlag spells a flag for a command line, or nothing if it has no value.
func valueFlag(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name, value}
}

func boolFlag(name string, value *bool) []string {
	switch {
	case value == nil:
		return nil
	case *value:
		return []string{name}
	}
	return []string{name + "=false"}
}
