package host

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/tests/sim"
)

func TestPlaceOnBus(t *testing.T) {
	tree := &sim.Host{Root: t.TempDir()}
	tree.PCI(sim.PCIFunction{
		Address: "0000:83:00.0", Vendor: 0x10de, Class: 0x030200, Driver: "nvidia", NUMANode: 1,
		Bridges: []string{"0000:80:01.0"},
	})
	tree.PCI(sim.PCIFunction{Address: "0000:84:00.0", Vendor: 0x10de, Class: 0x120000})
	tree.PCI(sim.PCIFunction{Address: "0000:85:00.0", Vendor: 0x8086})
	h := Host{System: hostfs.FS(tree.Root)}

	want := []PCIFunction{{"0000:83:00.0", DisplayClass, "nvidia"}, {"0000:84:00.0", AcceleratorClass, ""}}
	if got := h.PCIFunctions(0x10de); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for spelled, want := range map[string]*devices.PCI{
		"00000000:83:00.0": {
			Address: "0000:83:00.0", Generation: 5, Width: 16,
			Root: "pci0000:80", Bridges: []string{"0000:80:01.0"}, CPUs: "32-63",
		},
		text.PCIAddressOfID(2, 0x3bf9): {Address: "0002:3b:1f.1"},
		"":                             nil,
	} {
		var device devices.Device
		h.PlaceOnBus(&device, spelled)
		if !reflect.DeepEqual(device.PCI, want) {
			t.Errorf("%q: got %+v, want %+v", spelled, device.PCI, want)
		}
	}
}

func TestGeneration(t *testing.T) {
	for speed, want := range map[string]int{"2.5 GT/s PCIe": 1, "8 GT/s": 3, "16.0 GT/s PCIe": 4, "Unknown": 0, "": 0} {
		if got := generation(speed); got != want {
			t.Errorf("%q: got %d, want %d", speed, got, want)
		}
	}
}

func TestLinkPairs(t *testing.T) {
	links := LinkPairs([]devices.Device{NewDevice(4), NewDevice(5), NewDevice(6)},
		func(from, to int) (devices.Link, bool) { return devices.Link{Count: from + to}, to == 2 })
	want := []devices.Link{{From: "4", To: "6", Count: 2}, {From: "5", To: "6", Count: 3}}
	if !reflect.DeepEqual(links, want) {
		t.Errorf("got %+v", links)
	}
}

func TestAbilitiesHaveOneOrder(t *testing.T) {
	got := Abilities(map[devices.Ability]bool{
		devices.CanSnapshot: true, devices.CanLink: false, devices.CanPartition: true,
	})
	if !slices.Equal(got, []devices.Ability{devices.CanPartition, devices.CanSnapshot}) {
		t.Errorf("got %v", got)
	}
}

func TestSysfsAttributes(t *testing.T) {
	tree := &sim.Host{Root: t.TempDir()}
	tree.Write("/card/hwmon/hwmon3/power1_input", "71500000\n")
	tree.Write("/card/hwmon/hwmon3/temp2_input", "42000\n")
	h := Host{System: hostfs.FS(tree.Root)}
	if err := h.Set("/card/hwmon/hwmon3/temp2_input", "500"); err != nil {
		t.Fatal(err)
	}
	var reading devices.Reading
	h.ReadSensors("/card", &reading)
	if *reading.PowerWatts != 71.5 || *reading.TemperatureCelsius != 0.5 {
		t.Errorf("got %v W and %v °C", *reading.PowerWatts, *reading.TemperatureCelsius)
	}
	if err := h.Set("/card/missing", "7"); !strings.Contains(fmt.Sprint(err), "the kernel refused 7") {
		t.Errorf("got %v", err)
	}
}
