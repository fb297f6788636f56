package ociconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// DriverLimits are the memory limits that a kind's driver has to be given for a container.
type DriverLimits struct {
	All []hookcall.Limit
	// Source names what asks for them.
	Source string
}

func hasMemory(kind string) bool { return !strings.EqualFold(kind, devices.RDMAKind) }

// AsksForMemoryLimit reports whether the container has a variable or an annotation for one, be it valid or not.
func (c *Container) AsksForMemoryLimit(kind string) bool {
	limit, err := c.Asking().MemoryLimit(kind, nil, false)
	return err != nil || len(limit.Asked) > 0
}

// RulesWith returns those of the hooks that the config has, and of further ones.
func (c *Container) RulesWith(further []hookcall.Call) []rules.Rules {
	return lists.Map(slices.Concat(c.calls(), further), func(call hookcall.Call) rules.Rules { return call.Rules })
}

// DriverLimits works out the limits on one kind's devices, including those in added, which may be nil. A kind with a
// preloaded limiter has none, and fails unless that has its limit. Davit's config is read only if the container asks.
func (c *Container) DriverLimits(r rules.Rules, added *Edits, o Options) (DriverLimits, error) {
	asks := c.AsksForMemoryLimit(r.Kind)
	if !hasMemory(r.Kind) || !asks && r.MemoryLimit == nil {
		return DriverLimits{}, nil
	}
	p := &planner{Container: c, asking: c.Asking(), taken: c.paths()}
	if asks {
		p.policy = loadPolicy(o)
	}
	if added != nil {
		for _, node := range added.Nodes {
			p.taken[node.Path] = true
		}
		for _, mount := range added.Mounts {
			p.taken[mount.ContainerPath] = true
		}
	}
	if r.Limiter != nil {
		return DriverLimits{}, p.checkPassedOn(r)
	}
	var limits DriverLimits
	add := func(allowed *rules.MemoryLimit, nodes []string) error {
		limit, err := p.memoryLimit(r.Kind, allowed)
		if err == nil && limit.Source != "" {
			limits.All = append(limits.All, hookcall.Limit{MemoryLimit: limit.MemoryLimit, Nodes: nodes})
			limits.Source = cmp.Or(limits.Source, limit.Source)
		}
		return err
	}
	all := slices.Sorted(maps.Keys(p.taken))
	allowed := p.allowedMemory(r)
	if allowed == nil || len(allowed.Nodes) == 0 {
		err := add(allowed, all)
		return limits, err
	}
	// What the container asks for holds for its other devices too. No later limit raises an earlier one.
	err := cmp.Or(add(allowed, lists.Filter(allowed.Nodes, p.has)), add(nil, all))
	return limits, err
}

func (p *planner) has(path string) bool { return p.taken[path] }

// allowedMemory returns the operator's limit, unless that is only for devices which the container lacks.
func (p *planner) allowedMemory(r rules.Rules) *rules.MemoryLimit {
	if limit := r.MemoryLimit; limit != nil && (len(limit.Nodes) == 0 || slices.ContainsFunc(limit.Nodes, p.has)) {
		return limit
	}
	return nil
}

// memoryLimit fails for a limit that the host does not let the container ask for.
func (p *planner) memoryLimit(kind string, allowed *rules.MemoryLimit) (request.MemoryLimit, error) {
	limit, err := p.asking.MemoryLimit(kind, allowed, !p.imageMayAnnotate())
	return limit, cmp.Or(err, p.permitShares(limit.Asked))
}

func (p *planner) permitShares(asked []request.Share) error {
	for _, share := range asked {
		if err := p.permitSource(share.Source(), share.ByVariable); err != nil {
			return err
		}
	}
	return nil
}

// checkPassedOn goes by the variables that the limiter will see, whoever has set them.
func (p *planner) checkPassedOn(r rules.Rules) error {
	memory, err := p.memoryLimit(r.Kind, p.allowedMemory(r))
	if err != nil || memory.Source == "" {
		return err
	}
	units, err := p.limiterUnits(r, memory)
	if err != nil {
		return fmt.Errorf("%s cannot be enforced: %w", memory.Source, err)
	}
	if !p.isPassedOn(r.Limiter, units) {
		return Unserved(memory.Source)
	}
	return nil
}

// Unserved is the error for something that only an edit of the config could have given the container.
func Unserved(source string) error {
	return fmt.Errorf("%s would be ignored, because --device alone cannot serve it; "+
		"use the precreate hook or davit-runtime, or remove it", source)
}

// ErrUserNamespace is why no driver takes a limit for such a container.
var ErrUserNamespace = errors.New("only the host's root can set it, and this container is rootless or has a user " +
	"namespace; start it as root and without one, or use a partition")
