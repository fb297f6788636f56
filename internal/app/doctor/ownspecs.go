package doctor

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
)

// checkOwnSpecs compares Davit's specs with what it would write now.
func (e *examination) checkOwnSpecs() {
	for _, kind := range e.inventory.Kinds {
		hasSpec := slices.ContainsFunc(e.specs, func(f specdir.File) bool { return f.Spec.Kind == kind.Name })
		// Lost devices have a finding of their own, and generate would not help.
		reachable := slices.DeleteFunc(e.inventory.OfKind(kind.Name), devices.Device.Lost)
		if !hasSpec && len(reachable) > 0 {
			e.report(Broken, "spec-missing", kind.Name, "no usable spec has its devices, so engines call them unresolvable",
				e.generate(), sudo("systemctl", "restart", "davit").noting("the service also keeps the specs up to date"))
		}
	}
	for _, file := range e.specs {
		if e.probed && file.IsOwn() && filepath.Dir(file.Path) == e.outputDir() && !e.isCurrent(file) {
			e.findings = slices.DeleteFunc(e.findings, func(f Finding) bool { return f.Level == OK && f.Subject == file.Path })
			if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Level == Broken && f.Subject == file.Path }) {
				e.report(Broken, "spec-outdated", file.Path, "the devices, their numbers or the config have changed since it was written", e.renew(file))
			}
		}
	}
}

func (e *examination) isCurrent(file specdir.File) bool {
	o := generate.Options{Config: e.Probe.Config.Specs, Flags: flagsOf(file), Kinds: []string{file.Spec.Kind}}
	if info, err := os.Stat(file.Path); err == nil && info.Mode().Perm() != 0o644 {
		// generate would write it again for its mode alone, which has its own check.
		wanted, failures := generate.Specs(e.inventory, o)
		return len(failures) > 0 || len(wanted) == 1 && bytes.Equal(wanted[0].Content, file.Data)
	}
	plan, err := generate.Plan(generate.Folder(e.outputDir()), e.inventory, o)
	// Beside another tool's spec, Davit would withdraw its own. The check for conflicts covers that.
	if err != nil || slices.ContainsFunc(plan.Steps, func(s generate.Step) bool { return s.Action == generate.Yield }) {
		return true
	}
	return !slices.ContainsFunc(plan.Steps, func(s generate.Step) bool { return s.Path == file.Path && s.Action != generate.Keep })
}

// flagsOf returns the flags that one of Davit's specs was written with.
func flagsOf(file specdir.File) config.Specs {
	all, _ := generate.Folder(filepath.Dir(file.Path)).Flags() // a damaged record counts as none
	return all[file.Spec.Kind]
}

// generateAgain is a fix that makes one change to a spec's flags, and keeps the user's other choices.
func (e *examination) generateAgain(file specdir.File, change config.Specs) Fix {
	flags := flagsOf(file).With(change)
	var args []string
	if flags.Format != "" {
		args = append(args, "--format", flags.Format)
	}
	if flags.CDIVersion != "" {
		args = append(args, "--cdi-version", flags.CDIVersion)
	}
	if programs.IsExecutable(flags.HookPath) {
		args = append(args, "--hook-path", flags.HookPath)
	}
	args = slices.Concat(args, boolFlag("--plain", flags.Plain), boolFlag("--bind-nodes", flags.BindNodes))
	return e.generate(args...)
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
