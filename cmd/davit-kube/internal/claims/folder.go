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
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
)

// Prefix starts the names of one mode's specs, which davit.service does not take for its own.
type Prefix string

// The modes' prefixes.
const (
	ClaimSpecs  Prefix = "davit-claim_"
	PluginSpecs Prefix = "davit-plugin_"
)

// stagingDir is where a spec is written before it is moved up. Engines pass over it. In the folder itself,
// davit sweeps temporary files away under a lock, and waiting for that would make pods wait for davit.
const stagingDir = ".kube"

// Folder keeps the specs of claims in a folder that others write to as well.
type Folder struct {
	dir    string
	prefix Prefix
	// numbers has, for each file, the node numbers that it was written for.
	numbers map[string]string
}

// NewFolder touches nothing yet.
func NewFolder(dir string, prefix Prefix) *Folder {
	return &Folder{dir: dir, prefix: prefix, numbers: map[string]string{}}
}

func (f *Folder) path(uid types.UID, kind string) string {
	return filepath.Join(f.dir, string(f.prefix)+string(uid)+"_"+rules.Slug(kind)+".json")
}

// Write brings a claim's spec for one kind up to date. It also replaces an equal spec when
// nodeNumbers has changed, because some engines keep a node's numbers until then.
func (f *Folder) Write(uid types.UID, kind string, spec *specs.Spec, nodeNumbers string) error {
	content, err := cdi.Encode(spec, cdi.JSON)
	if err != nil {
		return err
	}
	path := f.path(uid, kind)
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) && f.numbers[path] == nodeNumbers {
		return nil
	}
	staged := filepath.Join(f.dir, stagingDir, "spec")
	if err := files.Write(staged, content, 0o644); err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(staged)) // one that stays does no harm
	f.numbers[path] = nodeNumbers
	return nil
}

// RemoveKind deletes one spec, if it is there.
func (f *Folder) RemoveKind(uid types.UID, kind string) error { return files.Remove(f.path(uid, kind)) }

// Remove deletes the specs of the claims for which unwanted says so.
func (f *Folder) Remove(unwanted func(types.UID) bool) error {
	paths, err := specdir.List(f.dir)
	if err != nil {
		return err
	}
	for _, path := range paths {
		rest, ours := strings.CutPrefix(filepath.Base(path), string(f.prefix))
		if uid, _, _ := strings.Cut(rest, "_"); ours && unwanted(types.UID(uid)) {
			if err := files.Remove(path); err != nil {
				return err
			}
			delete(f.numbers, path)
		}
	}
	return nil
}
