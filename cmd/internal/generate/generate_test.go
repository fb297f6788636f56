package generate

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text/devicename"
)

const testKind = "vendor.com/gpu"

// hostWith has that many devices, each with a node that has another path in the container.
func hostWith(count int) devices.Inventory {
	inventory := devices.Inventory{Version: 1, Kinds: []devices.Kind{{
		Name:  testKind,
		Rules: rules.Rules{Format: rules.Format, Kind: testKind, DevRoot: "/host"},
	}}}
	for i := range count {
		access := devices.Access{Nodes: []string{fmt.Sprint("/dev/no-such-vendor", i)}}
		inventory.Devices = append(inventory.Devices,
			devices.Device{Kind: testKind, Name: strconv.Itoa(i), Access: access})
	}
	return inventory
}

// written writes the specs of an inventory, and returns the name and content of each spec that is left.
func written(t *testing.T, dir Dir, inventory devices.Inventory, o Options) (all string) {
	t.Helper()
	if _, err := dir.WriteKinds(inventory, o); err != nil {
		t.Fatal(err)
	}
	for _, file := range (specdir.Catalog{string(dir)}).Files() {
		content, _ := os.ReadFile(file.Path)
		all += filepath.Base(file.Path) + "\n" + string(content)
	}
	return all
}

func TestAFlagWinsOverTheConfig(t *testing.T) {
	got := written(t, Dir(t.TempDir()), hostWith(1), Options{
		Config: config.Specs{Format: "yaml", CDIVersion: "0.6.0", Plain: new(true), HookPath: "/opt/hook"},
		Flags:  config.Specs{CDIVersion: "0.7.0", Plain: new(false)},
	})
	for _, want := range []string{"gpu.yaml", "cdiVersion: 0.7.0", "path: /opt/hook"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

func TestRenewingASpecKeepsItsShape(t *testing.T) {
	for _, flags := range []config.Specs{
		{Plain: new(true), CDIVersion: "0.7.0"},
		{Format: "yaml", HookPath: "/opt/hook"},
		{BindNodes: new(true)},
	} {
		want := written(t, Dir(t.TempDir()), hostWith(2), Options{Flags: flags})
		dir := Dir(t.TempDir())
		written(t, dir, hostWith(1), Options{Flags: flags})
		if got := written(t, dir, hostWith(2), Options{KeepFlags: true}); got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
		if written(t, dir, hostWith(2), Options{}) == want {
			t.Error("generate without flags keeps the old ones")
		}
	}
}

// A vNPU is the first node of its kind with another path in the container.
func TestAFlagThatDoesNotShowInASpecIsKeptToo(t *testing.T) {
	dir := Dir(t.TempDir())
	before := hostWith(1)
	before.Kinds[0].Rules.DevRoot = ""
	written(t, dir, before, Options{Flags: config.Specs{BindNodes: new(true)}})
	if got := written(t, dir, hostWith(1), Options{KeepFlags: true}); strings.Contains(got, "deviceNodes") {
		t.Errorf("--bind-nodes is forgotten: %s", got)
	}
}

func TestWhatBecomesOfTheLastGoodSpec(t *testing.T) {
	lost := hostWith(1)
	lost.Devices[0].Health = &devices.Health{State: devices.Lost}
	silent := devices.Inventory{Failures: []devices.Failure{{Kind: testKind, Message: "its library crashed"}}}
	for name, c := range map[string]struct {
		inventory devices.Inventory
		recorded  bool
		stays     bool
	}{
		"the only device is lost":   {lost, false, false},
		"it is lost in a recording": {lost, true, true},
		"the driver does not say":   {silent, false, true},
		"the kind is gone":          {devices.Inventory{}, false, false},
	} {
		dir := Dir(t.TempDir())
		written(t, dir, hostWith(1), Options{})
		if got := written(t, dir, c.inventory, Options{Recorded: c.recorded}); strings.Contains(got, "DAVIT_HAS_") != c.stays {
			t.Errorf("%s: the directory has %q", name, got)
		}
	}
}

func TestARecordingIsHeldToTheLimitOfDevices(t *testing.T) {
	if _, failures := Specs(hostWith(4096), Options{Recorded: true}); len(failures) > 0 {
		t.Error(failures)
	}
	_, failures := Specs(hostWith(4097), Options{Recorded: true})
	if !strings.Contains(fmt.Sprint(failures), "4097 devices, over the limit of 4096") {
		t.Errorf("got %v", failures)
	}
}

func TestAKindThatTheHostLacksTakesNoLock(t *testing.T) {
	prober, err := probe.New(probe.Options{Root: t.TempDir(), ConfigFile: os.DevNull})
	if err != nil {
		t.Fatal(err)
	}
	defer prober.Close()
	dir := Dir(t.TempDir())
	for _, kind := range prober.Kinds() {
		if !prober.Lacks(kind) {
			t.Fatalf("an empty host may have %s", kind)
		}
		if _, err := dir.syncKind(t.Context(), prober, devicename.KindOf(kind), Options{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := os.Stat(dir.path(lockFile)); err == nil {
		t.Error("the lock file was made")
	}
	result, err := Sync(t.Context(), dir, prober, Options{})
	if err != nil || len(result.Steps) != 1 || result.Steps[0].Kind != devices.AnyGPUKind {
		t.Errorf("want only the spec of %s, got %+v, %v", devices.AnyGPUKind, result, err)
	}
}
