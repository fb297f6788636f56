package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Host is what Choose needs to know of the config and the specs. None of its functions changes anything.
type Host struct {
	// Variables maps each request_env to its kind.
	Variables map[string]devicename.Kind
	// Strict says that no variable is served.
	Strict bool
	// IgnoresVariables, beside Strict, passes over the vendors' variables where Strict alone would refuse them.
	IgnoresVariables bool
	// InScheduledPod says that a scheduler chooses the container's devices.
	InScheduledPod bool
	Toolkit
	// NamesOf returns those that a kind's specs have.
	NamesOf func(devicename.Kind) []string
	// KindOf finds the kind of the device with a UUID.
	KindOf func(uuid string) (devicename.Kind, error)
	// AnyGPU returns the qualified names that a name of davit.dev/gpu stands for.
	AnyGPU func(name string) ([]string, error)
	// LookUp compares a request with the specs, for a container that also gets what the earlier requests name.
	LookUp func(q Request, earlier []Request) Supply
	// Permit fails for a request that the config refuses.
	Permit func(Request) error
}

// Toolkit is what only the settings of NVIDIA's toolkit change.
type Toolkit struct {
	SkipsRequirements, IgnoresChannels bool
	// AnnotationPrefixes, if there are any, take the place of CDI's.
	AnnotationPrefixes []string
	// SwarmVariables take the place of NVIDIA's variable in a container that has one of them.
	SwarmVariables []string
	// DefaultKind, if set, is that of an unqualified name in NVIDIA's variable.
	DefaultKind string
}

// Supply is how a request stands with the specs and with what the container has.
type Supply struct {
	// LacksKind says that no spec has the kind.
	LacksKind bool
	// ByEngine says that the engine has given the container a device of the kind, as for --device.
	ByEngine bool
	// Adds says that the container lacks something that the request names.
	Adds bool
	// Err is why the request cannot be served.
	Err error
}

// Choose returns the requests that count and that add something to the container, or why it must not start.
// The section "Requests" of docs/requests.md states the same rules for users.
func Choose(c Container, h Host) (chosen []Request, err error) {
	stated, err := read(c, h)
	if err != nil {
		return nil, err
	}
	for i, q := range stated {
		higher := stated[:i]
		if q.Origin == KindVariable {
			overridden, err := isOverridden(q, higher, c, h)
			if err != nil {
				return nil, err
			} else if overridden {
				continue
			}
		}
		switch supply := h.LookUp(q, chosen); {
		case q.Origin == KindVariable && supply.ByEngine:
			// The operator passed --device, so ignore the image's own variable for that kind.
		case q.IsDefault && supply.LacksKind:
			// An image that asks for all of a vendor's GPUs also runs on a host that has none.
		case q.lostItsValue && !supply.ByEngine:
			// No --device has overwritten the variable, so the operator set it to void.
		case supply.Err != nil:
			return nil, fmt.Errorf("%s: %w", q.Source, supply.Err)
		case !supply.Adds:
			// The engine or an earlier mode has served it.
		case q.lostItsValue:
			return nil, fmt.Errorf("%s is lost beside a --device of %s; name all its devices with one of the two",
				q.Source, q.Kind)
		case q.Origin == DavitVariable && (supply.ByEngine || has(higher, Operator, q.Kind)):
			return nil, fmt.Errorf(`%s would add to the devices of %s that were chosen for the container; `+
				`set it to "", and name them all in one way`, q.Source, q.Kind)
		default:
			if err := h.Permit(q); err != nil {
				return nil, err
			}
			chosen = append(chosen, q)
		}
	}
	return chosen, nil
}

// isOverridden reports whether a vendor's variable or a request_env gives way to what ranks above it.
func isOverridden(q Request, higher []Request, c Container, h Host) (bool, error) {
	operatorChose := len(c.Granted) > 0 || len(higher) > 0 && higher[0].Origin == Operator
	rival, hasRival := lists.Find(higher, func(other Request) bool { return other.Kind == q.Kind })
	switch {
	case h.IgnoresVariables || isKeyword(c.variable(Variable), "none", "void"):
		return true, nil
	case slices.Contains(c.Granted, q.Kind) || has(higher, Operator, q.Kind) || has(higher, KindVariable, q.Kind):
		return true, nil
	case q.IsDefault && (h.Strict || h.InScheduledPod || c.namesAllItsDevices(higher)):
		return true, nil
	case q.err != nil || q.isVoid:
		return true, q.err
	case hasRival && !slices.EqualFunc(rival.Names, q.Names, strings.EqualFold):
		return true, fmt.Errorf(`%s and %s name different devices of %s, and the image may have set either; `+
			`set one of them to ""`, rival.Source, q.Source, q.Kind)
	default:
		// The operator did not ask for the image's default, so a host that would refuse it starts the container without.
		return hasRival || q.IsDefault && operatorChose && h.Permit(q) != nil, nil
	}
}

// namesAllItsDevices reports whether the container asks in a way that covers every kind:
// by an annotation, by Variable, or by a --device of davit.dev/gpu.
func (c Container) namesAllItsDevices(stated []Request) bool {
	isAnnotation := func(q Request) bool { return q.isAnnotation }
	return slices.ContainsFunc(stated, isAnnotation) || c.variable(Variable) != "" ||
		c.variable(specdir.GPUCountVariable) != ""
}

func has(requests []Request, origin Origin, kind devicename.Kind) bool {
	return slices.ContainsFunc(requests, func(q Request) bool { return q.Origin == origin && q.Kind == kind })
}
