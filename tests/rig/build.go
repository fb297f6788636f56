package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/tests/need"
)

// builder builds the programs of this checkout, each with a crashLog.
type builder struct {
	checkout string
	// dir is one directory for each checkout, where an unchanged program is not linked again.
	dir   string
	log   crashLog
	flags []string
}

// kubeProgram is a module of its own, and takes long to link. It is built only for the tests that ask for it.
const kubeProgram = "davit-kube"

var programs = []string{"davit", "davit-hook", "davit-runtime"}

func (b builder) mainDir(program string) string { return filepath.Join(b.checkout, "cmd", program) }

func (b builder) build(names ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-trimpath", "-buildvcs=false", "-o", b.dir + "/"},
		b.flags, lists.Map(names, b.mainDir))...)
	cmd.Dir, cmd.Env = b.mainDir(names[0]), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

var buildPrograms = sync.OnceValues(func() (builder, error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/davit-project/davit").Output()
	if err != nil {
		return builder{}, err
	}
	// Every test's machine sees the tools directory. But root owns it after `make test`, so other users have their own.
	parent := filepath.Join(need.ToolsDir(), "builds")
	if os.Geteuid() != 0 {
		cache, err := os.UserCacheDir()
		if err != nil {
			return builder{}, err
		}
		parent = filepath.Join(cache, "davit-builds")
	}
	b := builder{
		checkout: strings.TrimSpace(string(module)),
		dir:      filepath.Join(parent, fmt.Sprintf("%.6x", sha256.Sum256(module))),
	}
	if err := files.MkdirAll(b.dir); err != nil {
		return b, err
	}
	b.log = crashLog(filepath.Join(b.dir, "crashes"))
	b.flags, err = b.log.buildFlags(filepath.Join(b.checkout, "tests/rig/testdata/crashlog.go"),
		lists.Map(append(programs, kubeProgram), b.mainDir)...)
	if err != nil {
		return b, err
	}
	return b, b.build(programs...)
})

var buildKube = sync.OnceValue(func() error {
	b, err := buildPrograms()
	if err != nil {
		return err
	}
	return b.build(kubeProgram)
})

// Bin returns the path of one of Davit's programs, built from this checkout.
// From now on the test fails if any of them panics, also where it expects a failure.
func Bin(tb testing.TB, name string) string {
	tb.Helper()
	b, err := buildPrograms()
	Check(tb, err)
	if name == kubeProgram {
		Check(tb, buildKube())
	}
	b.log.failOnPanic(tb)
	return filepath.Join(b.dir, name)
}
