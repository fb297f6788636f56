package doctor

import (
	"fmt"
	"io"
	"slices"

	"github.com/davit-project/davit/internal/text"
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
func (r Report) Count(level Level) (n int) {
	for _, finding := range r.Findings {
		if finding.Level == level {
			n++
		}
	}
	return n
}

// Print writes the report for a terminal.
func (r Report) Print(out io.Writer) {
	for _, finding := range r.Findings {
		fmt.Fprintf(out, "%-8s %s\n", finding.Level, text.Line(finding.Subject+": "+finding.Message))
		label := "fix:"
		for _, fix := range finding.Fixes {
			line := fix.Command
			if fix.Note != "" {
				line += "  # " + text.Line(fix.Note)
			}
			fmt.Fprintf(out, "%13s %s\n", label, line)
			label = "or:"
		}
	}
	fmt.Fprintf(out, "\nbroken: %d, warnings: %d\n", r.Count(Broken), r.Count(Warning))
}
