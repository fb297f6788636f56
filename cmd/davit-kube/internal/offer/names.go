package offer

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text/devicename"
)

// assignNames maps Davit's names to DNS labels such as vendor-com-gpu-3f9a1c0b72de.
//
// Claims store these, so the recipe must never change. A label follows the hardware and not its
// number, which a reboot may give to another device, and a partition of a new shape gets a new one.
func assignNames(all []devices.Device) map[string]string {
	count := map[string]int{}
	for _, d := range all {
		if d.Partition == nil {
			count[identity(d)]++
		}
	}
	names := map[string]string{}
	for _, d := range all {
		if id := identity(d); d.Partition == nil && count[id] > 1 {
			names[d.Name] = label(d.Kind, id, d.Name)
		} else if d.Partition == nil {
			names[d.Name] = label(d.Kind, id)
		}
	}
	for _, d := range all {
		if p := d.Partition; p != nil {
			number := strings.TrimPrefix(d.Name, p.Parent)
			names[d.Name] = label(d.Kind, names[p.Parent], number, p.Type, p.Template, d.UUID)
		}
	}
	return names
}

// assignIDs maps Davit's names to the IDs of the device-plugin API. Those are UUIDs where they can be,
// because exporters of metrics find a GPU's pod by that.
func assignIDs(all []devices.Device, names map[string]string) map[string]string {
	const longestUUID = 56 // the API allows 63 characters, and a replica's number takes some
	count := map[string]int{}
	for _, d := range all {
		count[d.UUID]++
	}
	ids := maps.Clone(names)
	for _, d := range all {
		isFit := d.UUID == devices.SafeName(d.UUID) && len(d.UUID) <= longestUUID && WithoutReplica(d.UUID) == d.UUID
		if d.UUID != "" && count[d.UUID] == 1 && isFit {
			ids[d.Name] = d.UUID
		}
	}
	return ids
}

// MayBeOf tells from a device's name alone whether it can be of a kind.
func MayBeOf(name string, kind devicename.Kind) bool { return strings.HasPrefix(name, prefixOf(kind)) }

func identity(d devices.Device) string {
	switch {
	case d.UUID != "":
		return d.UUID
	case d.PCI != nil:
		return d.PCI.Address
	case len(d.Nodes) > 0:
		return d.Nodes[0]
	default:
		return d.Name
	}
}

func prefixOf(kind devicename.Kind) string {
	const longestPrefix = 50 // 63 less the hash and its dash
	prefix := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, string(kind))
	return fmt.Sprintf("%.*s-", longestPrefix, prefix)
}

func label(kind string, identity ...string) string {
	hash := sha256.Sum256([]byte(kind + "\x00" + strings.Join(identity, "\x00")))
	return fmt.Sprintf("%s%x", prefixOf(devicename.KindOf(kind)), hash[:6])
}
