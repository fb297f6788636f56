package generate

import (
	"errors"
	"fmt"
	"path"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

const maxRecordingBytes = 64 << 20

var recordingFormat = files.Versioned[devices.Inventory]{
	Newest:    devices.InventoryVersion,
	IfDamaged: "it is not an inventory, so make one with `davit list --json`",
}

// ReadRecording reads what `davit list --json` printed.
func ReadRecording(file string) (devices.Inventory, error) {
	var inventory devices.Inventory
	data, err := files.ReadText(file, maxRecordingBytes)
	if err != nil {
		return inventory, fmt.Errorf("cannot read the inventory: %w", err)
	}
	if err := recordingFormat.Decode(file, data, &inventory); err != nil {
		return inventory, err
	}
	if err := completeRecording(&inventory); err != nil {
		return inventory, recordingFormat.Damaged(file, err)
	}
	return inventory, nil
}

// completeRecording gives a kind without an entry an empty one, so that a list of devices is enough.
func completeRecording(inventory *devices.Inventory) error {
	if inventory.Devices == nil {
		return errors.New(`it lacks "devices"`)
	}
	known := map[string]bool{}
	for _, kind := range inventory.Kinds {
		if known[kind.Name] || kind.Rules.Kind != kind.Name {
			return fmt.Errorf("the entry for %q is repeated, or has another kind's rules", kind.Name)
		}
		known[kind.Name] = true
	}
	for _, device := range inventory.Devices {
		if node, found := lists.Find(device.Nodes, func(node string) bool { return !path.IsAbs(node) }); found {
			return fmt.Errorf("the node %q is not an absolute path", node)
		}
		if !known[device.Kind] {
			known[device.Kind] = true
			kind := devices.Kind{Name: device.Kind, Rules: rules.Rules{Format: rules.Format, Kind: device.Kind}}
			inventory.Kinds = append(inventory.Kinds, kind)
		}
	}
	return nil
}
