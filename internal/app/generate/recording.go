package generate

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/files"
)

const maxRecordingBytes = 64 << 20

// ReadRecording reads what `davit list --json` printed.
func ReadRecording(file string) (devices.Inventory, error) {
	var inventory devices.Inventory
	data, err := files.ReadText(file, maxRecordingBytes)
	if err != nil {
		return inventory, fmt.Errorf("cannot read the inventory: %w", err)
	}
	err = json.Unmarshal(data, &inventory)
	if inventory.Version > devices.InventoryVersion {
		return inventory, fmt.Errorf("%s has version %d, and this Davit reads up to %d; upgrade Davit", file, inventory.Version, devices.InventoryVersion)
	}
	if err == nil {
		err = completeRecording(&inventory)
	}
	if err != nil {
		return inventory, fmt.Errorf("%s is not an inventory: %w; make one with `davit list --json`", file, err)
	}
	return inventory, nil
}

// completeRecording gives a kind without an entry an empty one, so that a list of devices is enough.
func completeRecording(inventory *devices.Inventory) error {
	if inventory.Version < 1 || inventory.Devices == nil {
		return fmt.Errorf("it lacks %q or %q", "version", "devices")
	}
	known := map[string]bool{}
	for _, kind := range inventory.Kinds {
		if known[kind.Name] || kind.Rules.Kind != kind.Name {
			return fmt.Errorf("the entry for %q is repeated, or has another kind's rules", kind.Name)
		}
		known[kind.Name] = true
	}
	for _, device := range inventory.Devices {
		if at := slices.IndexFunc(device.Nodes, func(node string) bool { return !path.IsAbs(node) }); at >= 0 {
			return fmt.Errorf("the node %q is not an absolute path", device.Nodes[at])
		}
		if !known[device.Kind] {
			known[device.Kind] = true
			inventory.Kinds = append(inventory.Kinds, devices.Kind{Name: device.Kind, Rules: rules.Rules{Format: rules.Format, Kind: device.Kind}})
		}
	}
	return nil
}
