package partition

import (
	"context"
	"slices"

	"github.com/davit-project/davit/devices"
)

// Listing is what `davit partition list --json` prints.
type Listing struct {
	Version    int               `json:"version"`
	Partitions []ListedPartition `json:"partitions"`
	Templates  []ListedTemplate  `json:"templates"`
	// WithoutTemplates are the devices that can be partitioned, but whose driver lists no templates now.
	WithoutTemplates []string          `json:"-"`
	Failures         []devices.Failure `json:"-"`
}

// ListedPartition is a partition with its user.
type ListedPartition struct {
	devices.Device
	UsedBy string `json:"usedBy,omitempty"`
	Leased bool   `json:"leased,omitempty"`
}

// ListedTemplate is a template with the device that offers it.
type ListedTemplate struct {
	Device string `json:"device"`
	devices.Template
}

// List returns the partitions that there are, and those that can be made.
func (m *Manager) List(ctx context.Context) Listing {
	inventory := m.prober.Inventory(ctx)
	usage := m.newUsage()
	record, _ := m.allocations.Read() // the inventory has warned of one that cannot be read
	isLeased := isContainers(record)
	list := Listing{Version: 1, Partitions: []ListedPartition{}, Templates: []ListedTemplate{}}
	list.Failures = inventory.Failures
	var parent devices.Device
	for _, d := range inventory.Devices {
		if d.Partition != nil {
			list.Partitions = append(list.Partitions, ListedPartition{d, usage.UserOf(record, parent, d), isLeased(d)})
			continue
		}
		parent = d
		hasFailed := slices.ContainsFunc(list.Failures, func(f devices.Failure) bool { return f.Kind == d.Kind })
		if hasFailed || d.Needs(devices.CanPartition) != nil {
			continue
		}
		state, err := m.stateOf(ctx, d, nil)
		if err != nil {
			list.Failures = append(list.Failures, devices.FailureOf(d.Kind, err))
		} else if len(state.Templates) == 0 {
			list.WithoutTemplates = append(list.WithoutTemplates, d.QualifiedName())
		}
		for _, template := range state.Templates {
			list.Templates = append(list.Templates, ListedTemplate{d.QualifiedName(), template})
		}
	}
	return list
}
