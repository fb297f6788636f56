// Package specdir reads the directories in which engines look for CDI specs, and finds kinds and devices in them.
package specdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text/devicename"
)

// The directories that engines read. A device in Dynamic overrides one in Static.
const (
	Static  = "/etc/cdi"
	Dynamic = "/run/cdi"
)

const (
	// maxSpecBytes is far above the spec of 4,096 devices.
	maxSpecBytes = 32 << 20
	// MaxYAMLBytes is lower, because the YAML parser needs up to 100 times a file's size in memory.
	MaxYAMLBytes = 1 << 20
)

// ErrLargeYAML refuses a spec of more than MaxYAMLBytes. Engines have no such limit.
var ErrLargeYAML = errors.New("it is over the limit of 1 MiB for YAML; use JSON")

const ownPrefix = "davit-"

// FileName is Davit's name for the spec of a kind.
func FileName(kind, extension string) string { return ownPrefix + rules.Slug(kind) + "." + extension }

// File is one spec file. It has Spec or Err.
type File struct {
	Path string
	Spec *specs.Spec
	Err  error
	// IsAdopted marks NVIDIA's spec as `nvidia-ctk cdi generate --output` writes it, under a name of its caller's.
	IsAdopted bool
	// index is that of the devices' names.
	index func() devicename.Index
}

// NewFile is for a spec that has been parsed or made.
func NewFile(path string, spec *specs.Spec) File {
	index := sync.OnceValue(func() devicename.Index { return devicename.NewIndex(Specs{{Spec: spec}}.Names()) })
	return File{Path: path, Spec: spec, index: index}
}

// IsOwn reports whether Davit wrote the file: its name is Davit's for the kind that it holds, or it is adopted.
func (f File) IsOwn() bool { return f.IsAdopted || f.Spec != nil && isNamedFor(f.Path, f.Spec.Kind) }

func isNamedFor(path, kind string) bool {
	return filepath.Base(path) == FileName(kind, filepath.Ext(path)[1:])
}

// List returns the spec files of a directory, which need not exist.
func List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); !entry.IsDir() && (extension == ".json" || extension == ".yaml") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, nil
}

// ReadOwn reads the files of a directory that are named like Davit's specs, or adopted.
func ReadOwn(dir string) ([]File, error) {
	paths, err := List(dir)
	return append(lists.Map(lists.Filter(paths, hasOwnPrefix), Read), Adopted(dir)...), err
}

// OwnKinds returns the kinds for which a directory has a spec of Davit's.
func OwnKinds(dir string) ([]string, error) {
	paths, err := List(dir)
	adopted := lists.Map(Adopted(dir), func(file File) string { return file.Spec.Kind })
	return lists.Without(lists.Union(lists.Map(paths, ownKind), adopted), []string{""}), err
}

func hasOwnPrefix(path string) bool { return strings.HasPrefix(filepath.Base(path), ownPrefix) }

// ReadAll reads every spec of a directory.
func ReadAll(dir string) ([]File, error) {
	paths, err := List(dir)
	return lists.Map(paths, Read), err
}

// Read parses one spec, in the syntax that its extension names. It passes over fields that it does not know.
// A spec that it returns has a kind, a device, and no null entry, but is not otherwise validated.
func Read(path string) File { return readWith(path, parse) }

func readWith(path string, parse func(path string, data []byte) File) File {
	// A FIFO must not hold up every container's start.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return File{Path: path, Err: err}
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && !isJSON(path) && info.Size() > MaxYAMLBytes && info.Size() <= maxSpecBytes {
		return File{Path: path, Err: fmt.Errorf("cannot read %s: %w", path, ErrLargeYAML)}
	}
	data, err := files.ReadAll(f, path, maxSpecBytes)
	if err != nil {
		return File{Path: path, Err: err}
	}
	file := parse(path, data)
	file.IsAdopted = file.Spec != nil && file.Spec.Kind == hookcall.NVIDIAKind && mayBeAdopted(path, data)
	return file
}

func mayBeAdopted(path string, data []byte) bool {
	return !hasOwnPrefix(path) && hookcall.AppearsIn(data)
}

// isWorthAdopting spares reading another tool's large spec. A large one of Davit's is JSON, which names its kind early.
func isWorthAdopting(path string) bool {
	if info, err := os.Stat(path); hasOwnPrefix(path) || err != nil || info.Size() <= MaxYAMLBytes {
		return !hasOwnPrefix(path)
	}
	return kindInHead(path) == hookcall.NVIDIAKind
}

// kindInHead returns the kind of a JSON spec that starts as Davit's do, or else "". It spares parsing the devices.
func kindInHead(path string) string {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 256))
	data, _, _ = bytes.Cut(data, []byte(`"devices"`))
	var head struct{ Kind string }
	_ = json.Unmarshal(append(data, `"devices": []}`...), &head) // any other start leaves the kind empty
	return head.Kind
}

// ownKind returns the kind of a spec of Davit's that is not adopted, or else "". The rest of the file may be damaged.
func ownKind(path string) string {
	if !hasOwnPrefix(path) {
		return ""
	}
	kind := kindInHead(path)
	if kind == "" {
		kind = cmp.Or(Read(path).Spec, &specs.Spec{}).Kind
	}
	if !isNamedFor(path, kind) {
		return ""
	}
	return kind
}

// Adopted reads a directory's adopted specs. It parses no other.
func Adopted(dir string) []File {
	paths, _ := List(dir) // engines pass over a directory that cannot be read
	files := lists.Map(lists.Filter(paths, isWorthAdopting), func(path string) File {
		return readWith(path, func(path string, data []byte) File {
			if !mayBeAdopted(path, data) {
				return File{}
			}
			return parse(path, data)
		})
	})
	return lists.Filter(files, File.IsOwn)
}

func parse(path string, data []byte) File {
	unmarshal := json.Unmarshal
	if !isJSON(path) {
		unmarshal = yaml.Unmarshal
	}
	spec := &specs.Spec{}
	err := unmarshal(data, spec)
	switch {
	case err != nil:
	case spec.Kind == "" || len(spec.Devices) == 0:
		err = errors.New("it has no kind or no device")
	case slices.ContainsFunc(Edits(spec), hasNullEntry):
		err = errors.New("it has an empty entry")
	default:
		return NewFile(path, spec)
	}
	return File{Path: path, Err: fmt.Errorf("%s is not a CDI spec: %w", path, err)}
}

func isJSON(path string) bool { return filepath.Ext(path) == ".json" }

func hasNullEntry(edits specs.ContainerEdits) bool {
	return slices.Contains(edits.DeviceNodes, nil) || slices.Contains(edits.Mounts, nil) ||
		slices.Contains(edits.Hooks, nil)
}

// Edits returns the edits that all of a spec's devices share, and then those of each device.
func Edits(spec *specs.Spec) []specs.ContainerEdits {
	all := []specs.ContainerEdits{spec.ContainerEdits}
	for _, device := range spec.Devices {
		all = append(all, device.ContainerEdits)
	}
	return all
}
