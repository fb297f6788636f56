package abilities

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// healthOf returns each device's name and state, with its problems.
func (b bench) healthOf() map[string]string {
	b.t.Helper()
	all := map[string]string{}
	for _, d := range rig.Inventory(b.t, b.Host).Devices {
		all[d.Name] = strings.Join(append([]string{string(d.Health.State)}, d.Health.Problems...), ": ")
	}
	return all
}

func TestEachSignOfABrokenGPU(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"answer=16":            "unhealthy: it needs a reset",
		"answer=15":            "lost: GPU is lost (NVML error 15)",
		"recovery=0":           "healthy",
		"recovery=1":           "unhealthy: it needs a reset",
		"recovery=2":           "unhealthy: it needs a reboot of the host",
		"recovery=9":           "unhealthy: it needs the recovery action 9; see `nvidia-smi -q`",
		"retirement_pending=1": "unhealthy: a faulty memory page awaits a reset",
		"fabric_state=2":       "unhealthy: it has not joined the NVLink fabric yet",
		"fabric_state=3":       "healthy",
		"fabric_state=3 fabric_mask=0x11aa fabric_summary=1": "healthy",
		"fabric_state=3 fabric_mask=0x11a6 fabric_summary=3": "healthy", // route recovery
		"fabric_state=3 fabric_mask=0xa9":                    "unhealthy: its bandwidth on the NVLink fabric is degraded",
		"fabric_state=3 fabric_mask=0x15aa fabric_summary=2": "unhealthy: its NVLink fabric is misconfigured; see `nvidia-smi -q`",
		"fabric_state=3 fabric_summary=2":                    "unhealthy: the driver calls its NVLink fabric unhealthy; see `nvidia-smi -q`",
		"fabric_state=3 fabric_status=3":                     "healthy",
		"fabric_state=3 fabric_status=999":                   "unhealthy: it failed to join the NVLink fabric: Unknown Error (NVML error 999)",
	} {
		b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}})
		for pair := range strings.FieldsSeq(keys) {
			key, value, _ := strings.Cut(pair, "=")
			b.Set("nvidia", "gpu0."+key, value)
		}
		if got := b.healthOf(); got["0"] != want || got["1"] != "healthy" {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
		if picksFirst := strings.Contains(b.davit("pick").Stdout, "gpu=0"); picksFirst != (want == "healthy") {
			t.Errorf("%s: pick takes it: %v", keys, picksFirst)
		}
	}
}

func TestAGPUThatFailedToStartDoesNotVanish(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 3}
	b := newBench(t, sim.Scenario{NVIDIA: &driver})
	generate := func() rig.Result { return b.davit("generate", "--output-dir", b.Path("/run/cdi")) }
	b.Set("nvidia", "count", "2")
	generate().Want(t, 0, "device 2 is lost")
	b.davit("list").Want(t, 0, driver.Address(2), "nvidia.com/gpu=2 is lost: it failed to start")

	// NVML also leaves out a GPU that is excluded, or that a container was not given.
	info := func(index int) string { return "/proc/driver/nvidia/gpus/" + driver.Address(index) + "/information" }
	b.Write(info(0), "Device Minor: \t 0\nGPU Excluded:\t No\n")
	if got := b.healthOf(); len(got) != 2 {
		t.Errorf("a container finds %q", got)
	}
	b.Write(info(2), "Device Minor: \t 2\nGPU Excluded:\t Yes\n")
	if got := b.healthOf(); len(got) != 2 {
		t.Errorf("beside an excluded GPU there are %q", got)
	}

	b.Set("nvidia", "count", "0")
	generate().Want(t, 1, "device 0 is lost")
	b.davit("explain", "--spec-dir", b.Path("/run/cdi"), "nvidia.com/gpu=0").Want(t, 1, "RmInitAdapter")
}

func TestMIGModeOnAnA100IsNoLinkFault(t *testing.T) {
	t.Parallel()
	mig := []sim.MIG{{GPU: 1, GPUInstance: 1, Profile: "3g.40gb"}}
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 3, Fabric: true, MIG: mig}})
	b.Set("nvidia", "ampere", "1")
	b.Set("nvidia", "gpu2.links_down", "1")
	want := map[string]string{"0": "healthy", "1": "healthy", "1:0": "healthy", "2": "unhealthy: 1 of 18 NVLinks are down"}
	if got := b.healthOf(); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	// An H100 keeps its links in MIG mode, so there a missing one is a fault.
	b.Set("nvidia", "ampere", "0")
	b.Set("nvidia", "gpu1.links_down", "2")
	b.davit("list").Want(t, 0, "gpu=1 is unhealthy: 2 of 18")
}

func TestAFabricWithoutSwitchNodes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}}).Generate()
	r.Host.Set("nvidia", "gpu0.fabric_state", "1")
	r.Davit("doctor").Want(t, 1, "nv-fabricmanager is not running")
	for key, value := range map[string]string{"fabric_state": "3", "clique": "32766", "cluster": "1"} {
		r.Host.Set("nvidia", "gpu0."+key, value)
	}
	r.Davit("list", "--json").Want(t, 0, `"fabricClique": "32766"`, `"fabricCluster": "00000000-0000-0000-0000-000000000001"`)
	if out := r.Davit("doctor").Stdout; strings.Contains(out, "fabric") {
		t.Error(out)
	}
}

func TestXidEventsWhileServingMetrics(t *testing.T) {
	t.Parallel()
	mig := []sim.MIG{{GPU: 2, GPUInstance: 1, Profile: "3g.40gb"}, {GPU: 2, Slot: 1, GPUInstance: 2, Profile: "3g.40gb"}}
	driver := sim.NVIDIA{GPUs: 3, MIG: mig}
	b := newBench(t, sim.Scenario{NVIDIA: &driver})
	scrape, _ := b.serveMetrics()
	wantUnhealthy := func(want ...string) {
		t.Helper()
		var got []string
		for _, match := range regexp.MustCompile(`healthy\{device="(.*?)".* 0\n`).FindAllStringSubmatch(scrape().Stdout, -1) {
			got = append(got, match[1])
		}
		if !slices.Equal(got, want) {
			t.Errorf("unhealthy: %q, want %q", got, want)
		}
	}
	wantUnhealthy()
	b.Log(driver.Xid(0, 31)) // a program's own page fault
	b.Log(driver.Xid(1, 48))
	b.Log(strings.Replace(driver.Xid(2, 95), ")", " GPU-I:02)", 1))
	wantUnhealthy("1", "2:1")
	// The driver says it only once, and a back end that crashes does not take it along.
	b.Set("nvidia", "fault", "segfault")
	scrape().Want(t, http.StatusOK, `davit_backend_up{kind="nvidia.com/gpu"} 0`)
	b.Set("nvidia", "fault", "")
	wantUnhealthy("1", "2:1")
	b.Log(driver.Xid(2, 119))
	wantUnhealthy("1", "2", "2:0", "2:1")
}

func TestTheGreatestRemedyWins(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 3}
	b := newBench(t, sim.Scenario{NVIDIA: &driver})
	b.Set("nvidia", "gpu0.ecc", "1")
	b.Set("nvidia", "gpu1.ecc", "1")
	b.Log(driver.Xid(1, 151))
	b.Set("nvidia", "gpu2.remap_failed", "1")
	b.Log(driver.Xid(2, 64))
	got := lists.Map(rig.Inventory(t, b.Host).Devices, func(d devices.Device) devices.Remedy { return d.Health.Remedy })
	if !slices.Equal(got, []devices.Remedy{devices.Reset, devices.Reboot, devices.Repair}) {
		t.Errorf("got %q", got)
	}
}

func TestDoctorChecksTheReadyStateOfConfidentialGPUs(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}}).Generate()
	want := func(want bool) {
		t.Helper()
		if out := r.Davit("doctor").Stdout; strings.Contains(out, "until they are set ready") != want {
			t.Error(out)
		}
	}
	want(false)
	r.Host.Mkdir("/sys/devices/platform/sev-guest")
	want(true)
	r.Host.Set("nvidia", "ready", "1")
	want(false)
}

func TestAMIGDevicesProfileComesFromItsID(t *testing.T) {
	t.Parallel()
	mig := []sim.MIG{{GPUInstance: 1, Profile: "3g.40gb"}, {Slot: 1, GPUInstance: 2, Profile: "3g.40gb"}}
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, MIG: mig}})
	b.Set("nvidia", "gpu0.mig0.name", "NVIDIA H100 MIG 3g.39gb")
	b.Set("nvidia", "gpu0.mig1.name", "NVIDIA H100 MIG 1c.3g.39gb")
	for denied, want := range map[string][]string{"0": {"3g.40gb", "1c.3g.40gb"}, "1": {"3g.39gb", "1c.3g.39gb"}} {
		b.Set("nvidia", "denied", denied)
		got := lists.Map(rig.Inventory(t, b.Host).Devices[1:], func(d devices.Device) string { return d.Partition.Template })
		if !slices.Equal(got, want) {
			t.Errorf("denied=%s: got %q, want %q", denied, got, want)
		}
	}
}
