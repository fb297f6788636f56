// Package abilities tests what back ends offer beyond discovery, through Davit's real programs.
package abilities

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const allowed = "allowed, no driver"

// splitter is a driver that makes partitions one by one.
type splitter struct {
	scenario             sim.Scenario
	driver, kind, device string
	// A device has room for two of large.
	large, small string
	// name is that of the first partition, with what a container finds there.
	name  string
	finds rig.Answers
	// busy is the key that makes the driver refuse to delete it.
	busy string
}

func (s splitter) parent() string { return s.kind + "=" + s.device }

var splitters = map[string]splitter{
	"mig": {
		sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}}, "nvidia", "nvidia.com/gpu", "1", "3g.40gb", "1g.10gb", "1:0",
		rig.Answers{"nodes /dev/nvidia-caps": "/dev/nvidia-caps/nvidia-cap12 /dev/nvidia-caps/nvidia-cap13", "open /dev/nvidia0": allowed}, "gpu1.mig0.pid",
	},
	"vnpu": {
		sim.Scenario{Ascend: &sim.Ascend{Physical: []int{3, 1}, Libraries: []string{"dcmi"}}}, "ascend", "ascend.com/npu", "1", "vir10_3c_32g", "vir05_1c_16g", "1:116",
		rig.Answers{"open /dev/davinci116": allowed, "numbers /dev/davinci116": "237:116", "stat /dev/davinci1": "missing"}, "busy.116",
	},
	"provider": {
		sim.Scenario{Provider: &sim.Provider{Indexes: []int{0, 1}}}, "provider", "example.com/xpu", "1", "half", "quarter", "1:0",
		rig.Answers{"nodes /dev": "/dev/vxpu4", "open /dev/vxpu4": allowed, "env XPU_VISIBLE_DEVICES": "XPU-0001-P0", "env XPU_PARTITIONED": "1"}, "busy.1.0",
	},
	"old provider": {
		sim.Scenario{Provider: &sim.Provider{Indexes: []int{0, 1}, Old: true}}, "provider", "example.com/xpu", "1", "half", "quarter", "1:0",
		rig.Answers{"nodes /dev": "/dev/xpu19", "env XPU_VISIBLE_DEVICES": "XPU-0001-P0", "env XPU_PARTITIONED": "1"}, "busy.1.0",
	},
}

func forEachSplitter(t *testing.T, test func(*testing.T, splitter)) {
	t.Parallel()
	for name, s := range splitters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// bench is a simulated host without containers, whose specs go to a folder of its own.
type bench struct {
	*sim.Host
	t *testing.T
}

func newBench(t *testing.T, scenario sim.Scenario) bench {
	host := rig.Host(t, scenario)
	host.Process(1, "init", "")
	return bench{host, t}
}

func (b bench) davit(args ...string) rig.Result {
	b.t.Helper()
	return rig.Davit(b.t, b.Host, args...)
}

func (b bench) partition(args ...string) rig.Result {
	b.t.Helper()
	return b.davit(append(append([]string{"partition"}, args...), "--output-dir", b.Path("/run/cdi"))...)
}

func (b bench) layout(kind, device string, counts map[string]int) {
	var pairs []string
	for template, count := range counts {
		pairs = append(pairs, fmt.Sprintf("%q = %d", template, count))
	}
	b.Configure("layout", fmt.Sprintf("[[layout]]\nkind = %q\ndevices = [%q]\npartitions = { %s }\n", kind, device, strings.Join(pairs, ", ")))
}

// wantPartitions compares the count of each template, on all devices together.
func wantPartitions(t *testing.T, host *sim.Host, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for _, d := range rig.Inventory(t, host).Devices {
		if d.Partition != nil && d.Partition.ID != "" {
			got[d.Partition.Template]++
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the partitions are %v, want %v", got, want)
	}
	// Davit's list of a provider's partitions is its own, and it cannot see an empty GPU instance.
	if hidden := slices.Concat(glob(host.Path("/sim/provider/partition.*")), glob(host.Path("/sim/nvidia/gpu?.gi*"))); len(hidden) > 0 || host.Get("provider", "devices") != "" {
		clear(got)
		for _, file := range hidden {
			template, _ := os.ReadFile(file)
			got[string(template)]++
		}
		if !maps.Equal(got, want) {
			t.Fatalf("the driver has %v, want %v", got, want)
		}
	}
}

func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern)
	return matches
}

func wantWhole(t *testing.T, host *sim.Host) {
	t.Helper()
	wantPartitions(t, host, nil)
	for _, d := range rig.Inventory(t, host).Devices {
		if d.Split {
			t.Errorf("%s is still split", d.Name)
		}
	}
}

// start runs a container until the test removes it, and returns its ID.
func start(t *testing.T, r *rig.Rig, flags ...string) string {
	t.Helper()
	out, err := r.Podman(append(append([]string{"run", "--detach", "--network=none", "--cgroup-parent=" + r.Cgroup()}, flags...), "--rootfs", rig.Image(t, sim.Glibc).Root, "sleep", "600")...)
	rig.Check(t, err)
	return strings.TrimSpace(out)
}

func remove(t *testing.T, r *rig.Rig, id string) {
	t.Helper()
	_, err := r.Podman("rm", "--force", "--time=0", id)
	rig.Check(t, err)
}

func TestCreateRunDelete(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		r := rig.New(t, s.scenario).Generate()
		name := s.kind + "=" + s.name
		r.Davit("partition", "create", s.parent(), s.large, "--dry-run").Want(t, 0, "create "+s.large+" on "+s.parent())
		wantWhole(t, r.Host)
		if got := r.Davit("partition", "create", s.parent(), s.large).Want(t, 0).Stdout; got != name+"\n" {
			t.Fatalf("create printed %q, want %s", got, name)
		}
		r.Expect(rig.Image(t, sim.Glibc), s.finds, "--device="+name)

		// This container holds its partition without using it, so the driver knows nothing of it.
		sibling := strings.TrimSpace(r.Davit("partition", "create", s.parent(), s.small).Want(t, 0).Stdout)
		id := start(t, r, "--device="+name)
		r.Davit("partition", "list").Want(t, 0, "container "+id[:12])
		r.Davit("partition", "delete", name).Want(t, 1, "in use by container "+id[:12], "--force")
		r.Davit("partition", "delete", s.parent()).Want(t, 1, "in use")
		r.Davit("partition", "delete", sibling).Want(t, 0)
		r.Davit("partition", "delete", name, "--force").Want(t, 0, "delete "+name)
		remove(t, r, id)
		r.Refused(rig.Image(t, sim.Glibc), []string{"unresolvable"}, "--device="+name)
		r.Davit("partition", "delete", s.parent()).Want(t, 0)
		wantWhole(t, r.Host)
	})
}

func TestDriversRefuse(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		// The name has the form of a MIG template, so that each driver itself is asked.
		b.partition("create", s.parent(), "5g.80gb").Want(t, 1, `no template "5g.80gb"`, s.large)
		wantWhole(t, b.Host)
		// The two that fit are rolled back.
		b.partition("create", s.parent(), s.large, "--count", "3").Want(t, 1, "no room")
		wantWhole(t, b.Host)

		b.partition("create", s.parent(), s.large).Want(t, 0)
		b.Set(s.driver, "denied", "1")
		b.partition("create", s.parent(), s.small).Want(t, 1, map[string]string{"nvidia": "as root", "ascend": "as root", "provider": "operation failed"}[s.driver])
		b.Set(s.driver, "denied", "0")
		b.Set(s.driver, s.busy, "77")
		b.partition("delete", s.kind+"="+s.name).Want(t, 1)
		b.partition("delete", s.kind+"="+s.name, "--force").Want(t, 1, "cannot delete")
		wantPartitions(t, b.Host, map[string]int{s.large: 1})
	})
}

func TestHalfMadeMIGDeviceIsRolledBack(t *testing.T) {
	t.Parallel()
	b := newBench(t, splitters["mig"].scenario)
	b.Set("nvidia", "no_compute_instance", "1")
	b.partition("create", "nvidia.com/gpu=0", "7g.80gb").Want(t, 1, "compute instance")
	wantWhole(t, b.Host)
	b.Set("nvidia", "gpu1.pid", "77")
	b.partition("create", "nvidia.com/gpu=1", "7g.80gb").Want(t, 1, "in use by process 77;")
	b.partition("create", "nvidia.com/gpu=1", "7g.80gb", "--force").Want(t, 1, "cannot change MIG mode now", "stop what uses the GPU")
}

func TestApplyMakesTheFewestChanges(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		b.partition("apply").Want(t, 0, "nothing to do")
		b.partition("create", s.parent(), s.small, "--count", "3").Want(t, 0)
		want := map[string]int{s.large: 1, s.small: 2}
		b.layout(s.kind, s.device, want)
		// The first is in use, so it is among those that stay.
		b.Set(s.driver, s.busy, "77")
		plan := b.partition("apply", "--dry-run").Want(t, 0).Stdout
		wantPartitions(t, b.Host, map[string]int{s.small: 3})
		if s.scenario.Provider != nil {
			b.Set(s.driver, s.busy, "0") // a provider cannot say which are in use
		}
		if done := b.partition("apply").Want(t, 0).Stdout; done != plan || strings.Count(done, "\n") != 2 {
			t.Errorf("want one deletion and one creation; planned:\n%sdone:\n%s", plan, done)
		}
		wantPartitions(t, b.Host, want)
		changes := b.Get(s.driver, "changes")
		b.partition("apply").Want(t, 0, "nothing to change")
		if b.Get(s.driver, "changes") != changes {
			t.Error("a second run changed something")
		}
		b.Remove("/sim/" + s.driver + "/" + s.busy)
		b.layout(s.kind, "all", nil)
		b.partition("apply").Want(t, 0)
		wantWhole(t, b.Host)
	})
}

// The simulated driver kills Davit at its Nth step: each look at the devices, and each side of each change.
func TestApplySurvivesAKillAtEachStep(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		reach := func(counts map[string]int, killAt int) (killed bool) {
			b.layout(s.kind, s.device, counts)
			b.Set(s.driver, "kill_at", strconv.Itoa(killAt))
			killed = b.partition("apply").Status == -1
			b.Set(s.driver, "kill_at", "0")
			// A library that removes by template may keep a partition until the last of that template goes.
			if s.scenario.Provider != nil && s.scenario.Provider.Old && killed && len(counts) == 2 {
				if again := b.partition("apply"); again.Status != 0 {
					again.Want(t, 1, "no room")
					b.partition("delete", s.parent()).Want(t, 0)
				}
			}
			b.partition("apply").Want(t, 0)
			wantPartitions(t, b.Host, counts)
			b.davit("generate", "--check", "--output-dir", b.Path("/run/cdi")).Want(t, 0)
			return killed
		}
		// The first two layouts fill the device, so anything left behind would be in the way.
		kills := 0
		for step, before := 1, -1; kills > before; step++ {
			before = kills
			for _, counts := range []map[string]int{{s.large: 2}, {s.large: 1, s.small: 2}, {}} {
				if reach(counts, step) {
					kills++
				}
			}
			wantWhole(t, b.Host)
		}
		if t.Log(kills, "kills"); kills < 20 {
			t.Errorf("only %d runs were killed", kills)
		}
	})
}

func TestConcurrentCreationsGetTheirOwn(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		var group sync.WaitGroup
		var printed [4]rig.Result
		for i := range printed {
			group.Go(func() { printed[i] = b.partition("create", s.parent(), s.small) })
		}
		group.Wait()
		names := map[string]bool{}
		for _, result := range printed {
			names[result.Want(t, 0).Stdout] = true
		}
		if len(names) != len(printed) {
			t.Errorf("the names are %v", names)
		}
	})
}

func TestPartitionsThatComeTogether(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX"}}, Intel: &sim.Intel{Devices: []sim.IntelDevice{{MaxFunctions: 7}, {Tiles: 2}}}}).Generate()
	rig.PlayKernel(t, r.Host)
	id := start(t, r, "--device=amd.com/gpu=0")
	r.Davit("partition", "create", "amd.com/gpu=0", "DPX").Want(t, 1, "amd.com/gpu=0 is in use")
	remove(t, r, id)
	r.Davit("partition", "create", "amd.com/gpu=0", "dpx", "--count", "3").Want(t, 1, "into 2 partitions, not 3")
	r.Davit("partition", "create", "amd.com/gpu=0", "DPX").Want(t, 0, "amd.com/gpu=0:0\namd.com/gpu=0:1\n")
	r.Davit("partition", "create", "intel.com/gpu=0", "vf", "--count", "8").Want(t, 1, "at most 7")
	r.Davit("partition", "create", "intel.com/gpu=0", "vf", "--count", "2").Want(t, 0, "intel.com/gpu=0:vf1")
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"nodes /dev": "/dev/kfd /dev/dri/card4 /dev/dri/renderD131 /dev/dri/card12 /dev/dri/renderD139"},
		"--device=amd.com/gpu=0:1", "--device=intel.com/gpu=0:vf1")
	r.Davit("partition", "create", "amd.com/gpu=0", "CPX").Want(t, 1, "first run `davit partition delete amd.com/gpu=0`")
	r.Davit("partition", "delete", "intel.com/gpu=0:vf0").Want(t, 1, "only all at once")
	r.Davit("partition", "delete", "intel.com/gpu=1:0").Want(t, 1, "tile that the hardware fixes")
	r.Davit("partition", "create", "intel.com/gpu=1", "vf").Want(t, 1, `lacks the ability "partition"`)

	r.Host.Configure("layout", `[[layout]]
kind = "amd.com/gpu"
devices = ["all"]
partitions = { CPX = 8 }
[[layout]]
kind = "intel.com/gpu"
devices = ["0", "9"]
partitions = { vf = 3 }
`)
	r.Davit("partition", "apply").Want(t, 1, "layout.toml:6", "intel.com/gpu=9: no such device", "create 8 × CPX")
	wantPartitions(t, r.Host, map[string]int{"CPX": 8, "vf": 3})
	r.Davit("partition", "delete", "amd.com/gpu=0", "intel.com/gpu=0").Want(t, 0)
	wantWhole(t, r.Host)

	// Containers share the split that the first of them made, and the last one ends it.
	r.Host.Configure("layout", "")
	ask := []string{r.Precreate(), "--env=AMD_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=DPX"}
	id = start(t, r, ask...)
	r.Davit("pick", "--kind", "amd.com/gpu", "--count", "9").Want(t, 1, "2 made for one container")
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"nodes /dev": "/dev/kfd /dev/dri/card4 /dev/dri/renderD131"}, ask...)
	wantPartitions(t, r.Host, map[string]int{"DPX": 2})
	remove(t, r, id)
	wantWhole(t, r.Host)
}

func TestProviderPartitionsEndWithTheBoot(t *testing.T) {
	t.Parallel()
	b := newBench(t, splitters["provider"].scenario)
	b.Write("/proc/sys/kernel/random/boot_id", "first")
	b.partition("create", "example.com/xpu=0", "half").Want(t, 0)
	b.Write("/proc/sys/kernel/random/boot_id", "second")
	b.Remove("/sim/provider/partition.0.0")
	wantWhole(t, b.Host)
	b.Write("/var/lib/davit/providers/example.com-xpu.json", `{"version": 2}`)
	b.davit("list").Want(t, 1, "has version 2", "upgrade Davit")
	b.Write("/var/lib/davit/partitions.json", "{")
	b.partition("apply").Want(t, 0, "partitions.json is damaged")
	b.partition("apply").Want(t, 0, "nothing to do")
	b.Write("/var/lib/davit/partitions.json", `{"version": 99}`)
	b.partition("apply").Want(t, 1, "has version 99", "upgrade Davit")
}

func TestBadLayoutsAndUsage(t *testing.T) {
	t.Parallel()
	b := newBench(t, splitters["mig"].scenario)
	for content, want := range map[string]string{
		`kind = "nvidia.com/gpu"` + "\npartitions = {}":                              "needs devices",
		`kind = "nvidia.com/gpu"` + "\ndevices = [\"0\"]":                            "needs partitions",
		`kind = "nvidia.com/gpus"` + "\ndevices = [\"0\"]\npartitions = {}":          `did you mean "nvidia.com/gpu"`,
		`kind = "nvidia.com/gpu"` + "\ndevices = [\"0\"]\npartitions = { big = -1 }": "from 0 to 256",
	} {
		b.Configure("layout", "[[layout]]\n"+content)
		b.partition("apply").Want(t, 1, "layout.toml:", want)
	}
	b.Configure("layout", "")
	b.partition("create", "0", "1g.10gb").Want(t, 2, "is not a device")
	b.partition("create", "nvidia.com/gpu=0").Want(t, 2)
	b.partition("create", "nvidia.com/gpu=0", "1g.10gb", "--count", "0").Want(t, 2)
	b.partition("delete", "nvidia.com/gpu=0:3").Want(t, 1, "no such device")
}
