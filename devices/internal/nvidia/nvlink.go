package nvidia

import (
	"cmp"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/text"
)

var (
	// linkVersions is indexed by nvmlNvlinkVersion_t, and linkCapabilities by nvmlNvLinkCapability_t.
	linkVersions     = []string{"", "1.0", "2.0", "2.2", "3.0", "3.1", "4.0", "5.0", "6.0"}
	linkCapabilities = []devices.Capability{
		devices.PeerAccess, devices.SystemAccess, devices.PeerAtomics, devices.SystemAtomics, devices.SLIBridge,
	}
)

// toSwitch stands for the address of any NVSwitch.
const toSwitch = "switch"

// activeLinks returns a GPU's working links, by the address at which they end.
func (n *nvml) activeLinks(h handle) map[string][]uint32 {
	active := map[string][]uint32{}
	for link := range uint32(maxLinks) {
		if state, ok := n.linkState.of(h, link); !ok || state == 0 {
			continue
		}
		end := toSwitch
		if remote, ok := n.linkRemoteType.of(h, link); !ok || remote != remoteSwitch {
			info, _ := n.linkRemotePCI.of(h, link)
			end, _ = text.ParsePCIAddress(dl.String(info.BusID[:]))
		}
		active[end] = append(active[end], link)
	}
	return active
}

func (b *backend) Links(among []devices.Device) ([]devices.Link, error) {
	if err := b.start(); err != nil {
		return nil, err
	}
	handles := make([]handle, len(among))
	active := make([]map[string][]uint32, len(among))
	for i, gpu := range among {
		if h, err := b.nvml.handleOf(gpu); err == nil {
			handles[i] = h
			active[i] = b.nvml.activeLinks(h)
		}
	}
	return host.LinkPairs(among, func(from, to int) (devices.Link, bool) {
		// Through switches neither GPU names the other, and the one with fewer links sets the pace.
		switched := min(len(active[from][toSwitch]), len(active[to][toSwitch]))
		usable := active[from][toSwitch][:switched]
		if switched == 0 && among[to].PCI != nil {
			usable = active[from][among[to].PCI.Address]
		}
		if len(usable) == 0 {
			return devices.Link{}, false
		}
		return b.nvml.describeLinks(handles[from], usable, switched > 0), true
	}), nil
}

func (n *nvml) describeLinks(h handle, usable []uint32, switched bool) devices.Link {
	link := devices.Link{Fabric: "NVLink", Count: len(usable), Switched: switched}
	if version, ok := n.linkVersion.of(h, usable[0]); ok && int(version) < len(linkVersions) {
		link.Version = linkVersions[version]
	}
	for number, capability := range linkCapabilities {
		if has, ok := n.linkCapability.of(h, usable[0], uint32(number)); ok && has != 0 {
			link.Capabilities = append(link.Capabilities, capability)
		}
	}
	megabytes := cmp.Or(n.fieldsOf(h, 0, fieldLinkSpeed)[fieldLinkSpeed],
		n.fieldsOf(h, usable[0], fieldSpeedOfLink)[fieldSpeedOfLink])
	link.BytesPerSecond = megabytes * 1e6 * uint64(len(usable))
	return link
}
