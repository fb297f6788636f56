package plugin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
)

// bridged has the GPUs a to f, of which b and c are joined, and so are d and f.
func bridged(replicas int) pool {
	p := pool{slicing: offer.TimeSlicing{Replicas: map[string]int{"x.com/gpu": replicas}}}
	p.kind.Name = "x.com/gpu"
	for _, name := range strings.Fields("a b c d e f") {
		p.kind.Devices = append(p.kind.Devices, devices.Device{
			Kind: p.kind.Name, Name: name, UUID: name, ListItems: []devices.ListItem{{Variable: "VISIBLE", Value: name}},
		})
	}
	p.kind.Links = []devices.Link{{From: "b", To: "c", Fabric: "link"}, {From: "d", To: "f", Fabric: "link"}}
	p.devices = offer.List(p.kind, offer.Policy{})
	return p
}

func TestPreferredDevices(t *testing.T) {
	for _, c := range []struct {
		replicas            int
		available, required string
		count               int
		want                string
	}{
		{1, "f e d c b a", "", 2, "b c"},
		{1, "f e d c a", "", 2, "d f"},
		{1, "f e d c b a", "f", 2, "d f"},
		{1, "f e d c b a", "a", 3, "a b c"},
		{1, "a b", "a b", 2, "a b"},
		{1, "a gone b", "b", 2, "b gone"},
		{2, "a::1 b::0 b::1", "", 1, "b::0"},
		{3, "a::2 b::0 b::1 b::2", "", 2, "a::2 b::0"},
		{3, "a::2 b::0 b::1 b::2", "b::2", 2, "a::2 b::2"},
	} {
		got := bridged(c.replicas).prefer(strings.Fields(c.available), strings.Fields(c.required), c.count)
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestTwoReplicasOfOneDeviceAreOneDevice(t *testing.T) {
	p := bridged(2)
	answer, err := p.allocate([]string{"c::1", "a::0", "c::0"})
	if err != nil || len(answer.CdiDevices) != 2 || answer.Envs["VISIBLE"] != "a,c" {
		t.Errorf("got %v, %v", answer, err)
	}
	p.slicing.OnlyOne = true
	if _, err := p.allocate([]string{"a::0", "b::0"}); !strings.Contains(fmt.Sprint(err), "only 1") {
		t.Errorf("got %v", err)
	}
}
