package ociconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
)

// addLimits hands the container's limits to the limiter of each of its kinds, or refuses them.
func (p *planner) addLimits() error {
	limits, err := request.ReadLimits(p.Process.Env)
	if err != nil || limits == (request.Limits{}) {
		return err
	}
	source := request.MemoryVariable
	if limits.MemoryBytes == 0 {
		source = request.ComputeVariable
	}
	if err := p.passOn(limits); err != nil {
		return fmt.Errorf("%s cannot be enforced: %w", source, err)
	}
	p.edits.Env = append(p.edits.Env, request.MemoryVariable+"=", request.ComputeVariable+"=")
	return nil
}

// passOn sets the variables that the limiters read, and preloads them.
func (p *planner) passOn(limits request.Limits) error {
	const lacks = `%s lacks the ability "limits"; remove the limit, or use a partition`
	env := slices.Concat(p.Process.Env, p.edits.Env)
	if !p.options.EditsConfig {
		return errCannotEdit
	}
	for _, device := range p.edits.Devices {
		kind, _, _ := strings.Cut(device, "=")
		if !p.hasHookFor(kind) {
			return fmt.Errorf(lacks, device)
		}
	}
	if device, _ := envlist.Lookup(env, rules.UnlimitedEnv); device != "" {
		return fmt.Errorf(lacks, device)
	}
	if len(p.calls) == 0 {
		return errors.New("the container has no device of Davit's; remove the limit, or ask for one")
	}
	preload, _ := envlist.Lookup(env, "LD_PRELOAD")
	for _, call := range p.calls {
		limiter := call.Rules.Limiter
		kind := call.Rules.Kind
		switch {
		case limiter == nil:
			return fmt.Errorf(lacks, kind)
		case limits.MemoryBytes > 0 && limiter.MemoryEnv == "":
			return fmt.Errorf("the config names no memory_limit_env for %s", kind)
		case limits.ComputePercent > 0 && limiter.ComputeEnv == "":
			return fmt.Errorf("the config names no compute_limit_env for %s", kind)
		case limits.MemoryBytes > 0 && limits.MemoryBytes < limiter.MemoryUnit:
			return fmt.Errorf("the limiter of %s takes no less than %d bytes; write the limit with a unit, like 8GiB",
				kind, limiter.MemoryUnit)
		}
		if limits.MemoryBytes > 0 {
			units := limits.MemoryBytes / max(limiter.MemoryUnit, 1)
			p.edits.Env = append(p.edits.Env, limiter.MemoryEnv+"="+strconv.FormatUint(units, 10))
		}
		if limits.ComputePercent > 0 {
			p.edits.Env = append(p.edits.Env, limiter.ComputeEnv+"="+strconv.Itoa(limits.ComputePercent))
		}
		preload = strings.TrimSuffix(limiter.Library+":"+preload, ":")
	}
	p.edits.Env = append(p.edits.Env, "LD_PRELOAD="+preload)
	return nil
}
