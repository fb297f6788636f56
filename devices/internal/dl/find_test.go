package dl

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/sim"
)

func TestFind(t *testing.T) {
	own, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	tree := &sim.Host{Root: t.TempDir()}
	tree.Write("/usr/lib64/libdamaged.so", "not ELF")
	tree.Write("/usr/lib64/libtwice.so", "not ELF")
	tree.Write("/opt/vendor/libtwice.so", "not ELF")
	tree.Symlink(own, "/usr/lib64/liboutside.so")
	for name, want := range map[string]string{
		"libdamaged.so":          "/usr/lib64/libdamaged.so",
		"libtwice.so":            "/opt/vendor/libtwice.so",
		"/usr/lib64/libtwice.so": "/usr/lib64/libtwice.so",
		"liboutside.so":          "",
		"libmissing.so":          "",
	} {
		if got, _ := Find(hostfs.FS(tree.Root), name, "/opt/vendor"); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if _, err := Load(&struct{}{}, hostfs.FS(tree.Root), "libmissing.so"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing library gives %v", err)
	}
	_, err = Open(hostfs.FS(tree.Root), "libdamaged.so")
	if errors.Is(err, ErrNotFound) || !strings.Contains(fmt.Sprint(err), "reinstall it") {
		t.Errorf("a damaged library gives %v", err)
	}
}
