package sim

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed csrc
var sources embed.FS

// Compile builds a file of csrc with the compiler in $CC, and returns the result's path.
// Results are kept by the hash of all sources and flags, so each is built once on a machine.
func Compile(source string, flags ...string) (string, error) {
	return CompileWith(cmp.Or(os.Getenv("CC"), "gcc"), source, flags...)
}

// CompileWith is Compile with another compiler, such as musl-gcc.
func CompileWith(compiler, source string, flags ...string) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", compiler, source, flags)
	entries, _ := sources.ReadDir("csrc")
	for _, entry := range entries {
		if name := entry.Name(); name == source || path.Ext(name) == ".h" {
			content, _ := sources.ReadFile("csrc/" + name)
			hash.Write(content)
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	result := filepath.Join(cache, "davit-sim", fmt.Sprintf("%x", hash.Sum(nil)[:16]))
	if _, err := os.Stat(result); err == nil {
		return result, nil
	}
	return result, build(result, compiler, source, flags)
}

func build(result, compiler, source string, flags []string) error {
	if err := os.MkdirAll(filepath.Dir(result), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(result), "build")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	files, _ := fs.Sub(sources, "csrc")
	if err := os.CopyFS(work, files); err != nil {
		return err
	}
	cmd := exec.Command(compiler, slices.Concat([]string{"-Wall", "-o", "out", source}, flags)...)
	cmd.Dir = work
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("compile %s: %w\n%s", source, err, output)
	}
	return os.Rename(filepath.Join(work, "out"), result)
}

// Library compiles source into the shared library name, with the link for its SONAME beside it.
func (h *Host) Library(name, soname, source string, flags ...string) {
	built, err := Compile(source, slices.Concat([]string{"-shared", "-fPIC", "-Wl,-soname," + soname}, flags)...)
	if h.check(err); err != nil {
		return
	}
	content, err := os.ReadFile(built)
	h.check(err)
	h.check(os.WriteFile(h.vacate(name), content, 0o755))
	if soname != path.Base(name) {
		h.Symlink(path.Base(name), path.Join(path.Dir(name), soname))
	}
}

// Stub makes a library whose one function, sim_identity, returns the library's file name.
// It needs no C library, so it loads under glibc and musl alike.
func (h *Host) Stub(name, soname string, flags ...string) {
	h.Library(name, soname, "stub.c", append([]string{"-nostdlib",
		fmt.Sprintf("-DSIM_IDENTITY=%q", path.Base(name))}, flags...)...)
}

// Filler makes a library with any SONAME, without compiling: it fills the name into a copy of one stub.
func (h *Host) Filler(name, soname string, flags ...string) {
	placeholder := strings.Repeat("N", 100)
	built, err := Compile("stub.c", append([]string{"-shared", "-fPIC", "-nostdlib", "-s",
		"-Wl,-soname," + placeholder, `-DSIM_IDENTITY="filler"`}, flags...)...)
	h.check(err)
	content, err := os.ReadFile(built)
	h.check(err)
	padded := soname + strings.Repeat("\x00", len(placeholder)-len(soname))
	h.check(os.WriteFile(h.vacate(name), bytes.Replace(content, []byte(placeholder), []byte(padded), 1), 0o755))
}

// Fillers puts this many unrelated libraries into dir. Ldconfig makes their links.
func (h *Host) Fillers(dir string, count int) {
	for i := range count {
		soname := fmt.Sprintf("libfiller%d.so.%d", i, i%7)
		h.Filler(dir+"/"+soname+".1.0", soname)
	}
}
