package ociconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// This file serves the limits that a preloaded library enforces. Those of a driver are left to the kind's hook.

const (
	lacksLimits = `%s lacks the ability "limits"; remove the limit, or use a partition`
	preloadEnv  = "LD_PRELOAD"
)

// addLimits hands the container's limits to the limiter of each of its kinds, or refuses them.
func (p *planner) addLimits() error {
	limits, err := p.asking.Limits()
	if err != nil {
		return err
	}
	memory, compute := p.asking.Memory(), p.asking.Compute()
	asked := lists.Filter([]request.Share{memory, compute}, func(s request.Share) bool { return s.Value != "" })
	calls := lists.Filter(p.calls, func(call hookcall.Call) bool { return hasMemory(call.Rules.Kind) })
	if err := cmp.Or(p.permitShares(asked), p.checkLimitable(asked, len(calls))); err != nil {
		return err
	}
	// A kind may have several hooks but has one variable, so the one with the lowest default comes last.
	slices.SortStableFunc(calls, func(a, b hookcall.Call) int { return cmp.Compare(p.defaultOf(b), p.defaultOf(a)) })
	for _, call := range calls {
		if err := p.addLimitsOf(call.Rules, limits.ComputePercent); err != nil {
			return err
		}
	}
	if len(asked) == 0 || !slices.ContainsFunc(calls, func(call hookcall.Call) bool { return call.Rules.Limiter != nil }) {
		return nil
	}
	// A hook sets a driver's limit from it. And only the annotation tells a hook that a limit may be above the default.
	hookNeedsMemory := func(call hookcall.Call) bool {
		return call.Rules.Limiter == nil || call.Rules.MemoryLimit != nil && !memory.ByVariable
	}
	if !slices.ContainsFunc(calls, hookNeedsMemory) {
		p.edits.markServed(memory)
	}
	p.edits.markServed(compute)
	return nil
}

func (p *planner) defaultOf(call hookcall.Call) uint64 {
	return cmp.Or(p.allowedMemory(call.Rules), &rules.MemoryLimit{}).DefaultBytes
}

// checkLimitable refuses limits that no hook would see.
func (p *planner) checkLimitable(asked []request.Share, hooks int) error {
	for _, device := range p.edits.Devices {
		kind, _, _ := strings.Cut(device, "=")
		if !hasMemory(kind) || p.hasHookFor(kind) {
			continue
		}
		memory, err := p.memoryLimit(kind, nil)
		if err != nil {
			return err
		}
		if all := slices.Concat(asked, memory.Asked); len(all) > 0 {
			return fmt.Errorf("%s cannot be enforced: "+lacksLimits, all[0].Source(), device)
		}
	}
	if len(asked) > 0 && hooks == 0 && !p.gotNoOptionalGPU() {
		return fmt.Errorf("%s cannot be enforced: the container has no device of Davit's; remove the limit, or ask for one",
			asked[0].Source())
	}
	return nil
}

// gotNoOptionalGPU reports whether the container takes a GPU only if the host has one, which this one does not.
func (p *planner) gotNoOptionalGPU() bool {
	return p.variable(specdir.GPUCountVariable) == "0" || p.anyGPUSpecs != nil && len(p.edits.Devices) == 0
}

// variable returns a value as the container will have it.
func (p *planner) variable(name string) string {
	value, isEdited := envlist.Lookup(p.edits.Env, name)
	if !isEdited {
		value, _ = envlist.Lookup(p.Process.Env, name)
	}
	return value
}

func (p *planner) addLimitsOf(r rules.Rules, computePercent uint64) error {
	memory, err := p.memoryLimit(r.Kind, p.allowedMemory(r))
	if err != nil || computePercent == 0 && memory.Source == "" {
		return err
	}
	source := cmp.Or(memory.Source, p.asking.Compute().Source())
	switch {
	case r.Limiter != nil:
		err = p.passOn(r, memory, computePercent)
	case computePercent > 0:
		source = p.asking.Compute().Source()
		err = fmt.Errorf(lacksLimits, r.Kind)
	case p.HasUserNamespace():
		// The hook inside it may not be able to read the config, and would then never learn of the limit.
		err = ErrUserNamespace
	}
	if err != nil {
		return fmt.Errorf("%s cannot be enforced: %w", source, err)
	}
	return nil
}

// passOn sets the variables that a kind's limiter reads, and preloads it.
func (p *planner) passOn(r rules.Rules, memory request.MemoryLimit, computePercent uint64) error {
	limiter := r.Limiter
	units, err := p.limiterUnits(r, memory)
	switch {
	case err != nil:
		return err
	case computePercent > 0 && limiter.ComputeEnv == "":
		return fmt.Errorf("the config names no compute_limit_env for %s", r.Kind)
	case !p.options.EditsConfig && computePercent == 0 && p.isPassedOn(limiter, units):
		return nil
	case !p.options.EditsConfig:
		return errCannotEdit
	}
	// The limiter's own variable may lower the default as any other may, unless no variable may change anything.
	keepsLower := p.asking.Memory().ByVariable || len(memory.Asked) == 0 && p.policy.VariablesAllowed()
	err = cmp.Or(p.setLimit(limiter.MemoryEnv, units, keepsLower),
		p.setLimit(limiter.ComputeEnv, computePercent, p.asking.Compute().ByVariable))
	others := lists.Filter(p.preloaded(), func(library string) bool { return library != limiter.Library })
	p.edits.Env = append(p.edits.Env, preloadEnv+"="+strings.Join(append([]string{limiter.Library}, others...), ":"))
	return err
}

// limiterUnits returns the memory limit as a kind's limiter counts it, or 0 if there is none.
func (p *planner) limiterUnits(r rules.Rules, memory request.MemoryLimit) (uint64, error) {
	switch device := p.variable(rules.UnlimitedEnv); {
	case device != "":
		return 0, fmt.Errorf(lacksLimits, device)
	case memory.Source == "":
		return 0, nil
	case r.Limiter.MemoryEnv == "":
		return 0, fmt.Errorf("the config names no memory_limit_env for %s", r.Kind)
	case memory.Bytes < r.Limiter.MemoryUnit:
		return 0, fmt.Errorf("the limiter of %s takes no less than %d bytes; write the limit with a unit, like 8GiB",
			r.Kind, r.Limiter.MemoryUnit)
	}
	return memory.Bytes / max(r.Limiter.MemoryUnit, 1), nil
}

// preloaded splits the list as the loader does.
func (p *planner) preloaded() []string {
	return strings.FieldsFunc(p.variable(preloadEnv), func(r rune) bool { return r == ':' || r == ' ' })
}

// isPassedOn reports whether the container will load the limiter, and with no more memory than this.
func (p *planner) isPassedOn(limiter *rules.Limiter, units uint64) bool {
	set, _ := strconv.ParseUint(p.variable(limiter.MemoryEnv), 10, 64)
	return set > 0 && set <= units && slices.Contains(p.preloaded(), limiter.Library)
}

// setLimit sets one of a limiter's variables. keepsLower leaves a lower value that it has already.
func (p *planner) setLimit(variable string, limit uint64, keepsLower bool) error {
	if limit == 0 {
		return nil
	}
	if set := p.variable(variable); set != "" && keepsLower {
		earlier, err := strconv.ParseUint(strings.TrimSpace(set), 10, 64)
		if err != nil {
			return fmt.Errorf("%s is %.40q already, which is no number to compare it with; remove one of them", variable, set)
		}
		limit = min(limit, cmp.Or(earlier, limit))
	}
	p.edits.Env = append(p.edits.Env, variable+"="+strconv.FormatUint(limit, 10))
	return nil
}
