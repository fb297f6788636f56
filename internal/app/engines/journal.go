package engines

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
	"github.com/davit-project/davit/internal/sys/files"
)

// journal records every edit, oldest first, so that it can be undone wherever its file is.
type journal struct {
	Version int    `json:"version"`
	Steps   []step `json:"steps"`
}

// step is one run's edit of one file.
type step struct {
	Engine Engine `json:"engine"`
	// Main is the config that the user asked about; Path may be one of its drop-ins or imports.
	Main    string          `json:"main"`
	Path    string          `json:"path"`
	Format  document.Format `json:"format"`
	Created bool            `json:"created,omitempty"`
	NewDirs []string        `json:"newDirs,omitempty"`
	Before  []byte          `json:"before"`
	After   []byte          `json:"after"`
	Changes []change        `json:"changes"`
}

// DefaultStateDir returns where this user's edits are recorded.
func DefaultStateDir() string {
	if dir := os.Getenv("DAVIT_STATE_DIR"); dir != "" {
		return dir
	}
	if os.Geteuid() != 0 {
		if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
			return filepath.Join(dir, "davit")
		}
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, ".local/state/davit")
		}
	}
	return "/var/lib/davit"
}

func journalPath(stateDir string) string { return filepath.Join(stateDir, "configure.json") }

func readJournal(stateDir string) (journal, error) {
	j := journal{Version: 1}
	data, err := os.ReadFile(journalPath(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return j, err
	}
	if !j.decode(data) {
		return j, fmt.Errorf("%s, the record of earlier changes, is damaged or from a newer Davit. "+
			"Move it away; --undo can then still take the wrapper out", journalPath(stateDir))
	}
	return j, nil
}

// decode reports whether data is a whole journal of this version.
func (j *journal) decode(data []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(j) != nil || j.Version != 1 {
		return false
	}
	for _, s := range j.Steps {
		for i, c := range s.Changes {
			if len(c.Key) == 0 || c.Existing < 0 {
				return false
			}
			number, _ := c.New.(json.Number)
			if integer, err := number.Int64(); err == nil && s.Format == document.TOML {
				s.Changes[i].New = integer // as the TOML parser returns it
			}
		}
	}
	return true
}

func (j journal) write(stateDir string) error {
	if len(j.Steps) == 0 {
		return files.Remove(journalPath(stateDir))
	}
	data, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return err
	}
	// It holds copies of configs, and those may hold registry passwords.
	return files.Write(journalPath(stateDir), append(data, '\n'), 0o600)
}

// lock makes runs take turns. It ends when the result is closed.
func lock(stateDir string) (*os.File, error) {
	if err := files.MkdirAll(stateDir); err != nil {
		return nil, fmt.Errorf("cannot keep a record for --undo: %w", err)
	}
	dir, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		dir.Close()
		return nil, fmt.Errorf("lock %s: %w", stateDir, err)
	}
	return dir, nil
}
