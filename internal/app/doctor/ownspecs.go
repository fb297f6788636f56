package doctor

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
)

// checkOwnSpecs compares Davit's specs with what it would write now.
func (e *examination) checkOwnSpecs() {
	for _, kind := range e.inventory.Kinds {
		if !slices.ContainsFunc(e.specs, func(f specdir.File) bool { return f.Spec.Kind == kind.Name }) {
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
	if info, err := os.Stat(file.Path); err == nil && info.Mode().Perm() != 0o644 {
		// generate would write it again for its mode alone, which has its own check.
		wanted, failures := generate.Specs(e.inventory, shapeOf(file))
		return len(failures) > 0 || len(wanted) == 1 && bytes.Equal(wanted[0].Content, file.Data)
	}
	plan, err := generate.Plan(generate.Folder(e.outputDir()), e.inventory, shapeOf(file))
	// Beside another tool's spec, Davit would withdraw its own. The check for conflicts covers that.
	if err != nil || slices.ContainsFunc(plan.Steps, func(s generate.Step) bool { return s.Action == generate.Yield }) {
		return true
	}
	return !slices.ContainsFunc(plan.Steps, func(s generate.Step) bool { return s.Path == file.Path && s.Action != generate.Keep })
}

// shapeOf works out the options that one of Davit's specs was generated with.
func shapeOf(file specdir.File) generate.Options {
	o := generate.Options{Format: cdi.Format(filepath.Ext(file.Path)[1:]), CDIVersion: file.Spec.Version, Plain: true, Kinds: []string{file.Spec.Kind}}
	for _, hook := range file.Spec.ContainerEdits.Hooks {
		o.Plain, o.HookPath = false, hook.Path
	}
	for _, edits := range editsOf(file.Spec) {
		o.BindNodes = o.BindNodes || slices.ContainsFunc(edits.Mounts, func(m *specs.Mount) bool {
			return slices.Contains(m.Options, "bind") && !slices.Contains(m.Options, "nodev")
		})
	}
	return o
}

// shapeFlags keeps a fix from undoing the user's choices.
func shapeFlags(o generate.Options) (flags []string) {
	if o.Format != cdi.JSON {
		flags = append(flags, "--format", string(o.Format))
	}
	if o.CDIVersion != cdi.DefaultVersion {
		flags = append(flags, "--cdi-version", o.CDIVersion)
	}
	if usual, _ := programs.Sibling(hookcall.Program); o.HookPath != usual && programs.IsExecutable(o.HookPath) {
		flags = append(flags, "--hook-path", o.HookPath)
	}
	if o.Plain {
		flags = append(flags, "--plain")
	}
	if o.BindNodes {
		flags = append(flags, "--bind-nodes")
	}
	return flags
}
