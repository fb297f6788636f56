package hookcall

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
)

func TestParseReadsWhatArgsWrote(t *testing.T) {
	r := rules.Rules{Format: rules.Format, Kind: "vendor.com/gpu", NodeLinks: []string{"/dev/x"}}
	args, err := Args(r)
	if err != nil || !Is(args) {
		t.Fatalf("got %q, %v", args, err)
	}
	for _, want := range []Call{{Rules: r}, {Rules: r, Groups: []string{"a", "b"}, Merged: true}} {
		full := WithGroups(args, want.Groups)
		if want.Merged {
			full = append(full, MergedFlag)
		}
		if got, err := Parse(full); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", full, got, err)
		}
	}
}

func TestOtherArgumentsAreWrongUsage(t *testing.T) {
	for _, line := range []string{"davit-hook", "davit-hook apply", "davit-hook apply --rules {} extra", "davit-hook apply --other"} {
		if _, err := Parse(strings.Fields(line)); !errors.Is(err, ErrUsage) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
