package rootfs

import (
	"os"
	"strings"
	"testing"
)

func TestRootOf(t *testing.T) {
	file := t.TempDir() + "/uid_map"
	for content, want := range map[string]int{"1 2000 10\n0 1000 1\n": 1000, "5 3000 1\n7 4000 1\n": 3000, "": 0} {
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := rootOf(file); got != want {
			t.Errorf("%q: got %d, want %d", content, got, want)
		}
	}
}

// The hook's mounts in such a container would stay on the host after it has ended.
func TestAContainerInTheHostsMountNamespaceIsRefused(t *testing.T) {
	if err := enterMounts(os.Getpid(), false); err == nil || !strings.Contains(err.Error(), "no mount namespace of its own") {
		t.Errorf("got %v", err)
	}
}
