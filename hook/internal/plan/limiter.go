package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
)

// limiterVariables returns what makes a kind's preloaded library enforce the limits. Where the config can no longer
// be edited, it returns nothing for a container that loads the library with these limits or lower ones already.
func (p *planner) limiterVariables(r rules.Rules, memory request.MemoryLimit, percent uint64) ([]string, error) {
	limiter := r.Limiter
	switch device := p.variable(rules.UnlimitedEnv); {
	case device != "":
		return nil, fmt.Errorf(lacksLimits, device)
	case percent > 0 && limiter.ComputeEnv == "":
		return nil, fmt.Errorf("the config names no compute_limit_env for %s", r.Kind)
	case memory.Source != "" && limiter.MemoryEnv == "":
		return nil, fmt.Errorf("the config names no memory_limit_env for %s", r.Kind)
	case memory.Bytes < limiter.MemoryUnit:
		return nil, fmt.Errorf("the limiter of %s takes no less than %d bytes; write the limit with a unit, like 8GiB",
			r.Kind, limiter.MemoryUnit)
	}
	// The loader splits its list at both.
	preloaded := strings.FieldsFunc(p.variable(preloadEnv), func(r rune) bool { return r == ':' || r == ' ' })
	var variables []string
	if memory.Source != "" {
		units := memory.Bytes / max(limiter.MemoryUnit, 1)
		set, _ := strconv.ParseUint(p.variable(limiter.MemoryEnv), 10, 64)
		if !p.options.EditsConfig && percent == 0 && set > 0 && set <= units && slices.Contains(preloaded, limiter.Library) {
			return nil, nil
		}
		// The limiter's own variable may lower the default as any other may, unless no variable may change anything.
		mayBeLower := p.asking.Memory().ByVariable || len(memory.Asked) == 0 && p.policy.VariablesAllowed()
		pair, err := p.limiterVariable(limiter.MemoryEnv, units, mayBeLower)
		if err != nil {
			return nil, err
		}
		variables = append(variables, pair)
	}
	if percent > 0 {
		pair, err := p.limiterVariable(limiter.ComputeEnv, percent, p.asking.Compute().ByVariable)
		if err != nil {
			return nil, err
		}
		variables = append(variables, pair)
	}
	others := slices.DeleteFunc(preloaded, func(library string) bool { return library == limiter.Library })
	return append(variables, preloadEnv+"="+strings.Join(slices.Insert(others, 0, limiter.Library), ":")), nil
}

// limiterVariable sets a variable to a limit. mayBeLower keeps a lower value that the container has already.
func (p *planner) limiterVariable(name string, limit uint64, mayBeLower bool) (string, error) {
	if set := p.variable(name); set != "" && mayBeLower {
		earlier, err := strconv.ParseUint(strings.TrimSpace(set), 10, 64)
		if err != nil {
			return "", fmt.Errorf("%s is %.40q already, which is no number to compare it with; remove one of them", name, set)
		}
		limit = min(limit, cmp.Or(earlier, limit))
	}
	return name + "=" + strconv.FormatUint(limit, 10), nil
}

// limiterInForce returns the limit that an earlier mode has handed to a kind's limiter, which may be nil.
func limiterInForce(limiter *rules.Limiter, env []string) Limit {
	if limiter == nil {
		return noLimit
	}
	value, _ := envlist.Lookup(env, limiter.MemoryEnv)
	if bytes, isLimit := limiter.MemoryBytes(value); isLimit {
		return Limit{MemoryBytes: bytes}
	}
	return noLimit
}
