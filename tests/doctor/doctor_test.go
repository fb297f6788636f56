// Package doctor provokes each finding of `davit doctor`, and runs the fixes that it can.
package doctor

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	ownSpec = "/run/cdi/davit-vendor.com-gpu.json"
	vendor0 = "--device=vendor.com/gpu=0"
)

func declared() sim.Scenario { return sim.Scenario{Declared: &sim.Declared{Numbers: []int{0, 1}}} }

// patient is a rig on which doctor and its fixes run.
type patient struct {
	*rig.Rig
	t *testing.T
}

func admit(t *testing.T, r *rig.Rig) patient {
	r.PrependPath(filepath.Dir(rig.Bin(t, "davit")))
	r.PrependPath("/run/bin")
	p := patient{r.Generate(), t}
	p.program("sudo", `exec "$@"`)
	return p
}

func newPatient(t *testing.T, scenario sim.Scenario) patient {
	return admit(t, rig.WithPodman(t, daemons.NewPodman(t), scenario))
}

func (p patient) program(name, script string) {
	p.WriteFile("/run/bin/"+name, "#!/bin/sh\n"+script+"\n")
	p.Must("chmod", "755", "/run/bin/"+name)
}

func (p patient) examine(flags ...string) doctorReport {
	p.t.Helper()
	result := p.Davit(append([]string{"doctor", "--json"}, flags...)...)
	var report doctorReport
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		p.t.Fatalf("%v: %+v", err, result)
	}
	result.Want(p.t, min(report.Count(levelBroken), 1))
	for _, finding := range report.Findings {
		if finding.Level != levelOK && len(finding.Fixes) == 0 {
			p.t.Errorf("no fix: %+v", finding)
		}
	}
	return report
}

// finds wants a finding whose subject, message or fixes have the word.
func (p patient) finds(level level, id, word string, flags ...string) finding {
	p.t.Helper()
	report := p.examine(flags...)
	for _, f := range report.Findings {
		if f.Level == level && f.ID == id && (strings.Contains(f.Subject+": "+f.Message, word) ||
			slices.ContainsFunc(f.Fixes, func(fix fix) bool { return strings.Contains(fix.Command+fix.Note, word) })) {
			return f
		}
	}
	p.t.Fatalf("want %s %s with %q in %+v", level, id, word, report.Findings)
	return finding{}
}

func (p patient) lacks(id string, flags ...string) {
	p.t.Helper()
	for _, f := range p.examine(flags...).Findings {
		if f.Level == levelBroken || f.Level == levelWarning && f.ID == id {
			p.t.Fatalf("unwanted: %+v", f)
		}
	}
}

// cures runs a finding's first fix as it is printed, which must leave nothing broken.
func (p patient) cures(level level, id, word string, flags ...string) {
	p.t.Helper()
	p.Must("sh", "-c", p.finds(level, id, word, flags...).Fixes[0].Command)
	p.lacks(id, flags...)
}

func TestAHealthyHostIsLeftAlone(t *testing.T) {
	t.Parallel()
	p := newPatient(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, Declared: declared().Declared})
	for _, flags := range [][]string{nil, {"--plain"}, {"--format=yaml", "--bind-nodes"}} {
		p.Generate(flags...)
		before := p.Written()
		p.Davit("doctor", "--engine=podman").Want(t, 0, "550.163.01", "it takes CDI devices", "broken: 0, warnings: 0")
		if after := p.Written(); !slices.Equal(before, after) {
			t.Errorf("doctor wrote files: %v, then %v", before, after)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.Davit("doctor", "--engine=dokcer").Want(t, 2, "docker")
	p.Davit("doctor", "--engine-config=/etc/passwd").Want(t, 2, "--engine")
	p.Davit("doctor", "--engine=docker", "--engine-config=/missing").Want(t, 1, "/missing")
	p.Davit("doctor", "--user=nobody-here").Want(t, 1, "nobody-here")
}
