package partition

import (
	"path/filepath"
	"time"

	"github.com/davit-project/davit/internal/sys/files"
)

var stateFormat = files.Versioned[state]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "delete it, then delete the partitions that stopped containers left",
}

// state is what no driver knows: which change was under way, and which partitions are containers' own.
type state struct {
	Version int       `json:"version"`
	Pending []pending `json:"pending,omitempty"`
	Leases  []lease   `json:"leases,omitempty"`
	// Stale has the kinds whose specs have not been written since a change.
	Stale []string `json:"stale,omitempty"`
}

// place is a device that has partitions.
type place struct {
	Kind   string `json:"kind"`
	Parent string `json:"parent"`
}

// pending is written before a change and cleared after it.
type pending struct {
	place
	// Undo is set for a creation that nobody would come back for. Before has the IDs that were there.
	Undo     bool     `json:"undo,omitempty"`
	Template string   `json:"template,omitempty"`
	Before   []string `json:"before,omitempty"`
	WasWhole bool     `json:"wasWhole,omitempty"`
}

// lease is a partition that lasts as long as one container.
type lease struct {
	place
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

func stateFile(dir string) string { return filepath.Join(dir, "partitions.json") }

func readState(dir string) (state, error) {
	s := state{Version: stateFormat.Newest}
	err := stateFormat.Read(stateFile(dir), &s)
	return s, err
}

func (s state) write(dir string) error {
	if len(s.Pending)+len(s.Leases)+len(s.Stale) == 0 {
		return files.Remove(stateFile(dir))
	}
	return stateFormat.Write(stateFile(dir), s)
}
