package partition

import (
	"path/filepath"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
)

var recordFormat = files.Versioned[record]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "delete it, then delete the partitions that stopped containers left",
}

// record is what no driver knows: which change was under way, and which partitions are containers' own.
type record struct {
	Version int             `json:"version"`
	Pending []pendingChange `json:"pending,omitempty"`
	Leases  []lease         `json:"leases,omitempty"`
	// Stale has the kinds whose specs have not been written since a change.
	Stale []string `json:"stale,omitempty"`
}

// parentRef names a device that has partitions.
type parentRef struct {
	Kind   string `json:"kind"`
	Parent string `json:"parent"`
}

// parentOf returns the parent of a partition. A whole device is its own parent.
func parentOf(d devices.Device) parentRef {
	if d.Partition != nil {
		return parentRef{d.Kind, d.Partition.Parent}
	}
	return parentRef{d.Kind, d.Name}
}

// pendingChange is recorded before a change and cleared after it, so a later run finds one only after a crash.
type pendingChange struct {
	parentRef
	// RollBack is set for a change that nobody would come back for. Recovery then deletes the partitions of
	// Template whose IDs are not in Before, and makes the device whole again if it WasWhole.
	RollBack bool     `json:"undo,omitempty"`
	Template string   `json:"template,omitempty"`
	Before   []string `json:"before,omitempty"`
	WasWhole bool     `json:"wasWhole,omitempty"`
}

// lease is a partition that lasts as long as one container.
type lease struct {
	parentRef
	Token    string    `json:"token"`
	ID       string    `json:"id"`
	Template string    `json:"template"`
	Since    time.Time `json:"since"`
	// WasWhole says that leases split the device, so the last one to go makes it whole.
	WasWhole bool `json:"wasWhole,omitempty"`
	// PID and Started name the container's first process, once there is one.
	PID     int    `json:"pid,omitempty"`
	Started string `json:"started,omitempty"`
	// Ended is set when the container has stopped, in case the partition cannot be deleted at once.
	Ended bool `json:"ended,omitempty"`
}

func recordFile(dir string) string { return filepath.Join(dir, "partitions.json") }

func readRecord(dir string) (record, error) {
	r := record{Version: recordFormat.Newest}
	err := recordFormat.Read(recordFile(dir), &r)
	return r, err
}

func (r record) write(dir string) error {
	if len(r.Pending)+len(r.Leases)+len(r.Stale) == 0 {
		return files.Remove(recordFile(dir))
	}
	return recordFormat.Write(recordFile(dir), r)
}
