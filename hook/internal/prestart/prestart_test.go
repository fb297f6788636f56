package prestart

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
)

func TestWhatAPrestartHookRefuses(t *testing.T) {
	own := specs.Hook{Args: []string{"davit-hook", "hold", "x.com/gpu=0"}}
	merged := []string{"VISIBLE=a,b"}
	for _, c := range []struct {
		has   []string
		edits oci.Edits
		want  string
	}{
		{nil, oci.Edits{Hooks: []specs.Hook{own}}, "x.com/gpu <nil>"},
		{nil, oci.Edits{Hooks: []specs.Hook{own, {Path: "/other"}}}, "need the hook /other"},
		{nil, oci.Edits{Lists: merged}, "need VISIBLE=a,b"},
		{[]string{"VISIBLE=b,a"}, oci.Edits{Lists: merged}, "<nil>"},
	} {
		container := &oci.Container{}
		container.Process.Env = c.has
		calls, err := checkPossible(container, &c.edits)
		got := fmt.Sprint(err)
		for _, call := range calls {
			got = call.Devices[0].Kind + " " + got
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestUnsetVariables(t *testing.T) {
	wants := []string{"B=1", "SAME=1", "A=first", "A=last", "DAVIT_LIST_1=V=a", "NVIDIA_VISIBLE_DEVICES=void"}
	if got := unsetVariables([]string{"SAME=1", "B=0"}, wants); got != "A=last B=1" {
		t.Errorf("got %q", got)
	}
}

func TestRootOf(t *testing.T) {
	file := t.TempDir() + "/uid_map"
	for content, want := range map[string]int{"1 2000 10\n0 1000 1\n": 1000, "5 3000 1\n7 4000 1\n": 3000, "": 0} {
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := rootOf(file); got != want {
			t.Errorf("%q: got %d, want %d", content, got, want)
		}
	}
}
