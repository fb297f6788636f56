package request

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/text/quantity"
)

// These ask for a share of a device. Whoever serves one empties it, so one that still has a value would be ignored.
const (
	TemplateVariable = "DAVIT_TEMPLATE"
	MemoryVariable   = "DAVIT_MEMORY_LIMIT"
	ComputeVariable  = "DAVIT_COMPUTE_LIMIT"
)

func valueOf(env []string, variable string) string {
	value, _ := envlist.Lookup(env, variable)
	return strings.Trim(value, " \t\r\n\"'")
}

// TemplateOf returns the template that a container asks of a kind, and the variable that does so.
func TemplateOf(env []string, kind string) (template, variable string) {
	for _, d := range dialects() {
		if d.templateVariable != "" && strings.EqualFold(d.kind, kind) && valueOf(env, d.templateVariable) != "" {
			return valueOf(env, d.templateVariable), d.templateVariable
		}
	}
	return valueOf(env, TemplateVariable), TemplateVariable
}

// Unserved returns a variable that asks for a share of the kind's devices, or "".
func Unserved(env []string, kind string) string {
	if template, variable := TemplateOf(env, kind); template != "" {
		return variable
	}
	isSet := func(variable string) bool { return valueOf(env, variable) != "" }
	variable, _ := lists.Find([]string{MemoryVariable, ComputeVariable}, isSet)
	return variable
}

// Limits are zero where a container asks for none.
type Limits struct {
	MemoryBytes    uint64
	ComputePercent int
}

// ReadLimits returns a container's limits.
func ReadLimits(env []string) (l Limits, err error) {
	if value := valueOf(env, MemoryVariable); value != "" {
		if l.MemoryBytes, err = quantity.ParseBytes(value); err != nil {
			return l, fmt.Errorf("%s: %w", MemoryVariable, err)
		}
	}
	if value := valueOf(env, ComputeVariable); value != "" {
		l.ComputePercent, err = strconv.Atoi(strings.TrimSuffix(value, "%"))
		if err != nil || l.ComputePercent < 1 || l.ComputePercent > 100 {
			return l, fmt.Errorf("%s: %.40q is not a whole percentage from 1 to 100", ComputeVariable, value)
		}
	}
	return l, nil
}
