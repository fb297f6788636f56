package specdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"tags.cncf.io/container-device-interface/specs-go"
)

// Rival is another tool's spec for a kind.
type Rival struct {
	Path string
	// Err is set if the file is too large to be read, and only mentions the kind.
	Err error
}

// Rivals returns another tool's spec for each of the kinds that has one. It holds one file in memory at a time.
func (c Catalog) Rivals(kinds []string) map[string]Rival {
	rivals := map[string]Rival{}
	for _, dir := range c {
		paths, _ := List(dir) // engines pass over a directory that cannot be read
		for _, path := range paths {
			if !mayBeRival(path, kinds) {
				continue
			}
			file := readWith(path, parseForKind)
			if file.Spec != nil && !file.IsOwn() && slices.Contains(kinds, file.Spec.Kind) {
				rivals[file.Spec.Kind] = Rival{Path: path}
			}
			for _, kind := range kinds {
				if rivals[kind].Path == "" && file.MayHave(kind) {
					rivals[kind] = Rival{path, file.Err}
				}
			}
		}
	}
	return rivals
}

// mayBeRival rules most files out by their first bytes.
func mayBeRival(path string, kinds []string) bool {
	kind := kindInHead(path)
	return kind == "" || slices.Contains(kinds, kind) && !isNamedFor(path, kind)
}

// MayHave reports whether the file is another tool's YAML that is too large to be read, and mentions the kind.
func (f File) MayHave(kind string) bool {
	if !errors.Is(f.Err, ErrLargeYAML) || hasOwnPrefix(f.Path) {
		return false
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	// Each window overlaps the next by the length of the kind.
	window := make([]byte, MaxYAMLBytes+len(kind))
	for offset := int64(0); err == nil; offset += MaxYAMLBytes {
		var n int
		if n, err = file.ReadAt(window, offset); bytes.Contains(window[:n], []byte(kind)) {
			return true
		}
	}
	return false
}

// parseForKind leaves out the devices of a large JSON spec, which would take many times the file's size in memory.
func parseForKind(path string, data []byte) File {
	if !isJSON(path) || len(data) <= MaxYAMLBytes {
		return parse(path, data)
	}
	var head struct{ Kind string }
	if err := json.Unmarshal(data, &head); err != nil {
		return File{Path: path, Err: err}
	}
	return File{Path: path, Spec: &specs.Spec{Kind: head.Kind}}
}
