package generate

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

const specMode = 0o644

// SpecFile is a spec as it should be on disk. All of Davit's specs are written through it, also those of pods.
type SpecFile struct {
	Path    string
	Content []byte
	// NodeNumbers is the Digest of the spec's nodes.
	NodeNumbers string
}

// Update replaces the file unless it is right, and was written for the same NodeNumbers:
// some engines keep a node's numbers until its spec is replaced. It takes no lock.
func (f SpecFile) Update(writtenFor string) (err error) {
	if hasContent, hasMode := f.compare(); hasContent && hasMode && writtenFor == f.NodeNumbers {
		return nil
	}
	// Whoever takes the directory's lock sweeps temporary files away, including that of a writer without the lock.
	const attempts = 10
	for range attempts {
		if err = files.Write(f.Path, f.Content, specMode); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (f SpecFile) compare() (hasContent, hasMode bool) {
	info, err := os.Stat(f.Path)
	if err != nil || info.Size() != int64(len(f.Content)) {
		return false, false
	}
	content, _ := os.ReadFile(f.Path)
	return bytes.Equal(content, f.Content), info.Mode().Perm() == specMode
}

// Digest changes whenever one of the nodes gets other numbers.
func Digest(nodes map[string]hostfs.Node) string {
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		fmt.Fprintln(digest, name, nodes[name].Numbers())
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}
