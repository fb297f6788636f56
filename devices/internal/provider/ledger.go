package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/files"
)

const ledgerVersion = 1

// ledger remembers the partitions that Davit made, because the ABI has no call that lists them.
type ledger struct {
	Version int `json:"version"`
	// Boot is when they were made. They are taken to end with it.
	Boot       string   `json:"boot"`
	Partitions []record `json:"partitions"`
}

// record is a partition as the library returned it.
type record struct {
	Parent   string   `json:"parent"`
	Number   int      `json:"number"`
	ID       string   `json:"id"`
	UUID     string   `json:"uuid"`
	Template string   `json:"template"`
	Env      []string `json:"env,omitempty"`
	Nodes    []string `json:"nodes,omitempty"`
	// Removing is set from before the library is asked to remove it.
	Removing bool `json:"removing,omitempty"`
}

func (b *backend) stateFile(suffix string) string {
	return filepath.Join(b.host.StateDir, "providers", rules.Slug(b.block.Kind)+suffix)
}

func (b *backend) readLedger() (ledger, error) {
	empty := ledger{Version: ledgerVersion, Boot: b.host.System.Text("/proc/sys/kernel/random/boot_id")}
	file := b.stateFile(".json")
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return empty, nil
	} else if err != nil {
		return empty, err
	}
	var l ledger
	switch err := json.Unmarshal(data, &l); {
	case l.Version > ledgerVersion:
		return empty, fmt.Errorf("%s has version %d, and this Davit reads up to %d; upgrade Davit", file, l.Version, ledgerVersion)
	case err != nil || l.Version < 1:
		return empty, fmt.Errorf("%s is damaged; remove the partitions with the vendor's tool, then delete the file", file)
	case l.Boot != empty.Boot:
		return empty, nil
	}
	return l, nil
}

func (b *backend) writeLedger(l ledger) error {
	data, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(b.stateFile(".json"), data, 0o644)
}
