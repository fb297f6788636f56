package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestWorkload(t *testing.T) {
	able := []devices.Ability{devices.CanSnapshot}
	all := []devices.Device{
		{Kind: "a.com/gpu", Name: "0"},
		{Kind: "b.com/gpu", Name: "0", Abilities: able},
		{Kind: "b.com/gpu", Name: "1", Abilities: able},
		{Kind: "c.com/gpu", Name: "0", Abilities: able},
	}
	processes := snapshotRequest{PIDs: []int{7}, InContainer: true}
	for _, c := range []struct {
		request       snapshotRequest
		host          []devices.Device
		kind, problem string
	}{
		{snapshotRequest{Kind: "B.com/gpu", Device: "1"}, all, "b.com/gpu", ""},
		{snapshotRequest{Kind: "a.com/gpu", Device: "0"}, all, "", "lacks the ability"},
		{snapshotRequest{Kind: "a.com/gpu", Device: "1"}, all, "", "no such device"},
		{processes, all[:1], "", "no device has the ability"},
		{processes, all[:3], "b.com/gpu", ""},
		{processes, all, "", "b.com/gpu and c.com/gpu can both do this"},
	} {
		kind, w, err := c.request.Workload(c.host)
		if c.problem != "" {
			if !strings.Contains(fmt.Sprint(err), c.problem) {
				t.Errorf("%+v: got %v, want %q", c.request, err, c.problem)
			}
		} else if err != nil || kind != c.kind || w.Some != c.request.InContainer ||
			!slices.Equal(w.PIDs, c.request.PIDs) {
			t.Errorf("%+v: got %s, %+v, %v", c.request, kind, w, err)
		}
	}
}
