package hookcall

import (
	"encoding/json"
	"slices"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Apply is one run of `davit-hook start`, which records a container's devices and gives it one kind's driver.
type Apply struct {
	Rules  rules.Rules
	Offers []Offer
	// Inside is set for `davit-hook apply`, which does the same as a createContainer hook. Stored specs call that,
	// and so does a runtime without root's rights. In the container's namespaces it may not be able to read the config.
	Inside bool
	// Merged says that list variables were merged when the config was edited.
	Merged bool
	// AllManifests adds the host's further manifests to those that the rules name.
	AllManifests bool
	// encodedRules are Rules as the spec had them, with any field that this release does not know.
	// Their Needs are arguments of their own, because there may be one for each device.
	encodedRules string
}

// Args returns the arguments that a spec gives the hook for some rules, its name first.
func Args(r rules.Rules, offers ...Offer) ([]string, error) {
	call := Apply{Rules: r, Offers: offers}
	r.Needs = nil
	var err error
	call.encodedRules, err = r.Encode()
	return call.Args(), err
}

// Args returns the arguments of a call that was decoded, and may have been changed since in all but its Rules.
// It leaves out the needs of devices that it does not offer.
func (a Apply) Args() []string {
	args := []string{Program, "start", "--rules", a.encodedRules}
	if a.Inside {
		args[1] = "apply"
	}
	if a.AllManifests {
		args = append(args, "--all-manifests")
	}
	if a.Merged {
		args = append(args, "--merged")
	}
	isOffered := lists.Set(slices.Concat(lists.Map(a.Offers, func(o Offer) []string { return o.Nodes })...))
	for _, need := range a.Rules.Needs {
		if need.Node == "" || isOffered[need.Node] {
			encoded, _ := json.Marshal(need) // plain data always encodes
			args = append(args, "--need="+string(encoded))
		}
	}
	return append(args, lists.Map(a.Offers, Offer.String)...)
}

// Kind is that of the rules.
func (a Apply) Kind() devicename.Kind { return devicename.KindOf(a.Rules.Kind) }

func decodeApply(args []string, inside bool) (a *Apply, err error) {
	a = &Apply{Inside: inside}
	flags := newFlags()
	flags.StringVar(&a.encodedRules, "rules", "", "")
	flags.BoolVar(&a.Merged, "merged", false, "")
	flags.BoolVar(&a.AllManifests, "all-manifests", false, "")
	var needs []rules.Need
	flags.Func("need", "", func(encoded string) error {
		needs = append(needs, rules.Need{})
		return json.Unmarshal([]byte(encoded), &needs[len(needs)-1])
	})
	flags.String("groups", "", "") // stored containers have it
	if flags.Parse(args) != nil || a.encodedRules == "" {
		return a, errArguments
	}
	if a.Offers, err = decodeOffers(flags.Args()); err != nil {
		return a, err
	}
	a.Rules, err = rules.Decode(a.encodedRules)
	a.Rules.Needs = needs
	return a, err
}
