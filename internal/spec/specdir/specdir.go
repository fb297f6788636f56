// Package specdir reads the folders in which engines look for CDI specs.
package specdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/files"
)

// The folders that engines read. A device in Dynamic overrides one in Static.
const (
	Static  = "/etc/cdi"
	Dynamic = "/run/cdi"
)

// maxSpecBytes is far above the spec of 4,096 devices.
const maxSpecBytes = 32 << 20

// FileName is Davit's name for the spec of a kind.
func FileName(kind, extension string) string { return "davit-" + rules.Slug(kind) + "." + extension }

// File is one spec file. It has Spec or Err.
type File struct {
	Path string
	Data []byte
	Spec *specs.Spec
	Err  error
}

// IsOwn reports whether Davit wrote the file: its name is Davit's for the kind that it holds.
func (f File) IsOwn() bool {
	name := filepath.Base(f.Path)
	return f.Spec != nil && name == FileName(f.Spec.Kind, filepath.Ext(name)[1:])
}

// List returns the spec files of a folder, which need not exist.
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

// ReadAll reads every spec of a folder.
func ReadAll(dir string) ([]File, error) {
	paths, err := List(dir)
	files := make([]File, len(paths))
	for i, path := range paths {
		files[i] = Read(path)
	}
	return files, err
}

// Read parses one spec. It does not validate it, and passes over fields that it does not know.
func Read(path string) File {
	file := File{Path: path}
	// A FIFO must not hold up every container's start.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer f.Close()
		file.Data, err = files.ReadAll(f, path, maxSpecBytes)
	}
	if file.Err = err; err != nil {
		return file
	}
	var spec specs.Spec
	// Engines read either syntax under either extension. JSON is tried first because it is far quicker.
	if err = json.Unmarshal(file.Data, &spec); err != nil {
		spec = specs.Spec{}
		err = yaml.Unmarshal(file.Data, &spec)
	}
	if err == nil && (spec.Kind == "" || len(spec.Devices) == 0) {
		err = errors.New("it has no kind or no device")
	}
	if err != nil {
		file.Err = fmt.Errorf("%s is not a CDI spec: %w", path, err)
		return file
	}
	file.Spec = &spec
	return file
}
