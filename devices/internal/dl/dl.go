// Package dl owns the border to C: it finds vendor libraries below any root, loads them without cgo, binds their
// functions, and converts what they return.
package dl

import (
	"cmp"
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

// OnLoad is told of each library before any of its code runs, so that the report of a crash can name it.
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
// nor the vendor's directories, and LD_LIBRARY_PATH would also bring in that root's C library.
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

// Load is Open followed by Bind.
func Load(calls any, root hostfs.FS, name string, dirs ...string) (*Library, error) {
	library, err := Open(root, name, dirs...)
	if err != nil {
		return nil, err
	}
	return library, library.Bind(calls)
}

// Bind sets the function fields of the struct that calls points to. A field names its C function in a tag:
//
//	count func(*uint32) int32 `required:"getCount"`
//	name  func(*byte) int32   `optional:"getName_v2 getName"`
//
// Of several names, the first that the library has is taken. A field stays nil if it has none, which for a
// required one is an error.
func (l *Library) Bind(calls any) error {
	var missing []string
	for field, value := range reflect.ValueOf(calls).Elem().Fields() {
		required := field.Tag.Get("required")
		symbols := strings.Fields(cmp.Or(required, field.Tag.Get("optional")))
		// Only a pointer made from the field's address can set an unexported field.
		function := reflect.NewAt(field.Type, value.Addr().UnsafePointer()).Interface()
		if !l.Lookup(function, symbols...) && required != "" {
			missing = append(missing, symbols[0])
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s lacks %s; upgrade or reinstall it", l.Path, strings.Join(missing, ", "))
	}
	return nil
}

// Lookup sets the function variable that function points to, if the library has one of the symbols.
func (l *Library) Lookup(function any, symbols ...string) bool {
	for _, symbol := range symbols {
		if address, err := purego.Dlsym(l.handle, symbol); err == nil && address != 0 {
			purego.RegisterFunc(function, address)
			return true
		}
	}
	return false
}
