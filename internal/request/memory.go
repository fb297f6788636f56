package request

import (
	"fmt"
	"strconv"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// MemoryLimit is what holds for one kind's devices in a container.
type MemoryLimit struct {
	devices.MemoryLimit
	// Source names the variable, annotation or setting that decided it. It is empty where there is no limit.
	Source string
	// Asked are the container's own settings that count.
	Asked []Setting
}

const (
	defaultSource = "the memory limit in Davit's config"
	mebibyteShift = 20
)

// MemoryLimit weighs what the container asks for against what the operator allows, which may be nil.
// trustsAnnotations says that the image cannot have set one.
func (c Container) MemoryLimit(kind devicename.Kind, allowed *rules.MemoryLimit,
	trustsAnnotations bool) (MemoryLimit, error) {
	limit := MemoryLimit{MemoryLimit: devices.MemoryLimit{Bytes: devices.NoLimit}}
	own := c.Memory()
	isOperators := own.Value != "" && !own.ByVariable && trustsAnnotations
	d := dialectOf(kind)
	vendors := c.vendorSetting(d.limitVariable)
	if isOperators {
		vendors = Setting{}
	}
	for _, asked := range []struct {
		Setting
		parse func(string) (uint64, error)
	}{{own, text.ParseBytes}, {vendors, parseMebibytes}} {
		if asked.Value == "" {
			continue
		}
		bytes, err := asked.parse(asked.Value)
		if err == nil {
			err = checkAllowed(asked.Setting, bytes, allowed, isOperators)
		}
		if err != nil {
			return limit, fmt.Errorf("%s: %w", asked.Source(), err)
		}
		limit.Asked = append(limit.Asked, asked.Setting)
		if bytes < limit.Bytes {
			limit.Bytes = bytes
			limit.Source = asked.Source()
		}
	}
	if limit.Source == "" && allowed != nil {
		limit.Bytes = allowed.DefaultBytes
		limit.Source = defaultSource
	}
	err := limit.guarantee(c.vendorSetting(d.guaranteeVariable))
	return limit, err
}

// vendorSetting reads a variable that no annotation stands for.
func (c Container) vendorSetting(variable string) Setting {
	return Setting{Value: c.variable(variable), Variable: variable, ByVariable: true}
}

func parseMebibytes(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64-mebibyteShift)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number of MiB; write it like 8192", text)
	}
	return n << mebibyteShift, nil
}

// checkAllowed lets the operator go up to the ceiling, and what an image may have set only up to the default.
func checkAllowed(asked Setting, bytes uint64, allowed *rules.MemoryLimit, isOperators bool) error {
	switch {
	case allowed == nil || bytes <= allowed.DefaultBytes:
		return nil
	case allowed.MaxBytes != 0 && bytes > allowed.MaxBytes:
		return fmt.Errorf("%s is over this host's ceiling of %s; ask for less, or raise max_memory_limit in Davit's config",
			text.SpellBytes(bytes), text.SpellBytes(allowed.MaxBytes))
	case isOperators:
		return nil
	}
	fix := "use the annotation " + memoryAnnotation
	if !asked.ByVariable {
		fix = "use podman 4.5 or later, which lets no image set an annotation"
	}
	return fmt.Errorf("%s is over this host's default of %s, and an image may have set it; ask for less, or %s",
		text.SpellBytes(bytes), text.SpellBytes(allowed.DefaultBytes), fix)
}

func (l *MemoryLimit) guarantee(asked Setting) error {
	if asked.Value == "" {
		return nil
	}
	bytes, err := parseMebibytes(asked.Value)
	if err != nil {
		return fmt.Errorf("%s: %w", asked.Source(), err)
	}
	if bytes > l.Bytes {
		return fmt.Errorf("%s: %s is over %s, which is %s; ask for less",
			asked.Source(), text.SpellBytes(bytes), l.Source, text.SpellBytes(l.Bytes))
	}
	l.GuaranteedBytes = &bytes
	l.Asked = append(l.Asked, asked)
	if l.Source == "" {
		l.Source = asked.Source()
	}
	return nil
}
