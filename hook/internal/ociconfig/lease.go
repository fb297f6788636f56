package ociconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/hook/internal/rundavit"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// A partition for one container is made by the davit program, because the hook loads no vendor library.

var errCannotEdit = errors.New("a prestart hook comes too late for that; use the precreate hook or davit-runtime")

// hasLease reports whether an earlier pass has served the container's template.
func (c *Container) hasLease() bool {
	return slices.ContainsFunc(c.Hooks["poststop"], func(hook oci.Hook) bool {
		return len(hook.Args) > 0 && hook.Args[0] == rundavit.Program && slices.Contains(hook.Args, "release")
	})
}

// checkTemplate refuses a template that no request would use, or that several kinds would.
func (p *planner) checkTemplate(requests []request.Request) error {
	for _, kind := range p.asking.Granted {
		if template := p.asking.Template(kind); template.Value != "" {
			return fmt.Errorf("%s asks for a partition, but --device has given a whole device; "+
				"name the device in %s or an annotation instead", template.Source(), request.Variable)
		}
	}
	if template := p.asking.Template(""); template.Value != "" && len(requests) != 1 {
		return fmt.Errorf("%s needs devices of exactly one kind to make a partition of; "+
			"name them like %s=vendor.com/gpu=0", template.Source(), request.Variable)
	}
	return nil
}

// partition turns a request with a template into one for the partition that it makes.
func (p *planner) partition(q *request.Request) error {
	template := p.asking.Template(q.Kind)
	if template.Value == "" || q.Overwritten {
		return nil
	}
	if err := p.permitTemplate(*q, template); err != nil {
		return err
	}
	name, err := p.lease(*q, template.Value)
	if err != nil {
		return fmt.Errorf("%s: %w", template.Source(), err)
	}
	q.Names = []string{name}
	p.edits.markServed(template)
	return nil
}

// lease makes the partition, adds the hooks that end it, and returns its name.
func (p *planner) lease(q request.Request, template string) (string, error) {
	if !p.options.EditsConfig {
		return "", errCannotEdit
	}
	if len(q.Names) == 0 {
		return "", errors.New("a template needs a device to make a partition of")
	}
	own, err := p.ownSpec(q.Kind)
	if err != nil {
		return "", err
	}
	globals, outputDir, err := p.davitFlags(own)
	if err != nil {
		return "", err
	}
	program, err := rundavit.Path()
	if err != nil {
		return "", err
	}
	call := func(verb string, args ...string) []string {
		return slices.Concat([]string{rundavit.Program}, globals, []string{"partition", verb}, args)
	}
	answer, err := runForLease(call("lease", append([]string{outputDir, "--", q.Kind, template}, q.Names...)...))
	token, name, leased := strings.Cut(answer, " ")
	if !leased {
		return "", cmp.Or(err, fmt.Errorf("%s named no partition", program))
	}
	release := call("release", outputDir, token)
	// If this fails too, the lease runs out.
	p.undo = append(p.undo, func() { _, _ = runForLease(release) })
	hook := func(stage string, args []string) specs.Hook {
		const timeoutSeconds = 120
		return specs.Hook{HookName: stage, Path: program, Args: args, Env: rundavit.Env(), Timeout: new(timeoutSeconds)}
	}
	p.edits.Hooks = append(p.edits.Hooks, hook("createRuntime", call("bind", token)), hook("poststop", release))
	return name, err
}

// runForLease returns what davit printed as its result.
func runForLease(args []string) (string, error) {
	answer, err := rundavit.Call{Args: args}.Run()
	if err != nil {
		err = fmt.Errorf("cannot make a partition: %w", err)
	}
	return answer, err
}

// ownSpec returns Davit's spec for a kind, which has the hook. Another tool's may come before it.
func (p *planner) ownSpec(kind string) (specdir.File, error) {
	all, err := p.options.SpecDirs.Specs(kind)
	if err != nil {
		return specdir.File{}, err
	} else if len(all) == 0 {
		return specdir.File{}, p.options.SpecDirs.UnknownKind(kind)
	}
	own, _ := lists.Find(all, specdir.File.IsOwn)
	if rulesOf(own.Spec).Kind == "" {
		return own, fmt.Errorf("that needs Davit's own spec for %s, with its hook; "+
			"run `davit generate` without --plain", kind)
	}
	return own, nil
}

// davitFlags make davit look at the host that its spec is of, and write to that spec's directory.
func (p *planner) davitFlags(own specdir.File) (globals []string, outputDir string, err error) {
	globals = []string{"--root=" + cmp.Or(rulesOf(own.Spec).SysRoot, "/")}
	if p.options.ConfigFile != "" {
		file, _ := filepath.Abs(p.options.ConfigFile)
		globals = append(globals, "--config="+file)
	}
	dir, err := filepath.Abs(filepath.Dir(own.Path))
	return globals, "--output-dir=" + dir, err
}
