// Package rdma is the back end for RDMA network cards: InfiniBand, RoCE and their like. It reads sysfs.
package rdma

import (
	"cmp"
	"log/slog"
	"maps"
	"path"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

const (
	cardsDir = "/sys/class/infiniband"
	// The classes of the nodes. Workloads use verbs. Management datagrams can reconfigure the whole fabric.
	verbsClass      = "infiniband_verbs"
	managementClass = "infiniband_mad"
	// activeState is that of a port which carries traffic, as its file "state" spells it.
	activeState = "4: ACTIVE"
)

type backend struct{ host host.Host }

// New returns the back end of devices.RDMAKind.
func New(h host.Host) devices.Backend { return backend{h} }

func (b backend) Absent() bool { return len(b.cards()) == 0 }

func (b backend) Footprint() host.Footprint {
	// udev may rename a card, which changes none of its nodes.
	return host.Footprint{Nodes: []string{"/dev/infiniband/*"}, Names: []string{cardsDir + "/*"}}
}

// Examine gives the flag for registering memory, which counts as locking it.
func (backend) Examine() []devices.Concern { return host.NeedsFlags([]string{"--ulimit=memlock=-1"}) }

// nodesByCard returns the nodes of one class that /dev has. In a container, sysfs shows the whole machine.
func (b backend) nodesByCard(class string) map[string][]string {
	nodes := map[string][]string{}
	for _, dir := range b.host.System.Glob("/sys/class/" + class + "/*") {
		if _, node := b.host.NodeOf(class, dir); node != "" {
			card := b.host.System.Text(dir + "/ibdev")
			nodes[card] = append(nodes[card], node)
		}
	}
	return nodes
}

// cards returns each card's verbs nodes. It leaves out the ports that are part of an accelerator.
func (b backend) cards() map[string][]string {
	cards := b.nodesByCard(verbsClass)
	if len(cards) > 0 {
		claimed := b.host.Claimed()
		maps.DeleteFunc(cards, func(_ string, nodes []string) bool { return claimed[b.host.KernelName(nodes[0])] })
	}
	return cards
}

func (b backend) Discover() (devices.Found, error) {
	var found devices.Found
	found.Kind.Shared.Nodes = b.host.Dev.Nodes("/dev/infiniband/rdma_cm")
	cards := b.cards()
	management := b.nodesByCard(managementClass)
	for _, name := range b.host.System.List(cardsDir) {
		if len(cards[name]) == 0 {
			continue
		}
		if name != devices.SafeName(name) || name == "all" {
			slog.Warn("CDI cannot name the card " + name + ", so it is left out; rename it with `rdma dev set`")
			continue
		}
		found.Devices = append(found.Devices, b.describe(name, cards[name]))
		found.Kind.Optional = append(found.Kind.Optional, devices.Optional{
			Name:   name + devicename.ManagementSuffix,
			Access: devices.Access{Nodes: management[name]},
		})
	}
	return found, nil
}

func (b backend) describe(name string, verbs []string) devices.Device {
	system := b.host.System
	dir := cardsDir + "/" + name
	hardware := system.Resolve(dir + "/device")
	card := devices.Device{
		Name:            name,
		Model:           cmp.Or(system.Text(dir+"/hca_type"), b.host.DriverOf(hardware), system.Text(dir+"/node_desc")),
		FirmwareVersion: system.Text(dir + "/fw_ver"),
		Access:          devices.Access{Nodes: verbs},
	}
	b.host.PlaceOnBus(&card, path.Base(hardware))

	// A port without a cable is no fault, so its state is a property. The first active port stands for the card.
	ports := system.Glob(dir + "/ports/*")
	active := lists.Filter(ports, func(port string) bool { return system.Text(port+"/state") == activeState })
	card.Properties = map[string]string{"guid": system.Text(dir + "/node_guid")}
	if port := cmp.Or(append(active, ports...)...); port != "" {
		_, state, _ := strings.Cut(system.Text(port+"/state"), " ")
		card.Properties[devices.PortState] = strings.ToLower(state)
		card.Properties[devices.PortRate] = system.Text(port + "/rate")
		card.Properties["linkLayer"] = system.Text(port + "/link_layer")
	}
	maps.DeleteFunc(card.Properties, func(_, value string) bool { return value == "" })
	return card
}
