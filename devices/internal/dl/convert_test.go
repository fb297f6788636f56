package dl

import (
	"math"
	"testing"
)

func TestString(t *testing.T) {
	for array, want := range map[string]string{
		"H100\x00junk": "H100", "unterminated": "unterminated", "a \n\x00": "a", "a\xffb": "a\uFFFDb", "": "",
	} {
		if got := String([]byte(array)); got != want {
			t.Errorf("%q: got %q, want %q", array, got, want)
		}
	}
}

func TestFilled(t *testing.T) {
	for count, want := range map[int32]int{-1: 0, 0: 0, 2: 2, 3: 3, math.MaxInt32: 3} {
		if got := len(Filled(make([]int, 3, 8), count)); got != want {
			t.Errorf("%d: got %d items, want %d", count, got, want)
		}
	}
}

func TestUUID(t *testing.T) {
	for id, want := range map[[16]byte]string{{}: "", {0xab, 6: 1, 15: 2}: "ab000000-0000-0100-0000-000000000002"} {
		if got := UUID(id); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
