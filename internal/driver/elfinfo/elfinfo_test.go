package elfinfo_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

func TestReadAgreesWithDebugELFOnThisMachinesLibraries(t *testing.T) {
	paths, _ := filepath.Glob("/usr/lib/" + elfinfo.Native().Triplet() + "/lib*.so.*")
	need.That(t, len(paths) > 0, "needs Debian's library directory")
	for _, path := range paths[:min(len(paths), 300)] {
		f, err := os.Open(path)
		if err != nil {
			continue
		}
		got, gotErr := elfinfo.ReadWithNeeded(f)
		if reference, err := elf.NewFile(f); err == nil {
			soname, _ := reference.DynString(elf.DT_SONAME)
			needed, _ := reference.ImportedLibraries()
			if gotErr != nil || got.SONAME != strings.Join(soname, "") || !slices.Equal(got.Needed, needed) || got.Machine != elfinfo.Machine(reference.Machine) {
				t.Errorf("%s: got %+v, %v; want %v, %v", path, got, gotErr, soname, needed)
			}
		}
		f.Close()
	}
}

func TestIsCLibrary(t *testing.T) {
	for name, want := range map[string]bool{
		"libc.so.6": true, "libc-2.28.so": true, "ld-2.28.so": true, "ld-linux-aarch64.so.1": true, "ld-musl-x86_64.so.1": true, "libnss_dns.so.2": true,
		"libcuda.so.1": false, "libc_sec.so": false, "libmmpa.so": false, "libdcmi.so": false, "ld": false,
	} {
		if elfinfo.IsCLibrary(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	need.Program(f, "gcc")
	built, err := sim.Compile("compat.c", "-shared", "-fPIC", "-nostdlib", "-s", "-Wl,-soname,libx.so.1,-z,noseparate-code,-z,norelro", `-DSIM_IDENTITY=""`, `-DFITS="550"`)
	seed, _ := os.ReadFile(built)
	if note := elfinfo.Note(bytes.NewReader(seed), ".note.cuda.fwd_compatibility"); err != nil || !bytes.HasSuffix(note, []byte("[550]}")) {
		f.Fatalf("the seed's note is %q, %v", note, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		library, _ := elfinfo.ReadWithNeeded(bytes.NewReader(data))
		if strings.Contains(library.SONAME, "/") || library.SONAME == ".." {
			t.Errorf("the SONAME %q is not one name", library.SONAME)
		}
		if note := elfinfo.Note(bytes.NewReader(data), ".note.cuda.fwd_compatibility"); !bytes.Contains(data, note) {
			t.Errorf("the note %q is not from the file", note)
		}
	})
}

func TestNewestGlibcAgreesWithDebugELF(t *testing.T) {
	paths, _ := filepath.Glob("/usr/lib/" + elfinfo.Native().Triplet() + "/lib[sz]*.so.?")
	need.That(t, len(paths) > 0, "needs Debian's library directory")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		reference, err := elf.NewFile(bytes.NewReader(content))
		if err != nil {
			continue
		}
		symbols, _ := reference.ImportedSymbols()
		want := 0
		for _, symbol := range symbols {
			var minor int
			_, _ = fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor)
			want = max(want, minor)
		}
		// debug/elf leaves out weak symbols, whose versions count too.
		if got := elfinfo.NewestGlibc(bytes.NewReader(content)); got < want || got > 100 {
			t.Errorf("%s: got %d, want at least %d", path, got, want)
		}
	}
}

func TestAFileThatEndsTooSoonIsToldFromOneThatIsNoLibrary(t *testing.T) {
	need.Program(t, "gcc")
	built, err := sim.Compile("stub.c", "-shared", "-fPIC", "-nostdlib", "-s", `-DSIM_IDENTITY=""`)
	whole, _ := os.ReadFile(built)
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]error{
		string(whole): nil, string(whole[:len(whole)/2]): elfinfo.ErrTruncated, "": elfinfo.ErrTruncated,
		"INPUT(libx.so.1)": elfinfo.ErrNotLibrary,
	} {
		if _, err := elfinfo.Read(strings.NewReader(content)); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", len(content), err, want)
		}
	}
}
