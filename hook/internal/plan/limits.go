package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text/devicename"
)

const (
	lacksLimits = `%s lacks the ability "limits"; remove the limit, or use a partition`
	preloadEnv  = "LD_PRELOAD"
)

// ErrUserNamespace is why no driver takes a limit for such a container.
var ErrUserNamespace = errors.New("only the host's root can set it, and this container is rootless or has a user " +
	"namespace; start it as root and without one, or use a partition")

// Unserved is the error for something that only an edit of the config could have given the container.
func Unserved(source string) error {
	return fmt.Errorf("%s would be ignored, because --device alone cannot serve it; "+
		"use the precreate hook or davit-runtime, or remove it", source)
}

// Limit is what holds for one kind's devices in a container, and who enforces it.
type Limit struct {
	// Source names what asks for it. It is empty where there is no limit.
	Source string
	// MemoryBytes is for each device. It is devices.NoLimit where there is none.
	MemoryBytes uint64
	// ForDriver is what the kind's driver has to be told, as the container starts.
	ForDriver []hookcall.Limit
	// ForLimiter are the variables that the container still needs, for the kind's preloaded library to enforce it.
	ForLimiter []string
}

var noLimit = Limit{MemoryBytes: devices.NoLimit}

// on returns the limit on the device with these nodes, since a driver may be told of only some devices.
func (l Limit) on(nodes []string) uint64 {
	if len(l.ForDriver) == 0 || len(nodes) == 0 {
		return l.MemoryBytes
	}
	bytes := devices.NoLimit
	for _, limit := range l.ForDriver {
		if len(lists.Without(nodes, limit.Nodes)) < len(nodes) {
			bytes = min(bytes, limit.Bytes)
		}
	}
	return bytes
}

// Limit returns the limit on one kind's devices. It reads Davit's config only for a container that asks for one.
func (s Start) Limit(r rules.Rules) (Limit, error) {
	kind := devicename.KindOf(r.Kind)
	asks := AsksForLimit(s.known(), kind)
	if !asks && r.MemoryLimit == nil {
		return limiterInForce(r.Limiter, s.known().Process.Env), nil
	}
	p := newPlanner(s.known(), s.Options)
	if asks {
		p.policy = p.loadPolicy()
	}
	for _, node := range s.Added.Nodes {
		p.has.paths[node.Path] = true
	}
	for _, mount := range s.Added.Mounts {
		p.has.paths[mount.ContainerPath] = true
	}
	if compute := p.asking.Compute(); compute.Value != "" && hasMemory(kind) {
		return noLimit, Unserved(compute.Source())
	}
	limit, err := p.limitOf(r)
	if err == nil && len(limit.ForLimiter) > 0 {
		err = Unserved(limit.Source)
	}
	return limit, err
}

// AsksForLimit reports whether a container has a variable or an annotation for one, be it valid or not.
func AsksForLimit(c *oci.Container, kind devicename.Kind) bool {
	asking := c.Asking()
	limit, err := asking.MemoryLimit(kind, nil, false)
	return err != nil || len(limit.Asked) > 0 || asking.Compute().Value != ""
}

func hasMemory(kind devicename.Kind) bool { return kind != devices.RDMAKind }

// limitOf decides the limit on one kind's devices, or why the container must not start.
func (p *planner) limitOf(r rules.Rules) (Limit, error) {
	kind := devicename.KindOf(r.Kind)
	if !hasMemory(kind) {
		return noLimit, nil
	}
	allowed := p.allowedMemory(r)
	memory, err := p.memoryLimit(kind, allowed)
	if err != nil {
		return noLimit, err
	}
	percent, err := p.asking.ComputePercent()
	if err != nil || memory.Source == "" && percent == 0 {
		return noLimit, err
	}
	limit := Limit{Source: cmp.Or(memory.Source, p.asking.Compute().Source()), MemoryBytes: memory.Bytes}
	switch {
	case r.Limiter != nil:
		limit.ForLimiter, err = p.limiterVariables(r, memory, percent)
	case percent > 0:
		limit.Source = p.asking.Compute().Source()
		err = fmt.Errorf(lacksLimits, r.Kind)
	case p.HasUserNamespace():
		err = ErrUserNamespace
	default:
		limit.ForDriver, err = p.driverLimits(kind, memory, allowed)
	}
	if err != nil {
		return noLimit, fmt.Errorf("%s cannot be enforced: %w", limit.Source, err)
	}
	return limit, nil
}

// allowedMemory returns the operator's limit, unless that is only for devices which the container lacks.
func (p *planner) allowedMemory(r rules.Rules) *rules.MemoryLimit {
	if limit := r.MemoryLimit; limit != nil && (len(limit.Nodes) == 0 || slices.ContainsFunc(limit.Nodes, p.hasPath)) {
		return limit
	}
	return nil
}

func (p *planner) hasPath(path string) bool { return p.has.paths[path] }

// memoryLimit fails for a limit that the host does not let the container ask for.
func (p *planner) memoryLimit(kind devicename.Kind, allowed *rules.MemoryLimit) (request.MemoryLimit, error) {
	limit, err := p.asking.MemoryLimit(kind, allowed, !p.ImageMayAnnotate())
	if err != nil {
		return limit, err
	}
	return limit, p.permitSettings(limit.Asked)
}

func (p *planner) permitSettings(asked []request.Setting) error {
	for _, setting := range asked {
		if err := p.permitSource(setting.Source(), setting.ByVariable); err != nil {
			return err
		}
	}
	return nil
}

// driverLimits returns one limit for all of the container's devices, or two where the operator's is for only some.
func (p *planner) driverLimits(kind devicename.Kind, memory request.MemoryLimit,
	allowed *rules.MemoryLimit) ([]hookcall.Limit, error) {
	everywhere := slices.Sorted(maps.Keys(p.has.paths))
	if allowed == nil || len(allowed.Nodes) == 0 {
		return []hookcall.Limit{{MemoryLimit: memory.MemoryLimit, Nodes: everywhere}}, nil
	}
	limits := []hookcall.Limit{{MemoryLimit: memory.MemoryLimit, Nodes: lists.Filter(allowed.Nodes, p.hasPath)}}
	// What the container asks for holds for its other devices too. No later limit raises an earlier one.
	asked, err := p.memoryLimit(kind, nil)
	if asked.Source != "" {
		limits = append(limits, hookcall.Limit{MemoryLimit: asked.MemoryLimit, Nodes: everywhere})
	}
	return limits, err
}

// addLimits sets the variables of each kind's limiter, and refuses a limit that nothing would enforce.
// A driver's limit is left to the kind's hook, because the container has no cgroup yet.
func (p *planner) addLimits() error {
	memory := p.asking.Memory()
	compute := p.asking.Compute()
	asked := lists.Filter([]request.Setting{memory, compute}, func(s request.Setting) bool { return s.Value != "" })
	drivers := lists.Filter(p.drivers(), func(driver *hookcall.Apply) bool { return hasMemory(driver.Kind()) })
	if err := p.permitSettings(asked); err != nil {
		return err
	}
	if err := p.checkLimitable(asked, len(drivers)); err != nil {
		return err
	}
	// A kind may have several hooks but has one variable, so the one with the lowest default comes last.
	defaultOf := func(driver *hookcall.Apply) uint64 {
		return cmp.Or(p.allowedMemory(driver.Rules), &rules.MemoryLimit{}).DefaultBytes
	}
	slices.SortStableFunc(drivers, func(a, b *hookcall.Apply) int { return cmp.Compare(defaultOf(b), defaultOf(a)) })
	var hasLimiter, hookReadsMemory bool
	for _, driver := range drivers {
		r := driver.Rules
		limit, err := p.limitOf(r)
		if err != nil {
			return err
		}
		if len(limit.ForLimiter) > 0 && !p.options.EditsConfig {
			return fmt.Errorf("%s cannot be enforced: %w", limit.Source, errCannotEdit)
		}
		p.plan.Env = append(p.plan.Env, limit.ForLimiter...)
		hasLimiter = hasLimiter || r.Limiter != nil
		// A hook sets a driver's limit from it. And only the annotation tells a hook that a limit may be above the default.
		hookReadsMemory = hookReadsMemory || r.Limiter == nil || r.MemoryLimit != nil && !memory.ByVariable
	}
	if len(asked) > 0 && hasLimiter {
		if !hookReadsMemory {
			p.markServed(memory)
		}
		p.markServed(compute)
	}
	return nil
}

// checkLimitable refuses limits that no hook would see.
func (p *planner) checkLimitable(asked []request.Setting, hooks int) error {
	// The engine may have given a device of a plain spec.
	marked := lists.Map(hookcall.MarkedIn(p.Process.Env), allocation.Device.QualifiedName)
	for _, device := range slices.Concat(p.plan.Devices, marked) {
		kind, _, _ := devicename.ParseQualified(device)
		if !hasMemory(kind) || p.hasDriver(kind) || !AsksForLimit(p.Container, kind) {
			continue
		}
		// An image that was committed from a container has that one's markers.
		if all, _ := p.specsOf(kind); !slices.Contains(p.plan.Devices, device) && !p.engineGave(kind, all) {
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
	// A container that takes a GPU only if the host has one keeps its limit for the hosts that do.
	hostLacksGPU := p.variable(specdir.GPUCountVariable) == "0" || p.usesAnyGPU && len(p.plan.Devices) == 0
	if len(asked) > 0 && hooks == 0 && !hostLacksGPU {
		return fmt.Errorf("%s cannot be enforced: the container has no device of Davit's; remove the limit, or ask for one",
			asked[0].Source())
	}
	return nil
}
