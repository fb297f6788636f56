package pathfd

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestNamesOfEveryLengthAcrossSeveralReads(t *testing.T) {
	dir := t.TempDir()
	want := []string{"...", ".hidden", "new\nline", "\xff"}
	for length := 1; length <= 255; length++ {
		want = append(want, strings.Repeat("x", length))
	}
	for _, name := range want {
		if err := os.WriteFile(dir+"/"+name, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	root, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	got, err := root.Names(len(want))
	slices.Sort(got)
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d of %d names, and %v", len(got), len(want), err)
	}
}
