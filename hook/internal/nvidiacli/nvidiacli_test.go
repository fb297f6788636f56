package nvidiacli

import (
	"slices"
	"strings"
	"testing"
)

func parseLine(line string) (q request, operands []string, err error) {
	flags := newFlags("ldconfig", "utility")
	q.addFlags(flags)
	operands, err = flags.parse(strings.Fields(line), 1)
	return q, operands, err
}

func TestFlagsMayStandOnEitherSideOfTheRoot(t *testing.T) {
	q, operands, err := parseLine("--ldconfig=@/sbin/ldconfig --device=0, /rootfs --utility -d 1")
	names, _ := q.names()
	if err != nil || names != "0,1" || !slices.Equal(operands, []string{"/rootfs"}) {
		t.Errorf("got the devices %q, the arguments %q and %v", names, operands, err)
	}
}

func TestAWrongCommandLineIsAnInputError(t *testing.T) {
	for _, line := range []string{"", "remove", "configure", "configure /a /b", "configure relative", "configure --pid=-1 /a", "info --wrong"} {
		if err := Run(strings.Fields(line), new(strings.Builder)); err == nil || !strings.HasPrefix(err.Error(), "input error: ") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

// Incus splits each line at its commas.
func TestNoValueAddsAColumnOrARow(t *testing.T) {
	var out strings.Builder
	printTable(&out, true, []string{"Model", "Brand"}, []string{"a,b\nc", "d"})
	if strings.Count(out.String(), ",") != 2 || strings.Count(out.String(), "\n") != 2 {
		t.Errorf("got %q", out.String())
	}
}

func FuzzFlags(f *testing.F) {
	f.Add("--device=0 -- /rootfs --utility=1")
	f.Fuzz(func(t *testing.T, line string) {
		if _, operands, err := parseLine(line); err == nil && len(operands) != 1 {
			t.Errorf("got the arguments %q", operands)
		}
	})
}
