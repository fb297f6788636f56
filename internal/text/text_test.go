package text

import (
	"slices"
	"strings"
	"testing"
)

func TestLineSpellsOutWhatSteersATerminal(t *testing.T) {
	if got, want := Line("é \"a\"\n\x1b[2J\t\u202e\u009b"), `é "a"\n\x1b[2J\t\u202e\u009b`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNaturalOrder(t *testing.T) {
	want := strings.Fields("0 1 1:0 1:2 1:10 2 10 99999999999999999999 card02 card2 card10 cardx")
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, CompareNatural); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
