package abilities

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const allExclusive = "[kind.\"nvidia.com/gpu\"]\nexclusive = true\n"

func exclusiveRig(r *rig.Rig, config string, flags ...string) *rig.Rig {
	r.Host.Configure("exclusive", config)
	return r.Generate(flags...)
}

// holders returns the container that holds each device, by the device's name.
func holders(t *testing.T, r *rig.Rig) map[string]devices.Holder {
	t.Helper()
	held := map[string]devices.Holder{}
	for _, d := range rig.JSON[devices.Inventory](t, r.Davit("list", "--json").Want(t, 0)).Devices {
		if d.Holder != nil {
			held[d.Name] = *d.Holder
		}
	}
	return held
}

// kill ends a container behind its engine's back, and returns when its process is gone.
func kill(r *rig.Rig, holder devices.Holder) {
	r.Must("sh", "-c", `kill -9 $0; while grep -qs '^State:.[^Z]' /proc/$0/status; do sleep 0.01; done`,
		fmt.Sprint(holder.PID))
}

func TestAnExclusiveDeviceHasOneContainerInEveryMode(t *testing.T) {
	t.Parallel()
	const config = "[kind.\"nvidia.com/gpu\"]\nexclusive_devices = [\"1\"]\n"
	r := exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}}), config)
	root := rig.Image(t, sim.Glibc)
	asks := ways(r, "nvidia.com/gpu=1")
	asks["runc"] = []string{"--runtime=runc", "--device=nvidia.com/gpu=1"}
	for way, flags := range asks {
		t.Log(way)
		id := start(t, r, flags...)
		names := []string{"nvidia.com/gpu=1 is exclusive", "container " + id[:12]}
		for _, flags := range ways(r, "nvidia.com/gpu=all") {
			r.Refused(root, names, flags...)
		}
		r.Refused(root, names, "--device=davit.dev/gpu=1")
		r.Expect(root, rig.Answers{"stat /dev/nvidia1": "ok"}, "--device=nvidia.com/gpu=0")
		r.Davit("list").Want(t, 0, "HOLDER", id[:12])
		r.Davit("top").Want(t, 0, "HOLDER", id[:12])
		kill(r, holders(t, r)["1"])
	}
	r.Must("cp", "-a", r.Host.Path("/dev")+"/.", "/dev")
	r.WriteFile("/etc/subuid", "containers:300000:262144\n")
	r.WriteFile("/etc/subgid", "containers:300000:262144\n")
	for _, runtime := range []string{"--runtime=runc", "--runtime=crun"} {
		id, err := r.Podman("run", "--detach", "--network=none", "--cgroup-parent="+r.Cgroup(), runtime, "--userns=auto",
			"--device=nvidia.com/gpu=1", r.Import(root), "sleep", "600")
		rig.Check(t, err)
		r.Refused(root, []string{id[:12]}, "--device=nvidia.com/gpu=1")
		kill(r, holders(t, r)["1"])
	}
	// A spec without the hook cannot keep a second container out, so it lets none in.
	r.Davit("generate", "--plain").Want(t, 0, "refuses the exclusive devices")
	reason := []string{"nvidia.com/gpu=1 is exclusive, which a plain spec cannot enforce"}
	for _, name := range []string{"nvidia.com/gpu=1", "nvidia.com/gpu=all", "davit.dev/gpu=1"} {
		r.Refused(root, reason, "--device="+name)
		r.Refused(root, reason, "--env=DAVIT_DEVICES="+name, r.Wrapper())
	}
	r.Expect(root, rig.Answers{"stat /dev/nvidia1": "ok"}, "--device=nvidia.com/gpu=0")
	r.Davit("explain", "nvidia.com/gpu=1").Want(t, 1, reason...)
}

func TestRootlessUsersAndRootShareTheRecord(t *testing.T) {
	t.Parallel()
	r := exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}}), allExclusive, "--bind-nodes")
	root := rig.Image(t, sim.Glibc)
	byRoot := start(t, r, "--device=nvidia.com/gpu=0")
	image := r.Rootless().Import(root)
	_, err := r.Run("--device=nvidia.com/gpu=0", image, "/probe")
	rig.WantError(t, err, "container "+byRoot[:12])
	id, err := r.Podman("run", "--detach", "--network=none", r.Precreate(), "--env=DAVIT_DEVICES=nvidia.com/gpu=free:1",
		image, "sleep", "600")
	rig.Check(t, err)
	if got := holders(t, r)["1"].Container; got != strings.TrimSpace(id) {
		t.Errorf("GPU 1 is held by %q, want %q", got, id)
	}
	// The user cannot remove root's file, which must not count once its container has ended.
	kill(r, holders(t, r)["0"])
	r.ExpectOf(rig.Answers{"stat /dev/nvidia1": "ok"}, "--device=nvidia.com/gpu=0", image)
}

func TestAPartitionAndItsDeviceExcludeEachOther(t *testing.T) {
	t.Parallel()
	tiles := sim.Intel{Devices: []sim.IntelDevice{{Model: "Max", Tiles: 2}}}
	r := exclusiveRig(rig.New(t, sim.Scenario{Intel: &tiles}), "[kind.\"intel.com/gpu\"]\nexclusive = true\n")
	root := rig.Image(t, sim.Glibc)
	id := start(t, r, "--device=intel.com/gpu=0:0")
	r.Refused(root, []string{id[:12]}, "--device=intel.com/gpu=0")
	r.Expect(root, rig.Answers{"env ZE_AFFINITY_MASK": "0.1"}, "--device=intel.com/gpu=0:1")
}

func TestFreeDevicesAreHealthyAndWellConnected(t *testing.T) {
	t.Parallel()
	r := exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8, Bridged: true}}), "")
	root := rig.Image(t, sim.Glibc)
	r.Host.Set("nvidia", "gpu0.ecc", "2")
	start(t, r, "--device=nvidia.com/gpu=2") // which is not exclusive, and not free either
	for way, flags := range ways(r, "nvidia.com/gpu=FREE:2") {
		if way == "CDI" {
			continue
		}
		id := start(t, r, flags...)
		held := holders(t, r)
		if got := slices.Sorted(maps.Keys(held)); !slices.Equal(got, []string{"4", "5"}) || held["4"].Container != id {
			t.Errorf("%s: %s has started, and the holders are %v", way, id, held)
		}
		r.Davit("pick", "--idle", "--count=5").Want(t, 1, "2 in use by container "+id[:12], "1 in use by container")
		remove(t, r, id)
	}
	r.Expect(root, rig.Answers{"stat /dev/nvidia4": "ok"}, r.Wrapper(), "--env=DAVIT_DEVICES=davit.dev/gpu=free")
	r.Expect(root, rig.Answers{"stat /dev/nvidia4": "ok", "stat /dev/nvidia6": "ok", "stat /dev/nvidia7": "missing"},
		r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=1,free:1")
	for value, words := range map[string]string{
		"free:7": "7 devices are wanted, and 6 qualify", "free:0": "like free:2", "free:x": "like free:2",
		"free:6,9": `no device "9"`,
	} {
		r.Refused(root, []string{words}, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES="+value)
	}
	// Another tool's spec for the kind, in the directory that is read first, has no hook to take a path from.
	r.Must("sh", "-c", "mkdir -p /etc/cdi; mv /run/cdi/davit-* /etc/cdi")
	r.WriteFile("/run/cdi/other.json", `{"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu",
		"devices": [{"name": "other", "containerEdits": {"env": ["OTHER=1"]}}]}`)
	r.Expect(root, rig.Answers{"stat /dev/nvidia4": "ok"}, r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=free")
	// A start that fails after the choice keeps nothing.
	r.Refused(root, nil, r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=free:6", "--volume=/dev/null:/probe/x")
	if held := holders(t, r); len(held) > 0 {
		t.Errorf("no container runs, and the holders are %v", held)
	}
}

func TestTwentyContainersAskForOneOfEightGPUs(t *testing.T) {
	t.Parallel()
	r := exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}}), allExclusive)
	image := r.Import(rig.Image(t, sim.Glibc))
	modes := []string{r.Precreate(), r.Wrapper(), r.Prestart()}
	running := map[string]bool{}
	// startTwenty returns how many have started. It runs meanwhile while they do.
	startTwenty := func(meanwhile func()) int {
		var ids [20]string
		var errs [20]error
		var group sync.WaitGroup
		for i := range ids {
			group.Go(func() {
				ids[i], errs[i] = r.Podman("run", "--detach", "--network=none", "--cgroup-parent="+r.Cgroup(),
					modes[i%len(modes)], "--env=DAVIT_DEVICES=nvidia.com/gpu=free:1", image, "sleep", "600")
			})
		}
		meanwhile()
		group.Wait()
		started := 0
		for i, err := range errs {
			if err != nil {
				rig.WantError(t, err, "1 devices are wanted, and 0 qualify", "in use by")
			} else {
				running[strings.TrimSpace(ids[i])] = true
				started++
			}
		}
		// The judge is what each container has in its /dev.
		seen := map[string]string{}
		for id := range running {
			nodes, err := r.Podman("exec", id, "/probe", "nodes", "/dev")
			rig.Check(t, err)
			gpus := regexp.MustCompile(`/dev/nvidia\d+`).FindAllString(nodes, -1)
			if len(gpus) != 1 || seen[gpus[0]] != "" {
				t.Fatalf("%s has %s, and the others have %v", id, gpus, seen)
			}
			seen[gpus[0]] = id
		}
		return started
	}
	killSome := func(names ...string) func() {
		held := holders(t, r)
		return func() {
			for _, name := range names {
				kill(r, held[name])
				delete(running, held[name].Container)
			}
		}
	}
	if started := startTwenty(func() {}); started != 8 {
		t.Fatalf("%d have started", started)
	}
	killSome("1", "4", "6")()
	if started := startTwenty(killSome("0", "7")); started < 3 || started > 5 {
		t.Fatalf("%d have started for 3 GPUs that were free, and 2 that became so", started)
	}
	killSome(slices.Collect(maps.Keys(holders(t, r)))...)()
	if started := startTwenty(func() {}); started != 8 {
		t.Fatalf("%d have started after all were killed", started)
	}
}

func TestAMonitorHoldsNothingAndBusiesNothing(t *testing.T) {
	t.Parallel()
	r := exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}}), allExclusive)
	root := rig.Image(t, sim.Glibc)
	worker := start(t, r, "--device=nvidia.com/gpu=0")
	start(t, r, "--device=nvidia.com/gpu=monitor")
	r.Davit("pick", "--idle").Want(t, 0, "nvidia.com/gpu=1")
	r.Davit("pick", "--idle", "--count=2").Want(t, 1, "1 in use by container "+worker[:12])
	const byVariable = "--env=NVIDIA_VISIBLE_DEVICES=monitor"
	r.Refused(root, []string{"devices that others hold"}, r.Wrapper(), byVariable)
	r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok", "stat /dev/nvidia1": "ok"},
		r.Wrapper(), byVariable, "--cap-add=SYS_ADMIN")
	// The variable alone gets past no holder.
	r.Refused(root, []string{worker[:12]}, "--device=nvidia.com/gpu=all", "--env=DAVIT_MONITOR=1")
}

func TestAWholeDeviceIsHeldBesideItsPartition(t *testing.T) {
	t.Parallel()
	gpu := sim.NVIDIA{GPUs: 1, MIG: []sim.MIG{
		{GPU: 0, Slot: 0, GPUInstance: 1, Profile: "3g.40gb"},
		{GPU: 0, Slot: 1, GPUInstance: 2, Profile: "3g.40gb"},
	}}
	r := exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &gpu}), allExclusive)
	id := start(t, r, "--device=nvidia.com/gpu=0", "--device=nvidia.com/gpu=0:0")
	r.Refused(rig.Image(t, sim.Glibc), []string{id[:12]}, "--device=nvidia.com/gpu=0:1")
}
