package devices

import (
	"fmt"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
)

// InventoryVersion is the version of the JSON that this release writes.
const InventoryVersion = 1

// Inventory is everything that is known of a host.
type Inventory struct {
	Version int `json:"version"`
	// Devices are ordered by kind and name, with partitions after their parents.
	Devices []Device `json:"devices"`
	// Hidden are those that the config hides. Only their names are in a spec, to be refused.
	Hidden []Device `json:"hidden,omitempty"`
	// Unreached are the cards of kinds whose driver has failed or is not running, as the bus or an earlier probe showed them.
	Unreached []Device `json:"unreached,omitempty"`
	// Kinds has an entry for each kind with a device.
	Kinds    []Kind    `json:"kinds,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
}

// Warning names a setting that has no effect.
type Warning struct {
	// File and Line say where it is in the config.
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (w Warning) String() string { return fmt.Sprintf("%s:%d: %s", w.File, w.Line, w.Message) }

// Kind is what comes with any device of one kind.
type Kind struct {
	Name   string `json:"kind"`
	Shared Access `json:"shared"`
	// Optional are nodes with CDI names of their own, which `all` does not hold.
	Optional []Optional  `json:"optional,omitempty"`
	Rules    rules.Rules `json:"rules"`
	// Roots says where Davit sees the driver. The roots in Rules are the host's names for the same places.
	Roots Roots `json:"roots"`
	// Partial means that the vendor's library crashed, so that only sysfs describes the devices.
	Partial bool `json:"partial,omitempty"`
}

// LocalRules returns the rules with the roots as Davit sees them, for resolving outside the hook.
func (k Kind) LocalRules() rules.Rules {
	local := k.Rules
	local.Root = k.Roots.Driver
	local.DevRoot = k.Roots.Dev
	local.SysRoot = k.Roots.System
	local.Keep = k.Roots.Kept
	return local
}

// Optional is a set of nodes that a container asks for by name, such as a switch.
type Optional struct {
	Name string `json:"name"`
	Access
}

// Roots are the directories below which a host is read.
type Roots struct {
	// System holds /sys and /proc.
	System string `json:"system"`
	// Driver holds the driver's libraries, programs and files.
	Driver string `json:"driver"`
	// Dev holds /dev.
	Dev string `json:"dev"`
	// Kept holds the running driver's files, if they are kept.
	Kept string `json:"kept,omitempty"`
}

// OfKind returns the devices and partitions of one kind.
func (inv Inventory) OfKind(kind string) []Device {
	return lists.Filter(inv.Devices, func(d Device) bool { return d.Kind == kind })
}
