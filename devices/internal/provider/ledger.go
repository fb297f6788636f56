package provider

import (
	"path/filepath"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/files"
)

var ledgerFormat = files.Versioned[ledger]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "remove the partitions with the vendor's tool, then delete the file",
}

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
	// Type is one of partitionTypes. The first release did not record it.
	Type string `json:"type,omitempty"`
	// Removing is set from before the library is asked to remove it.
	Removing bool `json:"removing,omitempty"`
	// ByTemplate is set with Removing once the library is known not to have the UUID.
	ByTemplate bool `json:"byTemplate,omitempty"`
}

func (r record) stays() bool { return !r.Removing }

func (b *backend) stateFile(suffix string) string {
	return filepath.Join(b.host.StateDir, "providers", rules.Slug(b.block.Kind)+suffix)
}

func (b *backend) readLedger() (ledger, error) {
	boot := b.host.System.BootID()
	var l ledger
	if err := ledgerFormat.Read(b.stateFile(".json"), &l); err != nil || l.Version == 0 || l.Boot != boot {
		return ledger{Version: ledgerFormat.Newest, Boot: boot}, err
	}
	return l, nil
}

func (b *backend) writeLedger(l ledger) error { return ledgerFormat.Write(b.stateFile(".json"), l) }
