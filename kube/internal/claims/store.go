// Package claims remembers the claims that are prepared on a node, and makes their CDI specs.
package claims

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/kube/internal/offer"
)

// format is the version of the files that this release writes.
const format = 1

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

// Grant is one device of a claim.
type Grant struct {
	Request string    `json:"request"`
	Device  offer.Ref `json:"device"`
	// Admin is access for monitoring, which keeps no other claim from the device.
	Admin bool `json:"admin,omitempty"`
}

type record struct {
	Format int `json:"format"`
	Claim
}

// Store is a folder with a file for each claim. It has one user at a time.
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
		claim, err := s.read(types.UID(uid))
		if err != nil {
			return nil, err
		}
		s.claims[claim.UID] = claim
	}
	return s, nil
}

func (s *Store) read(uid types.UID) (Claim, error) {
	data, err := os.ReadFile(s.Path(uid))
	if err != nil {
		return Claim{}, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Format > format:
		return Claim{}, fmt.Errorf("%s has format %d, and this davit-kube reads up to %d; run the newer release", s.Path(uid), r.Format, format)
	case err != nil || r.Format < 1 || r.UID != uid:
		return Claim{}, fmt.Errorf("%s is damaged; delete the pods that use that claim, and then the file", s.Path(uid))
	}
	return r.Claim, nil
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
	return slices.SortedFunc(maps.Values(s.claims), func(a, b Claim) int { return strings.Compare(string(a.UID), string(b.UID)) })
}

// Put stores a claim durably.
func (s *Store) Put(claim Claim) error {
	data, err := json.MarshalIndent(record{format, claim}, "", "  ")
	if err == nil {
		err = files.Write(s.Path(claim.UID), append(data, '\n'), 0o600)
	}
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
