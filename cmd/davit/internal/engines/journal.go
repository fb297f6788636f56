package engines

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/cmd/davit/internal/document"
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
	if dir := files.UserStateDir(os.Environ()); dir != "" && os.Geteuid() != 0 {
		return dir
	}
	return "/var/lib/davit"
}

func journalPath(stateDir string) string { return filepath.Join(stateDir, "configure.json") }

var journalFile = files.Versioned[journal]{
	Newest:    1,
	Mode:      0o600, // it holds copies of configs, and those may hold registry passwords
	IfDamaged: "it is the record of earlier changes. Move it away; --undo can then still take the wrapper out",
}

func readJournal(stateDir string) (journal, error) {
	j := journal{Version: journalFile.Newest}
	if err := journalFile.Read(journalPath(stateDir), &j); err != nil {
		return j, err
	}
	for _, s := range j.Steps {
		for i, c := range s.Changes {
			if len(c.Key) == 0 || c.Existing < 0 {
				return j, journalFile.Damaged(journalPath(stateDir), errors.New("a change names no setting"))
			}
			for _, value := range []*any{&s.Changes[i].New, &s.Changes[i].Old} {
				number, _ := (*value).(json.Number)
				if integer, err := number.Int64(); err == nil && s.Format == document.TOML {
					*value = integer // as the TOML parser returns it
				}
			}
		}
	}
	return j, nil
}

func (j journal) write(stateDir string) error {
	if len(j.Steps) == 0 {
		return files.Remove(journalPath(stateDir))
	}
	return journalFile.Write(journalPath(stateDir), j)
}

// lock makes runs take turns. It ends when the result is closed.
func lock(stateDir string) (*os.File, error) {
	file, err := files.Lock(filepath.Join(stateDir, "configure.lock"))
	if err != nil {
		return nil, fmt.Errorf("cannot keep a record for --undo: %w", err)
	}
	return file, nil
}

// CheckJournal returns the path of the record that --undo goes by, and why it cannot be read, if so.
func CheckJournal(stateDir string) (path string, err error) {
	_, err = readJournal(stateDir)
	return journalPath(stateDir), err
}
