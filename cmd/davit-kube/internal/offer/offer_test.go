package offer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/davit-project/davit/devices"
)

func whole(name string) devices.Device {
	return devices.Device{Kind: "vendor.com/gpu", Name: name, UUID: "uuid-" + name, Access: devices.Access{Nodes: []string{"/dev/gpu" + name}}}
}

// part is fixed in hardware if it has no id.
func part(name, partitionType, id string) devices.Device {
	d := whole(name)
	parent, _, _ := strings.Cut(name, ":")
	d.Partition = &devices.Partition{Parent: parent, Type: partitionType, ID: id}
	return d
}

func with(d devices.Device, change func(*devices.Device)) devices.Device {
	change(&d)
	return d
}

func split(d *devices.Device)     { d.Split = true }
func unhealthy(d *devices.Device) { d.Health = devices.HealthOf([]string{"it is hot"}) }
func lost(d *devices.Device)      { d.Health = &devices.Health{State: devices.Lost} }

func TestWhatIsOffered(t *testing.T) {
	type list = []devices.Device
	tiled := list{whole("0"), part("0:0", "tile", ""), part("0:1", "tile", "")}
	for name, c := range map[string]struct {
		devices, hidden list
		tiles           bool
		want            string
	}{
		"a split device":                   {devices: list{with(whole("0"), split), part("0:0", "mig", "1"), whole("1")}, want: "0:0 1"},
		"split, without partitions":        {devices: list{with(whole("0"), split)}},
		"tiles":                            {devices: tiled, want: "0"},
		"tiles on request":                 {devices: append(tiled, whole("1")), tiles: true, want: "0:0 0:1 1"},
		"functions beside tiles":           {devices: append(tiled, part("0:vf0", "sriov", "a")), tiles: true, want: "0:vf0"},
		"a function in a virtual machine":  {devices: list{whole("0"), with(part("0:vf0", "sriov", "a"), lost)}},
		"a hidden function":                {devices: list{whole("0")}, hidden: list{part("0:vf0", "sriov", "a")}},
		"a partition of an unhealthy one":  {devices: list{with(whole("0"), unhealthy), part("0:0", "vnpu", "1")}},
		"a device that nothing can select": {devices: list{with(whole("0"), func(d *devices.Device) { d.Nodes = nil })}},
	} {
		var got []string
		for _, d := range List(Found{Devices: c.devices, Hidden: c.hidden}, Policy{Tiles: c.tiles}) {
			if d.Withheld == "" {
				got = append(got, d.Device.Name)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

func refs(all ...devices.Device) (out []Ref) {
	for _, d := range List(Found{Devices: all}, Policy{}) {
		out = append(out, d.Ref)
	}
	return out
}

func TestOverlaps(t *testing.T) {
	r := refs(whole("0"), part("0:0", "tile", ""), part("0:1", "tile", ""), part("0:vf0", "sriov", "a"), whole("1"))
	reshaped := refs(whole("0"), with(part("0:0", "tile", ""), func(d *devices.Device) { d.Partition.Template = "half" }))[1]
	for name, c := range map[string]struct {
		held, other   Ref
		present, want bool
	}{
		"parent and part":           {r[0], r[1], true, true},
		"part and parent":           {r[1], r[0], false, true},
		"siblings":                  {r[1], r[2], true, false},
		"two ways to partition":     {r[1], r[3], true, true},
		"another device":            {r[1], r[4], false, false},
		"a successor on held nodes": {r[1], reshaped, false, true},
	} {
		if got := c.held.Overlaps(c.other, c.present); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestNamesFollowTheHardware(t *testing.T) {
	renumbered := with(whole("7"), func(d *devices.Device) { d.UUID = "uuid-0" })
	// Allocated claims hold these names across upgrades.
	const want = "vendor-com-gpu-866850af783b"
	if before, after := refs(whole("0"))[0].Name, refs(whole("1"), renumbered)[1].Name; before != want || after != want {
		t.Errorf("got %s and %s, want %s", before, after, want)
	}
	if twins := refs(whole("0"), renumbered); twins[0].Name == twins[1].Name {
		t.Error("two devices with one UUID share a name")
	}
}

func TestLinkGroups(t *testing.T) {
	kind := Found{Links: []devices.Link{{From: "0", To: "2", Fabric: "F"}, {From: "1", To: "2", Fabric: "F"}, {From: "3", To: "4", Fabric: "F"}, {From: "0", To: "5"}}}
	for i := range 6 {
		kind.Devices = append(kind.Devices, whole(fmt.Sprint(i)))
	}
	all := List(kind, Policy{})
	var got []string
	for _, d := range all {
		got = append(got, d.linkGroup)
	}
	if a, b := all[0].Ref.Name, all[3].Ref.Name; !slices.Equal(got, []string{a, a, a, b, b, ""}) {
		t.Errorf("got %q", got)
	}
}

func TestAnyTextFitsTheAPI(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := whole("0")
		d.Kind = rapid.StringMatching(`[a-zA-Z][a-zA-Z0-9._-]{1,70}/[a-z_]{2,20}`).Draw(t, "kind")
		d.Model, d.UUID = rapid.StringN(0, 100, -1).Draw(t, "model"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "uuid"))
		d.MemoryBytes = rapid.Uint64().Draw(t, "memory")
		got := Slices(List(Found{Devices: []devices.Device{d}}, Policy{}))[0].Devices[0]
		if problems := validation.IsDNS1123Label(got.Name); len(problems) > 0 {
			t.Fatal(got.Name, problems)
		}
		for name, value := range got.Attributes {
			if s := value.StringValue; s != nil && (len(*s) > 64 || !utf8.ValidString(*s) || strings.ContainsAny(*s, "\x00\n\x1b")) {
				t.Fatalf("%s is %q", name, *s)
			}
		}
		if memory, ok := got.Capacity["memory"]; ok && memory.Value.Sign() <= 0 {
			t.Fatalf("memory is %s", &memory.Value)
		}
	})
}
