package rig

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/sim"
)

// JSON decodes what a program printed.
func JSON[T any](tb testing.TB, r Result) (value T) {
	tb.Helper()
	Check(tb, json.Unmarshal([]byte(r.Stdout), &value))
	return value
}

// Inventory is `davit list --json`, which must succeed.
func Inventory(tb testing.TB, host *sim.Host) devices.Inventory {
	tb.Helper()
	return JSON[devices.Inventory](tb, Davit(tb, host, "list", "--json").Want(tb, 0))
}

// Precreate returns podman's flag for running Davit's precreate hook.
func (r *Rig) Precreate() string { return r.hookFlag("precreate") }

// Prestart returns podman's flag for running Davit's prestart hook.
func (r *Rig) Prestart() string { return r.hookFlag("prestart") }

func (r *Rig) hookFlag(stage string) string {
	dir := "/run/hooks-" + stage
	r.WriteFile(dir+"/davit.json", fmt.Sprintf(`{"version": "1.0.0", "when": {"always": true}, "stages": [%q],
		"hook": {"path": %q, "args": ["davit-hook", %[1]q]}}`, stage, Bin(r.tb, "davit-hook")))
	return "--hooks-dir=" + dir
}

// Wrapper returns podman's flag for running containers through davit-runtime.
func (r *Rig) Wrapper() string { return "--runtime=" + Bin(r.tb, "davit-runtime") }
