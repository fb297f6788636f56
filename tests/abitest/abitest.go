// Package abitest compares a binding with its vendor's header, since a binding and a simulator
// that were written from the same mistake agree with each other.
//
// The sizes, offsets and constants of the Go side are spelled as C assertions. They must equal
// testdata/NAME.txt, and must compile against the header wherever one is found. -update rewrites
// the file only after they have compiled, so it also guards bindings whose header is not at hand.
package abitest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/tests/need"
)

var update = flag.Bool("update", false, "rewrite the recorded layouts, if the vendor's header agrees")

// Binding is what Davit believes of one header.
type Binding struct {
	// Headers are included in order. They are looked for in $DAVIT_HEADERS, a list of directories, and then in Dirs.
	Headers []string
	// Dirs are patterns, absolute or below the tools directory, for headers that `make setup` installs.
	// Those must be there.
	Dirs []string
	// CPlusPlus is for headers that a C compiler does not take.
	CPlusPlus bool
	// Structs gives the Go type of each C type. Fields name theirs in a `c` tag.
	Structs   map[string]reflect.Type
	Constants map[string]int64
	// Functions gives the C type of each.
	Functions map[string]string
}

func (b Binding) assertions() string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.Structs)) {
		fmt.Fprintf(&out, "sizeof(%s) == %d\n", name, b.Structs[name].Size())
		fields(&out, name, b.Structs[name], 0)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Constants)) {
		fmt.Fprintf(&out, "%s == %d\n", name, b.Constants[name])
	}
	for _, name := range slices.Sorted(maps.Keys(b.Functions)) {
		fmt.Fprintf(&out, "TYPE(%s, %s)\n", name, b.Functions[name])
	}
	return out.String()
}

func fields(out *strings.Builder, name string, t reflect.Type, base uintptr) {
	for field := range t.Fields() {
		if tag := field.Tag.Get("c"); tag != "" {
			fmt.Fprintf(out, "FIELD(%s, %s, %d, %d)\n", name, tag, base+field.Offset, field.Type.Size())
		} else if field.Anonymous {
			fields(out, name, field.Type, base+field.Offset)
		}
	}
}

func (b Binding) headerDirs(t *testing.T) (dirs []string, found bool) {
	dirs = filepath.SplitList(os.Getenv("DAVIT_HEADERS"))
	for _, pattern := range b.Dirs {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(need.ToolsDir(), pattern)
		}
		matches, _ := filepath.Glob(pattern)
		dirs = append(dirs, matches...)
	}
	found = slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, b.Headers[0]))
		return err == nil
	})
	need.That(t, found || len(b.Dirs) == 0, "needs %s: run make setup", b.Headers[0])
	return dirs, found
}

// Check uses the compiler in $CC, so that a cross compiler checks another machine's layout.
func Check(t *testing.T, name string, b Binding) {
	t.Helper()
	assertions := b.assertions()
	file := filepath.Join("testdata", name+".txt")
	if dirs, found := b.headerDirs(t); found {
		compile(t, b, dirs, assertions)
		t.Logf("%d assertions hold against %s", strings.Count(assertions, "\n"), b.Headers[0])
		if *update {
			if err := files.Write(file, []byte(assertions), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	if recorded, _ := os.ReadFile(file); string(recorded) != assertions {
		t.Errorf("the binding differs from %s; put the directory of %s into DAVIT_HEADERS and run this test with -update",
			file, b.Headers[0])
	}
}

func compile(t *testing.T, b Binding, dirs []string, assertions string) {
	t.Helper()
	source := `#include <stddef.h>
#include <stdint.h>
#define FIELD(type, field, offset, size) offsetof(type, field) == offset && sizeof(((type *)0)->field) == size
#ifdef __cplusplus
#define _Static_assert static_assert
#define TYPE(function, ...) __is_same(decltype(function), __VA_ARGS__)
#else
#define TYPE(function, ...) __builtin_types_compatible_p(__typeof__(function), __VA_ARGS__)
#endif
`
	for _, header := range b.Headers {
		source += "#include <" + header + ">\n"
	}
	for line := range strings.Lines(assertions) {
		source += fmt.Sprintf("_Static_assert(%s, %[1]q);\n", strings.TrimSpace(line))
	}
	compiler := os.Getenv("CC")
	if compiler == "" {
		compiler = need.Program(t, "gcc")
	}
	language := "-xc"
	if b.CPlusPlus {
		language = "-xc++"
	}
	cmd := exec.Command(compiler, "-fsyntax-only", "-w", language, "-")
	for _, dir := range dirs {
		cmd.Args = append(cmd.Args, "-I"+dir)
	}
	cmd.Stdin = strings.NewReader(source)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
