package request

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/text"
)

// Requirement is what an image says that it needs, such as "cuda>=12.4 brand=tesla,driver>=470".
// Spaces separate alternatives, and commas the terms that must all hold.
type Requirement struct {
	Variable, Expression string
	// skipVariable switches the check off.
	skipVariable string
}

func requirements(env []string, prefix, skipVariable string) []Requirement {
	values := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		// Jetson's images use the prefix for something else: see readManifests.
		if strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, prefix+"JETPACK") {
			values[name] = value
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(values)), func(name string) Requirement {
		return Requirement{name, values[name], skipVariable}
	})
}

// Check fails unless the facts meet the requirement. A fact that the driver did not report cannot fail it.
func (r Requirement) Check(facts map[string]string) error {
	alternatives := strings.Fields(r.Expression)
	for _, alternative := range alternatives {
		met := true
		for term := range strings.FieldsFuncSeq(alternative, func(c rune) bool { return c == ',' }) {
			isMet, err := meets(term, facts)
			if err != nil {
				return fmt.Errorf("%s: %w; correct it, or set %s=1", r.Variable, err, r.skipVariable)
			}
			met = met && isMet
		}
		if met {
			return nil
		}
	}
	if len(alternatives) == 0 {
		return nil
	}
	return fmt.Errorf("the image needs %.80s (%s), but this host has %s; "+
		"upgrade the driver, use an older image, or set %s=1",
		alternatives[0], r.Variable, strings.Join(envlist.Pairs(facts), ", "), r.skipVariable)
}

func meets(term string, facts map[string]string) (bool, error) {
	at := strings.IndexAny(term, "<>=!")
	want := strings.TrimLeft(term[max(at, 0):], "<>=!")
	if at <= 0 || want == "" {
		return false, fmt.Errorf("%.80q is not a comparison like cuda>=12.4", term)
	}
	operator := term[at : len(term)-len(want)]
	have, known := facts[strings.ToLower(term[:at])]
	order := text.CompareVersions(have, want)
	outcome, valid := map[string]bool{
		"=": order == 0, "==": order == 0, "!=": order != 0,
		"<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0,
	}[operator]
	if !valid {
		return false, fmt.Errorf("%.80q has an unknown operator", term)
	}
	return outcome || !known, nil
}
