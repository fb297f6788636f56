package probe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestAnotherModuleAddsABackEnd(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	davit, err := filepath.Abs("../..")
	check(err)
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/outside")))
	check(os.WriteFile(dir+"/config.toml", []byte("[kind.'example.com/works']\nhide = ['0']\n"), 0o644))
	// With Davit's own requirements, the build needs only modules that are in the cache.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(davit, name))
		check(err)
		check(os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	goTool := func(args ...string) string {
		t.Helper()
		cmd := exec.Command("go", args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	const module = "github.com/davit-project/davit"
	goTool("mod", "edit", "-module=example.com/outside", "-require="+module+"@v0.0.0", "-replace="+module+"="+davit)
	got := goTool("run", ".")
	for _, want := range []string{
		"example.com/works=1\n", "example.com/exits its back end called exit with status 7",
		"example.com/late the child process does not know its back end",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "works=0") {
			t.Errorf("want %q and no hidden device in:\n%s", want, got)
		}
	}
}

func TestRegisterRefusesANameThatCannotWork(t *testing.T) {
	for _, kind := range []string{"gpu", "NVIDIA.com/gpu", devices.AnyGPUKind, devices.RDMAKind} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s is registered", kind)
				}
			}()
			Register(kind, func(devices.Roots) devices.Backend { return failingBackend{} })
		}()
	}
}
