package ociconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
)

// addLimits hands the container's limits to the limiter of each of its kinds, or refuses them.
func (p *planner) addLimits() error {
	limits, err := p.asking.Limits()
	if err != nil || limits == (request.Limits{}) {
		return err
	}
	shares := []request.Share{p.asking.Memory(), p.asking.Compute()}
	asked := lists.Filter(shares, func(s request.Share) bool { return s.Value != "" })
	for _, share := range asked {
		if err := p.permitSource(share.Source(), share.ByVariable); err != nil {
			return err
		}
	}
	if err := p.passOn(limits); err != nil {
		return fmt.Errorf("%s cannot be enforced: %w", asked[0].Source(), err)
	}
	for _, share := range shares {
		p.edits.markServed(share)
	}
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
		err := cmp.Or(p.setLimit(limiter.MemoryEnv, limits.MemoryBytes/max(limiter.MemoryUnit, 1), p.asking.Memory()),
			p.setLimit(limiter.ComputeEnv, limits.ComputePercent, p.asking.Compute()))
		if err != nil {
			return err
		}
		preload = strings.TrimSuffix(limiter.Library+":"+preload, ":")
	}
	p.edits.Env = append(p.edits.Env, "LD_PRELOAD="+preload)
	return nil
}

// setLimit sets one of a limiter's variables. A limit that the image may have asked for never raises one that is set.
func (p *planner) setLimit(variable string, limit uint64, share request.Share) error {
	if limit == 0 {
		return nil
	}
	if set, _ := envlist.Lookup(slices.Concat(p.Process.Env, p.edits.Env), variable); set != "" && share.ByVariable {
		earlier, err := strconv.ParseUint(strings.TrimSpace(set), 10, 64)
		if err != nil {
			return fmt.Errorf("%s is %.40q already, which is no number to compare it with; remove one of them", variable, set)
		}
		limit = min(limit, cmp.Or(earlier, limit))
	}
	p.edits.Env = append(p.edits.Env, variable+"="+strconv.FormatUint(limit, 10))
	return nil
}
