package topology

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestTheClosestCardIsBehindTheFewestBridges(t *testing.T) {
	behind := func(kind, name, bridges string) devices.Device {
		return devices.Device{
			Kind: kind, Name: name, Access: devices.Access{Nodes: []string{"/dev/" + name}},
			PCI:        &devices.PCI{Root: "pci0000:00", Bridges: strings.Fields(bridges)},
			Properties: map[string]string{devices.PortState: "active"},
		}
	}
	graph := New([]devices.Device{
		behind("a.com/gpu", "0", "root up down1 up1 port"),
		behind(devices.RDMAKind, "host", "other"),
		behind(devices.RDMAKind, "far", "root up down2 up2 port2"),
		behind(devices.RDMAKind, "near", "root up down3"),
	}, nil)
	partition := devices.Device{Kind: "a.com/gpu", Name: "0:1", Partition: &devices.Partition{Parent: "0"}}
	cards, err := graph.ClosestNICs([]devices.Device{graph.Devices[0], partition})
	if got := NCCLEnv(cards); err != nil || got != "NCCL_IB_HCA==near" {
		t.Errorf("got %s, %v", got, err)
	}
}
