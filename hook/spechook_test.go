package hook

import (
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// A virtual machine's process has the host's mounts, as this one has.
func TestASandboxIsRefusedOnlyIfItWouldLackADriver(t *testing.T) {
	sandbox := plan.Start{State: oci.State{PID: os.Getpid()}, Config: &oci.Container{}}
	if err := giveDriver(&hookcall.Apply{Rules: rules.Rules{Files: []rules.Search{{}}}}, sandbox); err != nil {
		t.Errorf("with an optional file: %v", err)
	}
	for _, r := range []rules.Rules{{Libraries: []rules.Search{{}}}, {Files: []rules.Search{{Required: true}}}} {
		if err := giveDriver(&hookcall.Apply{Rules: r}, sandbox); err == nil || !strings.Contains(err.Error(), "plain specs") {
			t.Errorf("%+v: %v", r, err)
		}
	}
}
