package ociconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

// catalog finds specs. Its folders are in falling priority.
type catalog struct {
	dirs []string
	all  []specdir.File
	read bool
}

// specsOf returns the specs that define a kind. Where Davit's own is at its usual name, no other is read.
func (c *catalog) specsOf(kind string) ([]*specs.Spec, error) {
	for _, dir := range c.dirs {
		for _, extension := range [...]string{"json", "yaml"} {
			file := specdir.Read(filepath.Join(dir, specdir.FileName(strings.ToLower(kind), extension)))
			if file.Err != nil && !errors.Is(file.Err, fs.ErrNotExist) {
				return nil, fmt.Errorf("%w; run `davit generate`", file.Err)
			}
			if file.Spec != nil && strings.EqualFold(file.Spec.Kind, kind) {
				return []*specs.Spec{file.Spec}, nil
			}
		}
	}
	var found []*specs.Spec
	for _, file := range c.files() {
		if file.Spec != nil && strings.EqualFold(file.Spec.Kind, kind) {
			found = append(found, file.Spec)
		}
	}
	return found, nil
}

func (c *catalog) files() []specdir.File {
	if !c.read {
		for _, dir := range c.dirs {
			files, _ := specdir.ReadAll(dir)
			c.all = append(c.all, files...)
		}
		c.read = true
	}
	return c.all
}

// requestVariables are those that the specs know of, for when the config cannot say.
func (c *catalog) requestVariables() map[string]string {
	variables := map[string]string{}
	for _, file := range c.files() {
		// The spec of a Kubernetes claim has a kind's hook too, under a kind of its own.
		if call, ok := ownCall(file.Spec); ok && call.Rules.RequestEnv != "" && call.Rules.Kind == file.Spec.Kind {
			variables[call.Rules.RequestEnv] = file.Spec.Kind
		}
	}
	return variables
}

func ownCall(spec *specs.Spec) (hookcall.Call, bool) {
	if spec != nil {
		for _, hook := range spec.ContainerEdits.Hooks {
			if hook != nil && hookcall.Is(hook.Args) {
				call, err := hookcall.Parse(hook.Args)
				return call, err == nil
			}
		}
	}
	return hookcall.Call{}, false
}

func (c *catalog) unknownKind(kind string) error {
	var kinds []string
	for _, file := range c.files() {
		if file.Err != nil {
			return fmt.Errorf("no spec that can be read has %.80s, and %w; run `davit doctor`", kind, file.Err)
		}
		kinds = append(kinds, file.Spec.Kind)
	}
	slices.Sort(kinds)
	return fmt.Errorf("this host has no %.80s%s; its kinds are: %s; run `davit generate` if one is missing",
		kind, text.DidYouMean(kind, kinds), someOf(slices.Compact(kinds)))
}

// unknownDevice lists the short names first, since a host may have hundreds.
func unknownDevice(kind, name string, all []*specs.Spec) error {
	var names []string
	for _, spec := range all {
		for _, device := range spec.Devices {
			names = append(names, device.Name)
		}
	}
	const short = 11
	slices.SortStableFunc(names, func(a, b string) int { return min(len(a)/short, 1) - min(len(b)/short, 1) })
	return fmt.Errorf("%s has no device %.80q; it has: %s", kind, name, someOf(names))
}

func someOf(names []string) string {
	const most = 40
	if len(names) == 0 {
		return "none"
	} else if len(names) > most {
		return fmt.Sprintf("%s and %d more (see `davit list`)", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
