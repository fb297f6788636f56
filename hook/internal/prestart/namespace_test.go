package prestart

import (
	"os"
	"strings"
	"testing"
)

// The hook's mounts in such a container would stay on the host after it has ended.
func TestAContainerInTheHostsMountNamespaceIsRefused(t *testing.T) {
	if err := enterMounts(os.Getpid(), false); err == nil || !strings.Contains(err.Error(), "no mount namespace of its own") {
		t.Errorf("got %v", err)
	}
}
