package request

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Share is an annotation or variable that asks for a part of a device.
// Whoever serves one empties it, so one that still has a value would be ignored.
type Share struct {
	// Value is empty where the container asks for none.
	Value string
	// Annotation and Variable are the two places for it. The annotation wins.
	Annotation, Variable string
	ByVariable           bool
}

// Source is the place that has the value.
func (s Share) Source() string {
	if s.ByVariable {
		return s.Variable
	}
	return s.Annotation
}

func (c Container) share(annotation, variable string) Share {
	s := Share{Value: unquoted(c.Annotations[annotation]), Annotation: annotation, Variable: variable}
	if s.Value == "" {
		s.Value = c.variable(variable)
		s.ByVariable = s.Value != ""
	}
	return s
}

// Template returns the template that a container asks of a kind.
func (c Container) Template(kind string) Share {
	variable := "DAVIT_TEMPLATE"
	if d, _ := dialectOf(kind); d.templateVariable != "" && c.variable(d.templateVariable) != "" {
		variable = d.templateVariable
	}
	return c.share("davit.dev/template", variable)
}

const memoryAnnotation = "davit.dev/memory-limit"

// Memory returns the container's memory limit as it is written.
func (c Container) Memory() Share { return c.share(memoryAnnotation, "DAVIT_MEMORY_LIMIT") }

// Compute returns its compute limit as it is written.
func (c Container) Compute() Share { return c.share("davit.dev/compute-limit", "DAVIT_COMPUTE_LIMIT") }

// Unserved returns a share that the container asks of the kind's devices, and that only an edit of its config serves.
func (c Container) Unserved(kind string) (Share, bool) {
	return lists.Find([]Share{c.Template(kind), c.Compute()}, func(s Share) bool { return s.Value != "" })
}

// Limits are zero where a container asks for none.
type Limits struct {
	MemoryBytes    uint64
	ComputePercent uint64
}

// Limits reads Memory and Compute.
func (c Container) Limits() (l Limits, err error) {
	if memory := c.Memory(); memory.Value != "" {
		if l.MemoryBytes, err = text.ParseBytes(memory.Value); err != nil {
			return l, fmt.Errorf("%s: %w", memory.Source(), err)
		}
	}
	if compute := c.Compute(); compute.Value != "" {
		l.ComputePercent, err = strconv.ParseUint(strings.TrimSuffix(compute.Value, "%"), 10, 64)
		if err != nil || l.ComputePercent < 1 || l.ComputePercent > 100 {
			return l, fmt.Errorf("%s: %.40q is not a whole percentage from 1 to 100", compute.Source(), compute.Value)
		}
	}
	return l, nil
}
