// Package partitionstate is the stored format of partitions.json, which holds what no driver knows:
// which change was under way, and which partitions are containers' own.
package partitionstate

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
)

var format = files.Versioned[Record]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "delete it, then delete the partitions that stopped containers left",
}

// Record is the file's content.
type Record struct {
	Version int       `json:"version"`
	Pending []Pending `json:"pending,omitempty"`
	Leases  []Lease   `json:"leases,omitempty"`
	// Stale has the kinds whose specs have not been written since a change.
	Stale []string `json:"stale,omitempty"`
}

// ParentRef names a device that has partitions.
type ParentRef struct {
	Kind   string `json:"kind"`
	Parent string `json:"parent"`
}

// ParentOf returns the parent of a partition. A whole device is its own parent.
func ParentOf(d devices.Device) ParentRef {
	if d.Partition != nil {
		return ParentRef{d.Kind, d.Partition.Parent}
	}
	return ParentRef{d.Kind, d.Name}
}

// Pending is recorded before a change and cleared after it, so a later run finds one only after a crash.
type Pending struct {
	ParentRef
	// RollBack is set for a change that nobody would come back for. Recovery then deletes the partitions of
	// Template whose IDs are not in Before, and makes the device whole again if it WasWhole.
	RollBack bool     `json:"undo,omitempty"`
	Template string   `json:"template,omitempty"`
	Before   []string `json:"before,omitempty"`
	WasWhole bool     `json:"wasWhole,omitempty"`
}

// Made reports whether d is a partition that the change has created.
func (p Pending) Made(d devices.Device) bool {
	return d.Partition != nil && p.ParentRef == ParentOf(d) && p.Template == d.Partition.Template &&
		!slices.Contains(p.Before, d.Partition.ID)
}

// Lease is a partition that lasts as long as one container.
type Lease struct {
	ParentRef
	Token    string    `json:"token"`
	ID       string    `json:"id"`
	Template string    `json:"template"`
	Since    time.Time `json:"since"`
	// WasWhole says that leases split the device, so the last one to go makes it whole.
	WasWhole bool `json:"wasWhole,omitempty"`
	// Together says that the device's other partitions were made with this one, and wait for later leases.
	Together bool `json:"together,omitempty"`
	// PID and Started name the container's first process, once there is one.
	PID     int    `json:"pid,omitempty"`
	Started string `json:"started,omitempty"`
	// Ended is set when the container has stopped, in case the partition cannot be deleted at once.
	Ended bool `json:"ended,omitempty"`
}

// Covers reports whether d is the lease's partition. A driver may give an ID out again for another template.
func (l Lease) Covers(d devices.Device) bool { return l.isAlike(d) && l.ID == d.Partition.ID }

func (l Lease) isAlike(d devices.Device) bool {
	return d.Partition != nil && l.ParentRef == ParentOf(d) && l.Template == d.Partition.Template
}

// Reserves reports whether d was made for a single container: one that has it, is about to, or may come later.
func (r Record) Reserves(d devices.Device) bool {
	return slices.ContainsFunc(r.Leases, func(l Lease) bool { return l.Covers(d) || l.Together && l.isAlike(d) }) ||
		slices.ContainsFunc(r.Pending, func(p Pending) bool { return p.RollBack && p.Made(d) })
}

// File returns the record's path in a state directory.
func File(dir string) string { return filepath.Join(dir, "partitions.json") }

// Read returns an empty record where there is no file.
func Read(dir string) (Record, error) {
	r := Record{Version: format.Newest}
	err := format.Read(File(dir), &r)
	return r, err
}

// Write removes the file when there is nothing to remember.
func (r Record) Write(dir string) error {
	if len(r.Pending)+len(r.Leases)+len(r.Stale) == 0 {
		return files.Remove(File(dir))
	}
	return format.Write(File(dir), r)
}
