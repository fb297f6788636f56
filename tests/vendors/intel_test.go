package vendors

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func intelHost(t *testing.T, loader string) *sim.Host {
	scenario := rig.Scenario(t, "intel")
	scenario.Intel.Loader = loader
	return rig.Host(t, scenario)
}

func TestIntelLoaders(t *testing.T) {
	t.Parallel()
	debian, _ := filepath.Glob("/usr/lib/*-linux-gnu/libze_loader.so.1")
	need.That(t, len(debian) > 0, "needs libze1: run make setup")
	want := rig.Inventory(t, intelHost(t, "new")).Devices
	for name, loader := range map[string]string{"simulated 1.8": "old", "Debian's": debian[0], "current": need.Tool(t, "level-zero/lib/libze_loader.so.1")} {
		t.Run(name, func(t *testing.T) {
			host := intelHost(t, loader)
			if got := rig.Inventory(t, host).Devices; !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
			rig.Davit(t, host, "topo").Want(t, 0, "XeLink:2: direct, 52 GB/s, 1 hop, p2p, p2p-atomics")
			rig.Davit(t, host, "metrics").Want(t, 0, `davit_power_watts{device="3",kind="intel.com/gpu"} 280`)
		})
	}
}

func TestIntelDescribesCardsWhateverTheEnvironment(t *testing.T) {
	t.Setenv("ZE_AFFINITY_MASK", "0")
	t.Setenv("ZE_FLAT_DEVICE_HIERARCHY", "FLAT")
	host := intelHost(t, "new")
	card, tile := find(t, host, "intel.com/gpu", "0000:23:00.0"), find(t, host, "intel.com/gpu", "3:1")
	equal(t, "card", fmt.Sprintln(card.Name, card.Model, card.MemoryBytes>>30, card.ComputeUnits, card.DriverVersion), "3 Intel(R) Data Center GPU Max 1550 128 1024 1.6.33276\n")
	equal(t, "tile", fmt.Sprintln(tile.UUID, tile.MemoryBytes>>30, tile.ComputeUnits), "8680d50b-2f00-0000-2300-000000000002 64 512\n")
}

func TestIntelFromSysfsAlone(t *testing.T) {
	t.Parallel()
	want := rig.Inventory(t, intelHost(t, "new")).Devices
	noDriver := intelHost(t, "new")
	noDriver.Set("intel", "devices", "0")
	for _, host := range []*sim.Host{intelHost(t, "none"), noDriver} {
		got := rig.Inventory(t, host).Devices
		equal(t, "names", namesOf(got), namesOf(want))
		for i := range min(len(got), len(want)) {
			equal(t, "nodes", fmt.Sprint(got[i].Nodes), fmt.Sprint(want[i].Nodes))
			equal(t, "what only the loader knows", fmt.Sprint(got[i].UUID, got[i].MemoryBytes), "0")
		}
	}
}

func TestIntelLinksByPathAreOnlyTheContainersOwn(t *testing.T) {
	t.Parallel()
	rig.New(t, rig.Scenario(t, "intel")).Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"run ls /dev/dri/by-path | wc -l":               "2",
		"link /dev/dri/by-path/pci-0000:23:00.0-render": "../renderD132",
		"open /dev/dri/by-path/pci-0000:23:00.0-card":   allowed,
		"load libze_loader.so.1":                        "missing",
	}, "--device=intel.com/gpu=3")
}

func TestIntelHostLibrariesOnRequest(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "intel"))
	r.Host.Stub("/usr/lib64/libze_intel_gpu.so.1.6.33276", "libze_intel_gpu.so.1")
	r.Host.Configure("intel", "[kind.\"intel.com/gpu\"]\nhost_libraries = true\n")
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{"load libze_loader.so.1": "ok", "load libze_intel_gpu.so.1": "libze_intel_gpu.so.1.6.33276"}, "--device=intel.com/gpu=4")
}

func TestIntelTilesAreNeverSilentlyWrong(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "intel")).Generate()
	root := rig.Image(t, sim.Glibc)
	device := func(name string) string { return "--device=intel.com/gpu=" + name }
	mask := func(value string) rig.Answers {
		return rig.Answers{"env ZE_AFFINITY_MASK": value, "env ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE", "env ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1"}
	}
	// The container sees one card, so card 3 is its card 0. The image's own hierarchy gives way.
	r.Expect(root, mask("0.1"), device("3:1"), "--env=ZE_FLAT_DEVICE_HIERARCHY=FLAT")
	r.Expect(root, rig.Answers{"env ZE_AFFINITY_MASK": "unset", "env ZE_FLAT_DEVICE_HIERARCHY": "unset"}, device("3"), device("4"))
	r.Expect(root, rig.Answers{"env ZE_AFFINITY_MASK": "unset"}, device("all"))
	for want, flags := range map[string][]string{
		"0.0,0.1": {device("3:0"), device("3:1")},
		"0,1.1,2": {device("4"), device("3:1"), device("2:vf0")},
	} {
		r.Refused(root, []string{"ZE_AFFINITY_MASK=" + want, "precreate"}, flags...)
		r.Expect(root, mask(want), append(flags, r.Precreate())...)
		r.Expect(root, mask(want), append(flags, r.Wrapper())...)
	}
}

func TestIntelNumberFormatsCachesAndQueues(t *testing.T) {
	t.Parallel()
	host := intelHost(t, "new")
	for _, c := range []struct{ kind, name, want string }{
		{"intel.com/gpu", "3", "true true 402653184 compute+copy:4,copy:7"},
		{"intel.com/gpu", "3:1", "true true 201326592 compute+copy:4,copy:7"},
		{"intel.com/gpu", "4", "true false 201326592 compute+copy:4,copy:7"},
		{"intel.com/npu", "0", "   compute+copy:4,copy:7"},
	} {
		p := find(t, host, c.kind, c.name).Properties
		equal(t, c.name, p["fp16"]+" "+p["fp64"]+" "+p["cacheBytes"]+" "+p["queueGroups"], c.want)
	}
}

func TestIntelLinkBandwidthAndLatency(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{Intel: &sim.Intel{Devices: []sim.IntelDevice{{Tiles: 2}, {Tiles: 2}, {}}}})
	host.Set("intel", "relayed.2", "1")
	rig.Davit(t, host, "topo", "--json").Want(t, 0, `"hops"`, `"latencyNanoseconds"`)
	for to, want := range map[string]string{"1": "52000000000 1 0", "2": "13000000000 0 900"} {
		link := linkOf(t, host, "0", to)
		equal(t, "link to "+to, fmt.Sprint(link.BytesPerSecond, link.Hops, link.LatencyNanoseconds), want)
	}
}

func TestIntelFallsBackToSysfsWhenLevelZeroCrashes(t *testing.T) {
	t.Parallel()
	want := rig.Inventory(t, intelHost(t, "none")).Devices
	for fault, cause := range map[string]string{"segfault": "crashed (SIGSEGV", "exit": "called exit"} {
		host := intelHost(t, "new")
		host.Set("intel", "fault", fault)
		if got := rig.Inventory(t, host).Devices; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		dir := t.TempDir()
		rig.Davit(t, host, "generate", "--output-dir", dir).Want(t, 0, "libze_loader.so.1 "+cause, "only sysfs", "intel.com/gpu: wrote")
		rig.Davit(t, host, "topo").Want(t, 0, "intel.com/gpu=3")
		equal(t, "doctor tells", strings.Contains(rig.Davit(t, host, "doctor", "--json", "--spec-dir", dir).Stdout, `"level-zero"`), true)
	}
}

// The link of a function that is removed while it is being listed leads to no PCI address.
func TestIntelFunctionThatIsBeingRemoved(t *testing.T) {
	t.Parallel()
	host := intelHost(t, "new")
	want := len(rig.Inventory(t, host).Devices)
	card := find(t, host, "intel.com/gpu", "2").PCI.Address
	host.Symlink("/sys/bus", "/sys/bus/pci/devices/"+card+"/virtfn7")
	equal(t, "devices", len(rig.Inventory(t, host).Devices), want)
}
