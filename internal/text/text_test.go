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

func TestDidYouMean(t *testing.T) {
	known := []string{"nodes", "model", "shared_nodes"}
	for word, want := range map[string]string{"node": "nodes", "MODL": "model", "sharednodes": "shared_nodes", "library": ""} {
		if got := DidYouMean(word, known); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
	if got := Unknown("key", "node", known[:2]); got != `unknown key "node" (did you mean "nodes"?); the keys are nodes, model` {
		t.Errorf("got %s", got)
	}
}
