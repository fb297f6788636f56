// Package claims remembers the claims that are prepared on a node, and makes the CDI specs of claims
// and of the device plugin.
package claims

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/internal/sys/files"
)

// Only a claim with a share of memory has the second format, so that an older driver does not give it the whole device.
const wholeFormat, sharesFormat = 1, 2

var recordFormat = files.Versioned[record]{
	Newest:    sharesFormat,
	Mode:      0o600,
	IfDamaged: "delete the pods that use that claim, and then the file",
}

// Claim is a prepared ResourceClaim. It names devices, and leaves what they need to the next
// probe, because a reboot may give them other nodes.
type Claim struct {
	UID       types.UID `json:"uid"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	// Boot identifies the boot of the node during which it was last prepared.
	Boot   string  `json:"boot,omitempty"`
	Grants []Grant `json:"grants"`
}

func (c Claim) String() string { return c.Namespace + "/" + c.Name }

// IsFromBefore reports whether the claim is known to have been prepared during another boot than this one.
func (c Claim) IsFromBefore(boot string) bool { return boot != "" && c.Boot != "" && c.Boot != boot }

// Grant is one device of a claim.
type Grant struct {
	Request string    `json:"request"`
	Device  offer.Ref `json:"device"`
	// Admin is access for monitoring, which keeps no other claim from the device.
	Admin bool `json:"admin,omitempty"`
	// MemoryBytes is set for a part of the device.
	MemoryBytes uint64 `json:"memoryBytes,omitempty"`
	// ShareID is the scheduler's name for a grant of a device that is offered in parts.
	ShareID *types.UID `json:"shareID,omitempty"`
}

type record struct {
	Format int `json:"format"`
	Claim
}

// Store is a directory with a file for each claim. It has one user at a time.
type Store struct {
	dir    string
	claims map[types.UID]Claim
}

// Open reads a store. It fails at a file that it cannot read, whose devices may be in use.
func Open(dir string) (*Store, error) {
	if err := files.MkdirAll(dir); err != nil {
		return nil, err
	}
	files.Sweep(dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, claims: map[types.UID]Claim{}}
	for _, entry := range entries {
		uid, ok := strings.CutSuffix(entry.Name(), ".json")
		if !ok {
			continue
		}
		var r record
		path := filepath.Join(dir, entry.Name())
		if err := recordFormat.Read(path, &r); err != nil {
			return nil, err
		}
		if string(r.UID) != uid {
			return nil, recordFormat.Damaged(path, errors.New("it holds another claim"))
		}
		s.claims[r.UID] = r.Claim
	}
	return s, nil
}

// Path returns a claim's file.
func (s *Store) Path(uid types.UID) string { return filepath.Join(s.dir, string(uid)+".json") }

// Get returns a claim, if it is prepared.
func (s *Store) Get(uid types.UID) (Claim, bool) {
	claim, ok := s.claims[uid]
	return claim, ok
}

// All returns the claims, always in the same order.
func (s *Store) All() []Claim {
	return slices.SortedFunc(maps.Values(s.claims), func(a, b Claim) int { return cmp.Compare(a.UID, b.UID) })
}

// Put stores a claim durably.
func (s *Store) Put(claim Claim) error {
	r := record{wholeFormat, claim}
	if slices.ContainsFunc(claim.Grants, func(g Grant) bool { return g.MemoryBytes > 0 }) {
		r.Format = sharesFormat
	}
	err := recordFormat.Write(s.Path(claim.UID), r)
	if err == nil {
		s.claims[claim.UID] = claim
	}
	return err
}

// Delete forgets a claim. An unknown one is no error.
func (s *Store) Delete(uid types.UID) error {
	if _, ok := s.claims[uid]; !ok {
		return nil
	}
	err := files.Remove(s.Path(uid))
	if err == nil {
		delete(s.claims, uid)
	}
	return err
}
