// Package partitionstate is the stored format of partitions.json, which holds what no driver knows:
// which change was under way, and which devices were split for containers.
package partitionstate

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/files"
)

var format = files.Versioned[Record]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "the next change of partitions replaces it",
}

// Record is the file's content.
type Record struct {
	Version int       `json:"version"`
	Pending []Pending `json:"pending,omitempty"`
	// Borrowed are the devices that were whole before containers had partitions made of them. The record of allocations
	// knows that too, but does not outlast a reboot, as a GPU's MIG mode may.
	Borrowed []Borrowed `json:"borrowed,omitempty"`
	// Leases are only read. They move to the record of allocations at the next change to their kind.
	Leases []Lease `json:"leases,omitempty"`
	// Stale has the kinds whose specs have not been written since a change.
	Stale []string `json:"stale,omitempty"`
}

// ParentRef names a device that has partitions.
type ParentRef struct {
	Kind   string `json:"kind"`
	Parent string `json:"parent"`
}

// Borrowed is a device with its UUID, by which it is told from another that has its number after a reboot.
type Borrowed struct {
	ParentRef
	UUID string `json:"uuid,omitempty"`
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
	// Count is how many partitions the change makes, or 0 if that is not known.
	Count int `json:"count,omitempty"`
	// Boot is the kernel's boot ID. After another boot, whatever looks like the change's work is somebody else's.
	Boot string `json:"boot,omitempty"`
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

// Partition returns the lease as the record of allocations has it.
func (l Lease) Partition() *allocation.Partition {
	return &allocation.Partition{
		Kind: l.Kind, Parent: l.Parent, ID: l.ID, Template: l.Template, WasWhole: l.WasWhole, Together: l.Together,
	}
}

// Reserves reports whether d is a container's own partition that the record of allocations does not know of yet.
func (r Record) Reserves(d devices.Device) bool {
	return slices.ContainsFunc(r.Leases, func(l Lease) bool { return l.Partition().Reserves(d) }) ||
		slices.ContainsFunc(r.Pending, func(p Pending) bool { return p.RollBack && p.Made(d) })
}

// IsEmpty reports whether there is nothing to remember.
func (r Record) IsEmpty() bool { return len(r.Pending)+len(r.Borrowed)+len(r.Leases)+len(r.Stale) == 0 }

// Only returns the part that is about the kinds that keep accepts.
func (r Record) Only(keep func(kind string) bool) Record {
	r.Pending = lists.Filter(r.Pending, func(p Pending) bool { return keep(p.Kind) })
	r.Borrowed = lists.Filter(r.Borrowed, func(b Borrowed) bool { return keep(b.Kind) })
	r.Leases = lists.Filter(r.Leases, func(l Lease) bool { return keep(l.Kind) })
	r.Stale = lists.Filter(r.Stale, keep)
	return r
}

// File returns the record's path in a state directory.
func File(dir string) string { return filepath.Join(dir, "partitions.json") }

// Read returns an empty record where there is no file, and also beside an error.
func Read(dir string) (Record, error) {
	var r Record
	if err := format.Read(File(dir), &r); err != nil {
		return Record{}, err
	}
	return r, nil
}

// Replace stores r as the part about the kinds that isOwn accepts. Changes to other kinds may run meanwhile.
// It removes the file when there is nothing to remember, and replaces one that is damaged.
func (r Record) Replace(dir string, isOwn func(kind string) bool) error {
	lock, err := files.Lock(filepath.Join(dir, "partitions.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	stored, err := Read(dir)
	if err != nil && !errors.Is(err, files.ErrDamaged) {
		return err
	}
	others := stored.Only(func(kind string) bool { return !isOwn(kind) })
	all := Record{
		Version: format.Newest, Pending: append(others.Pending, r.Pending...), Borrowed: append(others.Borrowed, r.Borrowed...),
		Leases: append(others.Leases, r.Leases...), Stale: append(others.Stale, r.Stale...),
	}
	if all.IsEmpty() {
		return files.Remove(File(dir))
	}
	return format.Write(File(dir), all)
}
