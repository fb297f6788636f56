package hookcall

import (
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Apply is one run of `davit-hook apply`, which gives a container one kind's driver.
type Apply struct {
	Rules rules.Rules
	// Groups limits the files to these purposes. Nil means all.
	Groups []string
	// Merged says that list variables were merged when the config was edited.
	Merged bool
	// AllManifests adds the host's further manifests to those that the rules name.
	AllManifests bool
	// encodedRules are Rules as the spec had them, with any field that this release does not know.
	encodedRules string
}

// Args returns the arguments that a spec gives the hook for some rules, its name first.
func Args(r rules.Rules) ([]string, error) {
	encoded, err := r.Encode()
	return Apply{encodedRules: encoded}.Args(), err
}

// Args returns the arguments of a call that was decoded, and may have been changed since in all but its Rules.
func (a Apply) Args() []string {
	args := []string{Program, "apply", "--rules", a.encodedRules}
	if a.Groups != nil {
		args = append(args, "--groups", strings.Join(a.Groups, ","))
	}
	if a.AllManifests {
		args = append(args, "--all-manifests")
	}
	if a.Merged {
		args = append(args, "--merged")
	}
	return args
}

// Kind is that of the rules.
func (a Apply) Kind() devicename.Kind { return devicename.KindOf(a.Rules.Kind) }

func decodeApply(args []string) (a *Apply, err error) {
	a = &Apply{}
	flags := flag.NewFlagSet("apply", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&a.encodedRules, "rules", "", "")
	flags.BoolVar(&a.Merged, "merged", false, "")
	flags.BoolVar(&a.AllManifests, "all-manifests", false, "")
	flags.Func("groups", "", func(list string) error {
		a.Groups = strings.Split(list, ",")
		return nil
	})
	if flags.Parse(args) != nil || flags.NArg() > 0 || a.encodedRules == "" {
		return a, fmt.Errorf("%w: apply takes the arguments that `davit generate` writes into a spec", ErrUsage)
	}
	a.Rules, err = rules.Decode(a.encodedRules)
	return a, err
}
