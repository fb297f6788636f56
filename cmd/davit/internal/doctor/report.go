package doctor

import (
	"slices"

	"github.com/davit-project/davit/internal/lists"
)

const reportVersion = 1

// Report is what `davit doctor --json` prints. The worst findings come last, next to the prompt.
type Report struct {
	Version  int       `json:"version"`
	Findings []Finding `json:"findings"`
}

// Level says how much a finding matters.
type Level string

// The levels. A Warning affects only some containers, or will later.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Broken  Level = "broken"
)

func (l Level) rank() int { return slices.Index([]Level{OK, Warning, Broken}, l) }

// Finding is the outcome of one check.
type Finding struct {
	Level Level `json:"level"`
	// ID names the check, and stays the same between releases.
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Message string `json:"message"`
	// Fixes are alternatives, the narrowest first.
	Fixes []Fix `json:"fixes,omitempty"`
}

// Count returns how many findings have a level.
func (r Report) Count(level Level) int {
	return len(lists.Filter(r.Findings, func(f Finding) bool { return f.Level == level }))
}
