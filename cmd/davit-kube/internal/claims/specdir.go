package claims

import (
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/cmd/internal/generate"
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

// SpecDir keeps one mode's specs in a directory that others write to as well.
// It does not take the directory's lock, which would make pods wait for davit.
type SpecDir struct {
	dir    string
	prefix Prefix
	// numbers has, for each file, the node numbers that it was written for.
	numbers map[string]string
}

// NewSpecDir touches nothing yet.
func NewSpecDir(dir string, prefix Prefix) *SpecDir {
	return &SpecDir{dir: dir, prefix: prefix, numbers: map[string]string{}}
}

func (d *SpecDir) path(uid types.UID, kind string) string {
	return filepath.Join(d.dir, string(d.prefix)+string(uid)+"_"+rules.Slug(kind)+".json")
}

// Write brings a claim's spec for one kind up to date. nodeNumbers is the generate.Digest of its nodes.
func (d *SpecDir) Write(uid types.UID, kind string, spec *specs.Spec, nodeNumbers string) error {
	content, err := cdi.Encode(spec, cdi.JSON)
	if err != nil {
		return err
	}
	file := generate.SpecFile{Path: d.path(uid, kind), Content: content, NodeNumbers: nodeNumbers}
	if err := file.Update(d.numbers[file.Path]); err != nil {
		return err
	}
	d.numbers[file.Path] = nodeNumbers
	return nil
}

// RemoveKind deletes one spec, if it is there.
func (d *SpecDir) RemoveKind(uid types.UID, kind string) error {
	return files.Remove(d.path(uid, kind))
}

// Remove deletes the specs of the claims for which unwanted says so.
func (d *SpecDir) Remove(unwanted func(types.UID) bool) error {
	paths, err := specdir.List(d.dir)
	if err != nil {
		return err
	}
	for _, path := range paths {
		rest, ours := strings.CutPrefix(filepath.Base(path), string(d.prefix))
		if uid, _, _ := strings.Cut(rest, "_"); ours && unwanted(types.UID(uid)) {
			if err := files.Remove(path); err != nil {
				return err
			}
			delete(d.numbers, path)
		}
	}
	return nil
}
