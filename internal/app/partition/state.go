package partition

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/davit-project/davit/internal/sys/files"
)

const stateVersion = 1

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

// HasState reports whether an earlier run left anything to look after.
func HasState(dir string) bool {
	_, err := os.Stat(stateFile(dir))
	return err == nil
}

func readState(dir string) (state, error) {
	data, err := os.ReadFile(stateFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return state{Version: stateVersion}, nil
	}
	var s state
	if err != nil {
		return s, err
	}
	switch err := json.Unmarshal(data, &s); {
	case s.Version > stateVersion:
		return s, fmt.Errorf("%s has version %d, and this Davit reads up to %d; upgrade Davit", stateFile(dir), s.Version, stateVersion)
	case err != nil || s.Version < 1:
		return s, fmt.Errorf("%s is damaged; delete it, then delete the partitions that stopped containers left", stateFile(dir))
	}
	return s, nil
}

func (s state) write(dir string) error {
	if len(s.Pending)+len(s.Leases)+len(s.Stale) == 0 {
		return files.Remove(stateFile(dir))
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(stateFile(dir), data, 0o644)
}

// lock waits until no other Davit changes partitions. Closing the file, or dying, releases it.
func lock(dir string) (*os.File, error) {
	file, err := files.Lock(filepath.Join(dir, "partitions.lock"), os.O_RDWR)
	if err != nil {
		return nil, fmt.Errorf("%w; changing partitions needs root", err)
	}
	return file, nil
}
