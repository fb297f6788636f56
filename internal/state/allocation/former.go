package allocation

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

// This file remembers which free devices each container got, so that it gets them again after a restart or a reboot.
// Otherwise it could take a device that another container names, and keep that one down.

// maxFormer is far above the containers of one host. Nothing tells Davit when one is removed for good.
const maxFormer = 1024

type formerFile struct {
	Version int `json:"version"`
	// Choices are in the order in which they were last made.
	Choices []formerChoice `json:"choices"`
}

type formerChoice struct {
	Container string `json:"container"`
	Kind      string `json:"kind"`
	// Devices are UUIDs, or the names of those that have none.
	Devices []string `json:"devices"`
}

var formerFormat = files.Versioned[formerFile]{Newest: 1, Mode: 0o644}

// Former is the file in a state directory. A missing or damaged one knows no container.
type Former struct {
	path string
	file formerFile
}

// ReadFormer needs the record's lock, as in Reserve, if the caller goes on to Remember.
func ReadFormer(stateDir string) Former {
	f := Former{path: filepath.Join(stateDir, "chosen.json")}
	if formerFormat.Read(f.path, &f.file) != nil {
		f.file = formerFile{}
	}
	return f
}

// stableName outlasts a reboot that numbers the devices differently.
func stableName(d devices.Device) string { return cmp.Or(d.UUID, d.Name) }

// Had reports whether a device was among the container's last ones of that kind.
func (f Former) Had(container string, d devices.Device) bool {
	return slices.ContainsFunc(f.file.Choices, func(c formerChoice) bool {
		return c.Container == container && c.Kind == d.Kind && slices.Contains(c.Devices, stableName(d))
	})
}

// Remember stores the devices of one kind that a container gets now.
func (f Former) Remember(container string, chosen []devices.Device) error {
	if container == "" || len(chosen) == 0 {
		return nil
	}
	choice := formerChoice{container, chosen[0].Kind, lists.Map(chosen, stableName)}
	choices := append(lists.Filter(f.file.Choices, func(c formerChoice) bool {
		return c.Container != container || c.Kind != choice.Kind
	}), choice)
	return formerFormat.Write(f.path, formerFile{formerFormat.Newest, choices[max(len(choices)-maxFormer, 0):]})
}
