package generate

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text/devicename"
)

const lockFile = ".davit-lock"

// Dir is a directory in which Davit keeps specs.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) specPath(kind string, format cdi.Format) string {
	return d.path(specdir.FileName(kind, string(format)))
}

// lock waits until no other Davit writes to the directory, which it makes if need be.
func (d Dir) lock() (*os.File, error) {
	lock, err := files.Lock(d.path(lockFile))
	if err != nil {
		return nil, d.unwritable(err)
	}
	files.Sweep(string(d))
	d.relabel()
	return lock, nil
}

func (d Dir) unwritable(err error) error {
	return fmt.Errorf("cannot write specs to %s: %w; run as root, or choose another directory with --output-dir", d, err)
}

// lockKind waits until no other Davit renews the kind's spec. Each kind has a byte of the lock file.
func (d Dir) lockKind(kind devicename.Kind) (*os.File, error) {
	lock, err := files.LockRange(d.path(lockFile), int64(crc32.ChecksumIEEE([]byte(kind))), 1)
	if err != nil {
		return nil, d.unwritable(err)
	}
	return lock, nil
}

// Kinds returns the kinds for which the directory has a spec of Davit's, except davit.dev/gpu.
// It waits for a run that is writing.
func (d Dir) Kinds() ([]string, error) {
	lock, err := d.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return d.kinds()
}

func (d Dir) kinds() ([]string, error) {
	kinds, err := specdir.OwnKinds(string(d))
	if err != nil {
		return nil, fmt.Errorf("cannot read the specs: %w", err)
	}
	// An earlier release wrote YAML of any size, whose kind only the record still tells.
	origins, _ := d.origins()
	for _, kind := range slices.Sorted(maps.Keys(origins)) {
		if info, err := os.Stat(d.specPath(kind, cdi.YAML)); err == nil && info.Size() > specdir.MaxYAMLBytes {
			kinds = append(kinds, kind)
		}
	}
	return lists.Without(lists.Union(kinds), []string{devices.AnyGPUKind}), nil
}

// ownSpecs returns those that Davit made from an inventory, so not that of davit.dev/gpu.
func (d Dir) ownSpecs() (own []*specs.Spec, _ error) {
	found, err := specdir.ReadOwn(string(d))
	if err != nil {
		return nil, fmt.Errorf("cannot read the specs: %w", err)
	}
	for _, file := range found {
		if file.IsOwn() && file.Spec.Kind != devices.AnyGPUKind {
			own = append(own, file.Spec)
		}
	}
	return own, nil
}

// Rivals returns other tools' specs for the kinds.
func (d Dir) Rivals(kinds ...string) map[string]specdir.Rival { return d.catalog().Rivals(kinds) }

// catalog is every directory that engines read along with this one, which is the last.
func (d Dir) catalog() specdir.Catalog {
	if slices.ContainsFunc(specdir.Default(), d.is) {
		return append(slices.DeleteFunc(specdir.Default(), d.is), string(d))
	}
	return specdir.Catalog{string(d)}
}

// adopted returns the paths of a kind's adopted specs, of which those in this directory are the first.
func (d Dir) adopted(kind string) (paths []string) {
	if kind != hookcall.NVIDIAKind {
		return nil
	}
	for _, dir := range slices.Backward(d.catalog()) {
		paths = append(paths, lists.Map(specdir.Adopted(dir), func(file specdir.File) string { return file.Path })...)
	}
	return paths
}

func (d Dir) is(other string) bool {
	return filepath.Clean(string(d)) == other || files.Same(string(d), other)
}

// hasFileFor reports whether a file has Davit's name for a kind's spec.
func (d Dir) hasFileFor(kind devicename.Kind) bool {
	paths, err := specdir.List(string(d))
	return err != nil || slices.ContainsFunc(paths, func(path string) bool {
		return strings.ToLower(filepath.Base(path)) == specdir.FileName(string(kind), filepath.Ext(path)[1:])
	})
}
