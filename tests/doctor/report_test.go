package doctor

import "github.com/davit-project/davit/internal/lists"

// doctorReport is `davit doctor --json` as a script reads it.
type doctorReport struct {
	Version  int
	Findings []finding
}

type level string

const (
	levelOK      level = "ok"
	levelWarning level = "warning"
	levelBroken  level = "broken"
)

type finding struct {
	Level                level
	ID, Subject, Message string
	Fixes                []fix
}

type fix struct{ Command, Note string }

func (r doctorReport) Count(of level) int {
	return len(lists.Filter(r.Findings, func(f finding) bool { return f.Level == of }))
}
