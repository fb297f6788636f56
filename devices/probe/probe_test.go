package probe

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

const failingKind = "example.com/failing"

type failingBackend struct{}

func (failingBackend) Discover() (devices.Found, error) {
	return devices.Found{}, fmt.Errorf("the versions differ; %w", devices.UpgradePending)
}

func TestMain(m *testing.M) {
	Register(failingKind, func(devices.Roots) devices.Backend { return failingBackend{} })
	ServeIfChild()
	os.Exit(m.Run())
}

func TestNewHasTheBuiltInKindsWithAnEmptyConfig(t *testing.T) {
	prober, err := New(Options{ConfigFile: os.DevNull})
	if err != nil || !slices.Contains(prober.Kinds(), "nvidia.com/gpu") {
		t.Fatalf("got %v, %v", prober, err)
	}
}

func TestNewNamesABadOption(t *testing.T) {
	for want, options := range map[string]Options{
		"missing.toml":   {ConfigFile: "testdata/missing.toml"},
		"check --root":   {ConfigFile: os.DevNull, Root: "testdata/config.toml"},
		"check --host-r": {ConfigFile: os.DevNull, HostRoot: "relative"},
		"did you mean":   {ConfigFile: os.DevNull, Kinds: []string{"nvidia.com/gpus"}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}

func TestACauseSurvivesTheChildProcess(t *testing.T) {
	prober, err := New(Options{ConfigFile: "testdata/config.toml", Kinds: []string{failingKind}})
	if err != nil {
		t.Fatal(err)
	}
	defer prober.Close()
	want := []devices.Failure{{
		Kind:    failingKind,
		Message: "the versions differ; reboot to finish the upgrade",
		Cause:   devices.UpgradePending,
	}}
	if got := prober.Inventory(t.Context()).Failures; !slices.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
	if _, err := prober.Devices(t.Context(), failingKind); !errors.Is(err, devices.UpgradePending) {
		t.Errorf("%v has lost its cause", err)
	}
}

func TestWithoutHealthAGPUIsStillKnownToBeLost(t *testing.T) {
	need.Root(t)
	need.Program(t, "gcc")
	machine, err := sim.Build(t.TempDir(), sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}})
	if err != nil {
		t.Fatal(err)
	}
	machine.Remove(fmt.Sprint("/dev/nvidia", sim.NVIDIA{GPUs: 2}.Minor(1)))
	for _, withoutHealth := range []bool{false, true} {
		prober, err := New(Options{
			ConfigFile: os.DevNull, Root: machine.Root, Kinds: []string{"nvidia.com/gpu"}, WithoutHealth: withoutHealth,
		})
		if err != nil {
			t.Fatal(err)
		}
		gpus := prober.Inventory(t.Context()).Devices
		prober.Close()
		if len(gpus) != 2 || (gpus[0].Health == nil) != withoutHealth || !gpus[1].Lost() {
			t.Errorf("with WithoutHealth %v, got %+v", withoutHealth, gpus)
		}
	}
}
