// Package dl loads vendor libraries without cgo, from any root, and converts their strings.
package dl

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// ErrNotFound means that the host does not have the library.
var ErrNotFound = errors.New("not installed")

// OnLoad is told of each library before any of its code runs, so that a crash can be laid at its door.
var OnLoad = func(string) {}

// Library is a loaded library.
type Library struct {
	// Path is below the root that it was loaded from.
	Path   string
	handle uintptr
}

// Open loads the library that Find finds.
func Open(root hostfs.FS, name string, dirs ...string) (*Library, error) {
	found, ok := Find(root, name, dirs...)
	if !ok {
		return nil, fmt.Errorf("%s is %w", name, ErrNotFound)
	}
	OnLoad(root.LinkPath(found))
	preload(root, found, dirs, map[string]bool{})
	handle, err := purego.Dlopen(root.Path(found), purego.RTLD_LAZY|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w; reinstall it", root.LinkPath(found), err)
	}
	return &Library{Path: found, handle: handle}, nil
}

// preload loads what a library needs, deepest first. The system's loader knows neither the root
// nor the vendor's folders, and LD_LIBRARY_PATH would also bring in that root's C library.
func preload(root hostfs.FS, file string, dirs []string, seen map[string]bool) {
	library, _ := describe(root.Path(file))
	dirs = slices.Concat([]string{path.Dir(root.Resolve(file))}, dirs)
	for _, name := range library.Needed {
		if name == "" || seen[name] || elfinfo.IsCLibrary(name) {
			continue
		}
		seen[name] = true
		if found, ok := Find(root, name, dirs...); ok {
			preload(root, found, dirs, seen)
			// If this fails, so does the library that needs it, with the better message.
			_, _ = purego.Dlopen(root.Path(found), purego.RTLD_LAZY|purego.RTLD_GLOBAL)
		}
	}
}

// Lookup binds *function to the first of the symbols that the library has, and leaves it nil if it has none.
func (l *Library) Lookup(function any, symbols ...string) bool {
	for _, symbol := range symbols {
		if address, err := purego.Dlsym(l.handle, symbol); err == nil && address != 0 {
			purego.RegisterFunc(function, address)
			return true
		}
	}
	return false
}

// Bind looks up each function of a struct whose tag names symbols: `optional:"name olderName"`, or
// `required:"name"` for one without which the library is of no use. It goes into embedded structs too.
func Bind[Calls any](l *Library, calls *Calls) error {
	var missing []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Calls]()) {
		required := field.Tag.Get("required")
		symbols := strings.Fields(required + field.Tag.Get("optional"))
		if len(symbols) == 0 {
			continue
		}
		// Going by the address lets the field be unexported.
		address := reflect.ValueOf(calls).Elem().FieldByIndex(field.Index).Addr().UnsafePointer()
		if !l.Lookup(reflect.NewAt(field.Type, address).Interface(), symbols...) && required != "" {
			missing = append(missing, symbols[0])
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s lacks %s; upgrade or reinstall it", l.Path, strings.Join(missing, ", "))
	}
	return nil
}

// String reads a C string from a fixed array, whether or not it is terminated, as valid UTF-8.
func String(array []byte) string {
	content, _, _ := bytes.Cut(array, []byte{0})
	return strings.ToValidUTF8(strings.TrimSpace(string(content)), "\uFFFD")
}
