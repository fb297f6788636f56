package config

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a positive span of time, written like "20s".
type Duration struct{ time.Duration }

// UnmarshalText reads "20s", "20 S" or "1m30s".
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a positive duration with a unit; write it like \"20s\"", text)
	}
	d.Duration = parsed
	return nil
}
