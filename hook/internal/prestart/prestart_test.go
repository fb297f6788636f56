package prestart

import (
	"fmt"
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
			got = call.Enter.Devices[0].Kind + " " + got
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
