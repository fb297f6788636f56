package request

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/text/devicename"
)

// Setting is an annotation or variable that asks for a template or a limit.
// Whoever serves one empties it, so one that still has a value would be ignored.
type Setting struct {
	// Value is empty where the container asks for none.
	Value string
	// Annotation and Variable are the two places for it. The annotation wins.
	Annotation, Variable string
	ByVariable           bool
}

// Source is the place that has the value.
func (s Setting) Source() string {
	if s.ByVariable {
		return s.Variable
	}
	return s.Annotation
}

func (c Container) setting(annotation, variable string) Setting {
	s := Setting{Value: unquoted(c.Annotations[annotation]), Annotation: annotation, Variable: variable}
	if s.Value == "" {
		s.Value = c.variable(variable)
		s.ByVariable = s.Value != ""
	}
	return s
}

// Template returns the template that a container asks of a kind.
func (c Container) Template(kind devicename.Kind) Setting {
	variable := "DAVIT_TEMPLATE"
	if d := dialectOf(kind); c.variable(d.templateVariable) != "" {
		variable = d.templateVariable
	}
	return c.setting("davit.dev/template", variable)
}

const memoryAnnotation = "davit.dev/memory-limit"

// Memory returns the container's memory limit as it is written.
func (c Container) Memory() Setting { return c.setting(memoryAnnotation, "DAVIT_MEMORY_LIMIT") }

// Compute returns its compute limit as it is written.
func (c Container) Compute() Setting {
	return c.setting("davit.dev/compute-limit", "DAVIT_COMPUTE_LIMIT")
}

// ComputePercent reads Compute. It is 0 where the container asks for no limit.
func (c Container) ComputePercent() (uint64, error) {
	compute := c.Compute()
	if compute.Value == "" {
		return 0, nil
	}
	percent, err := strconv.ParseUint(strings.TrimSuffix(compute.Value, "%"), 10, 64)
	if err != nil || percent < 1 || percent > 100 {
		return 0, fmt.Errorf("%s: %.40q is not a whole percentage from 1 to 100", compute.Source(), compute.Value)
	}
	return percent, nil
}
