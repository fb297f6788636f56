package devicename

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/lists"
)

func TestAnIndexChangesNoAnswer(t *testing.T) {
	names := strings.Fields(`0 0:1 all 0000:1c:00.0 GPU-abcd1234-0000-4000-8000-000000000001 GPU-abcd5678-0000-4000-8000-000000000002
		MIG-abcd1234-0000-4000-8000-000000000003 GPU-00ef2c1799a1f3e2 00112233-4455-6677-8899-aabbccddeeff MIG-GPU-abcd_1_0`)
	typed := strings.Fields(`7 ALL 1C:00.0 0xEF2C1799A1F3E2 0x00ef abcd1234 abcd5678 ffeeddcc-bbaa-9988-7766-554433221100 MIG-GPU-abcd/1/0`)
	for _, name := range names {
		for end := range len(name) + 1 {
			typed = append(typed, name[:end], strings.ToUpper(name[:end]))
		}
	}
	index := NewIndex(names)
	for _, name := range lists.Map(typed, Parse) {
		candidates := lists.Map(index.Candidates(name), func(place int) string { return names[place] })
		if got, want := fmt.Sprint(name.Among(candidates)), fmt.Sprint(name.Among(names)); got != want {
			t.Errorf("%q: got %s, want %s", name.typed, got, want)
		}
	}
	if got := index.Candidates(Parse("0:1")); len(got) != 1 {
		t.Errorf("0:1 has the candidates %v", got)
	}
}
