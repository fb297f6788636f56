package intel

import (
	"reflect"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
)

func TestRankForMask(t *testing.T) {
	// The first card belongs to another driver.
	bus := []host.PCIFunction{{Address: "a"}, {Address: "b"}, {Address: "c"}}
	all := []devices.Device{{PCI: &devices.PCI{Address: "b"}}, {PCI: &devices.PCI{Address: "c"}}}
	rankForMask(all, bus)
	if all[0].ListItems != nil {
		t.Errorf("without tiles, a card has %v", all[0].ListItems)
	}
	all = append(all, devices.Device{ListItems: []devices.ListItem{{Part: new(1)}}})
	rankForMask(all, bus)
	for i, want := range []devices.ListItem{{Order: 1}, {Order: 2}, {Order: 2, Part: new(1)}} {
		want.Variable = maskVariable
		want.Ranked = true
		if !reflect.DeepEqual(all[i].ListItems, []devices.ListItem{want}) {
			t.Errorf("device %d has %+v", i, all[i].ListItems)
		}
	}
}

func TestRate(t *testing.T) {
	b := backend{earlier: map[handle]sample{}}
	for _, step := range []struct {
		name  string
		now   sample
		want  float64
		known bool
	}{
		{"the first sample", sample{100, 10}, 0, false},
		{"growth", sample{160, 30}, 3, true},
		{"no time has passed", sample{170, 30}, 0, false},
		{"the counter was reset", sample{5, 40}, 0, false},
		{"growth after that", sample{25, 50}, 2, true},
	} {
		got, known := b.rate(func(_ handle, out *sample) result {
			*out = step.now
			return success
		}, 1)
		if got != step.want || known != step.known {
			t.Errorf("%s: got %v, %v", step.name, got, known)
		}
	}
}
