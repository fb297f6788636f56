package claims

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/app/generate"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
)

// filePrefix gives names that davit.service neither takes for its own nor wakes up for.
const filePrefix = "davit-claim_"

// Folder keeps the specs of claims in a folder that others write to as well.
type Folder struct {
	dir string
	// numbers has, for each file, the node numbers that it was written for.
	numbers map[string]string
}

// NewFolder touches nothing yet.
func NewFolder(dir string) *Folder { return &Folder{dir: dir, numbers: map[string]string{}} }

// Write brings a claim's spec for one kind up to date. It also replaces an equal spec when
// nodeNumbers has changed, because some engines keep a node's numbers until then.
func (f *Folder) Write(uid types.UID, kind string, spec *specs.Spec, nodeNumbers string) error {
	content, err := cdi.Encode(spec, cdi.JSON)
	if err != nil {
		return err
	}
	path := filepath.Join(f.dir, filePrefix+string(uid)+"_"+rules.Slug(kind)+".json")
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) && f.numbers[path] == nodeNumbers {
		return nil
	}
	// Whoever holds this lock sweeps temporary files away.
	unlock, err := generate.Folder(f.dir).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := files.Write(path, content, 0o644); err != nil {
		return err
	}
	f.numbers[path] = nodeNumbers
	return nil
}

// Remove deletes the specs of the claims for which unwanted says so.
func (f *Folder) Remove(unwanted func(types.UID) bool) error {
	paths, err := specdir.List(f.dir)
	if err != nil {
		return err
	}
	for _, path := range paths {
		rest, ours := strings.CutPrefix(filepath.Base(path), filePrefix)
		if uid, _, _ := strings.Cut(rest, "_"); ours && unwanted(types.UID(uid)) {
			if err := files.Remove(path); err != nil {
				return err
			}
			delete(f.numbers, path)
		}
	}
	return nil
}
