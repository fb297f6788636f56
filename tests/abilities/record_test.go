package abilities

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// listed is a container as a script reads it from `davit ps --json`.
type listed struct {
	ID, Name string
	PID      int
	Starting bool
	Since    time.Time
	Devices  []struct {
		Kind, Name, Use  string
		Alone            bool
		MemoryUsedBytes  *uint64
		MemoryLimitBytes *uint64
	}
}

func ps(t *testing.T, r *rig.Rig) []listed {
	t.Helper()
	return rig.JSON[struct{ Containers []listed }](t, r.Davit("ps", "--json").Want(t, 0)).Containers
}

// wantRecord compares the record with lines such as "web: 0 shared, 1 chosen".
func wantRecord(t *testing.T, r *rig.Rig, want ...string) {
	t.Helper()
	var got []string
	for _, c := range ps(t, r) {
		var given []string
		for _, d := range c.Devices {
			given = append(given, d.Name+" "+d.Use)
		}
		got = append(got, c.Name+": "+strings.Join(slices.Sorted(slices.Values(given)), ", "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the record has %q, want %q", got, want)
	}
}

func nvidiaRig(t *testing.T, gpus int) *rig.Rig {
	t.Parallel()
	return rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: gpus}}).Generate()
}

// startImage is start for a container that may need a root of its own.
func startImage(t *testing.T, r *rig.Rig, image string, flags ...string) string {
	t.Helper()
	id, err := r.Podman(slices.Concat([]string{"run", "--detach", "--network=none"}, flags, []string{image, "sleep", "600"})...)
	rig.Check(t, err)
	return strings.TrimSpace(id)
}

func TestEveryModeEntersItsContainer(t *testing.T) {
	r := nvidiaRig(t, 2)
	asks := ways(r, "nvidia.com/gpu=1")
	asks["crun"] = []string{"--runtime=crun", "--device=nvidia.com/gpu=1"}
	asks["by address"] = []string{"--device=nvidia.com/gpu=" + new(sim.NVIDIA).Address(1)}
	asks["any GPU"] = []string{"--device=davit.dev/gpu=1"}
	asks["privileged"] = []string{"--privileged", r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=1"}
	for way, flags := range asks {
		t.Log(way)
		id := start(t, r, append(flags, "--name=web")...)
		wantRecord(t, r, "web: 1 shared")
		remove(t, r, id)
	}
	start(t, r, "--device=nvidia.com/gpu=monitor", "--name=exporter")
	start(t, r, "--env=NVIDIA_VISIBLE_DEVICES=none", r.Wrapper())
	r.Generate("--plain")
	start(t, r, "--env=NVIDIA_VISIBLE_DEVICES=0", r.Wrapper(), "--name=plain")
	wantRecord(t, r, "exporter: monitor monitoring")
	// A plain spec has no rules to name the simulated host's root.
	r.Exec(rig.Bin(t, "davit"), "--root=/", "ps").Want(t, 0, "plain", "nvidia.com/gpu=0")
}

func TestUserNamespacesEnterTheirContainers(t *testing.T) {
	r := nvidiaRig(t, 3).Generate("--bind-nodes")
	root := rig.Image(t, sim.Glibc)
	image := r.Import(root)
	mapped := []string{"--uidmap=0:100000:65536", "--cgroup-parent=" + r.Cgroup()}
	startImage(t, r, image, append(mapped, "--name=named", "--device=nvidia.com/gpu=0")...)
	startImage(t, r, image, append(mapped, "--name=free", r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=free:1")...)
	startImage(t, r, r.Rootless().Import(root), "--name=rootless", "--userns=nomap", "--device=nvidia.com/gpu=2")
	wantRecord(t, r, "named: 0 shared", "free: 1 chosen", "rootless: 2 shared")
}

func TestARootlessStartCountsAHolderThatProcHides(t *testing.T) {
	r := exclusiveRig(nvidiaRig(t, 1), allExclusive, "--bind-nodes")
	id := start(t, r, "--device=nvidia.com/gpu=0")
	r.Must("mount", "-o", "remount,hidepid=2", "/proc")
	_, err := r.Rootless().Run("--device=nvidia.com/gpu=0", r.Import(rig.Image(t, sim.Glibc)), "/probe")
	rig.WantError(t, err, "container "+id[:12])
}

func TestAnImageCannotChangeTheRecord(t *testing.T) {
	r := nvidiaRig(t, 2)
	marker := func(name string) string {
		return hookcall.Marker(allocation.Device{Kind: "nvidia.com/gpu", Name: name, Whole: name})
	}
	ownMarker, _, _ := strings.Cut(marker("0"), "=")
	// GPU 1 has the minor 0. The image claims that, hides the GPU that it gets, and poses as a monitor.
	image := r.Import(rig.Image(t, sim.Glibc), "--change=ENV "+marker("1"), "--change=VOLUME /dev/nvidia0",
		"--change=ENV "+ownMarker+"=none", "--change=ENV "+hookcall.MonitorMark)
	id := startImage(t, r, image, "--cgroup-parent="+r.Cgroup(), "--name=hostile", "--device=nvidia.com/gpu=0")
	_, err := r.Podman("exec", id, "sh", "-c", "rm /dev/nvidia1")
	rig.Check(t, err)
	wantRecord(t, r, "hostile: 0 shared")
	r.Davit("pick", "--idle").Want(t, 0, "nvidia.com/gpu=1")
}

func TestPsShowsMemoryAndWorksWithoutTheDriver(t *testing.T) {
	r := nvidiaRig(t, 2)
	r.Davit("ps").Want(t, 0, "no container has a device")
	before := time.Now()
	busy := start(t, r, "--device=nvidia.com/gpu=1", "--name=busy")
	start(t, r, "--device=nvidia.com/gpu=all", "--name=idle")
	first := ps(t, r)[0]
	if first.ID != busy || first.Since.Before(before) || first.Starting {
		t.Errorf("got %+v", first)
	}
	r.Host.Set("nvidia", "gpu1.pid", fmt.Sprint(first.PID))
	table := strings.Join(strings.Fields(r.Davit("ps", "--timeout=1m").Want(t, 0).Stdout), " ")
	for _, row := range []string{
		busy[:12] + " busy nvidia.com/gpu=1 shared no 30 GiB", "idle nvidia.com/gpu=0 shared yes 0", "idle nvidia.com/gpu=1 shared no 0",
	} {
		if !strings.Contains(table, row) {
			t.Errorf("want %q in %q", row, table)
		}
	}
	for _, fault := range []string{"hang", "segfault"} {
		r.Host.Set("nvidia", "fault", fault)
		r.Davit("ps", "--timeout=300ms").Want(t, 0, busy[:12], "memory in use is not known")
	}
	r.Host.Configure("broken", "[")
	r.Davit("ps").Want(t, 0, busy[:12], "memory in use is not known")
}

func TestPsShowsALimitOfAnIdleContainer(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0}}}).Generate()
	start(t, r, "--device=example.com/xpu=0", "--env=DAVIT_MEMORY_LIMIT=2GiB", r.Precreate())
	if limit := ps(t, r)[0].Devices[0].MemoryLimitBytes; limit == nil || *limit != 2<<30 {
		t.Errorf("got %v", limit)
	}
}

func TestADeviceThatBecomesExclusiveCountsItsContainers(t *testing.T) {
	r := nvidiaRig(t, 2)
	id := start(t, r, "--device=nvidia.com/gpu=0", "--name=web")
	exclusiveRig(r, allExclusive)
	named := id[:12] + " (web)"
	r.Refused(rig.Image(t, sim.Glibc), []string{named}, "--device=nvidia.com/gpu=0")
	r.Davit("list").Want(t, 0, named)
	r.Davit("top").Want(t, 0, named)
	r.Davit("pick", "--idle", "--count=2").Want(t, 1, named)
	r.Davit("partition", "create", "nvidia.com/gpu=0", "1g.10gb").Want(t, 1, named)
}

func TestAnExclusiveDeviceWithoutItsDriverIsStillExclusive(t *testing.T) {
	t.Parallel()
	s := splitters["vnpu"]
	r := exclusiveRig(rig.New(t, s.scenario), "[kind.\"ascend.com/npu\"]\nexclusive = true\n")
	id := start(t, r, r.Wrapper(), "--env=ASCEND_VISIBLE_DEVICES=1", "--env=ASCEND_RUNTIME_OPTIONS=NODRV")
	r.Refused(rig.Image(t, sim.Glibc), []string{id[:12]}, "--device="+s.parent())
}

func TestFreeDevicesAreAddedToTheNamedOnes(t *testing.T) {
	r := nvidiaRig(t, 2)
	uuid := new(sim.NVIDIA).UUID(0)
	for way, flags := range map[string][]string{
		"the start of a UUID": {"--env=NVIDIA_VISIBLE_DEVICES=" + uuid[:12] + ",free"},
		"an address":          {"--env=NVIDIA_VISIBLE_DEVICES=free," + new(sim.NVIDIA).Address(0)[5:]},
		"any GPU":             {"--env=DAVIT_DEVICES=davit.dev/gpu=0,nvidia.com/gpu=free"},
		"--device":            {"--device=nvidia.com/gpu=" + uuid, "--annotation=cdi.k8s.io/x=nvidia.com/gpu=free"},
	} {
		t.Log(way)
		id := start(t, r, append(flags, r.Wrapper(), "--name=two")...)
		wantRecord(t, r, "two: 0 shared, 1 chosen")
		remove(t, r, id)
	}
	r.Refused(rig.Image(t, sim.Glibc), []string{"in use by this container"}, r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=all,free")
}

func TestARestartedContainerGetsItsFormerFreeDevice(t *testing.T) {
	r := exclusiveRig(nvidiaRig(t, 2), allExclusive, "--bind-nodes")
	root := rig.Image(t, sim.Glibc)
	podman := func(args ...string) {
		t.Helper()
		_, err := r.Podman(args...)
		rig.Check(t, err)
	}
	restart := func(image, mode string, flags ...string) {
		startImage(t, r, image, append(flags, "--name=pinned", "--device=nvidia.com/gpu=0")...)
		startImage(t, r, image, append(flags, "--name=free", mode, "--env=NVIDIA_VISIBLE_DEVICES=free:1")...)
		podman("stop", "--time=0", "pinned", "free")
		podman(mode, "start", "free")
		podman("start", "pinned")
		wantRecord(t, r, "free: 1 exclusive", "pinned: 0 exclusive")
		podman("rm", "--force", "--time=0", "pinned", "free")
	}
	image := r.Import(root)
	for _, mode := range []string{r.Precreate(), r.Wrapper(), r.Prestart()} {
		t.Log(mode)
		restart(image, mode, "--cgroup-parent="+r.Cgroup())
	}
	t.Log("rootless")
	mode := r.Precreate()
	restart(r.Rootless().Import(root), mode)
}

func TestATemplateLeavesAReservedDeviceWhole(t *testing.T) {
	r := nvidiaRig(t, 2)
	config := rig.Config(rig.Image(t, sim.Glibc).Root, "/bin/true")
	config.Process.Env = append(config.Process.Env, "NVIDIA_VISIBLE_DEVICES=free:1")
	// This shell is an engine that has yet to create the container.
	r.Must("sh", "-c", `("$0" precreate <"$1/config.json" >/run/edited; touch /run/done; exec sleep 600) >/dev/null 2>&1 &
		until [ -e /run/done ]; do sleep 0.01; done`, rig.Bin(t, "davit-hook"), rig.Bundle(t, config))
	start(t, r, "--name=part", r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=all", "--env=DAVIT_TEMPLATE=1g.10gb")
	wantRecord(t, r, ": 0 chosen", "part: 1:0 shared")
	r.Davit("ps").Want(t, 0, "starting")
}

func TestAFailedStartBlocksNoOther(t *testing.T) {
	r := nvidiaRig(t, 1)
	root := rig.Image(t, sim.Glibc)
	for _, next := range [][]string{
		{"--device=nvidia.com/gpu=0"}, {r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=0"}, {r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=free"},
	} {
		t.Log(next)
		failTemplateStart(t, r)
		wantPartitions(t, r.Host, map[string]int{"1g.10gb": 1})
		r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok"}, next...)
		wantWhole(t, r.Host)
	}
	isWhole := func() error {
		if r.Host.Get("nvidia", "gpu0.mig_mode") != "0" {
			return errors.New("the GPU is still split")
		}
		return nil
	}
	r.StartDaemon(isWhole, rig.Bin(t, "davit"), "--root", r.Host.Root, "watch")
	failTemplateStart(t, r)
	r.Eventually(isWhole)
}

func TestAContainerWithASplitDeviceKeepsNoPartitionOfIt(t *testing.T) {
	r := nvidiaRig(t, 1)
	r.Davit("partition", "create", "nvidia.com/gpu=0", "3g.40gb").Want(t, 0)
	start(t, r, "--device=nvidia.com/gpu=0", "--device=nvidia.com/gpu=mig-monitor")
	remove(t, r, start(t, r, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=1g.10gb"))
	wantPartitions(t, r.Host, map[string]int{"3g.40gb": 1})
}

func TestADamagedJournalKeepsAContainersPartitionItsOwn(t *testing.T) {
	r := nvidiaRig(t, 2)
	id := start(t, r, r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=3g.40gb")
	r.Host.Write("/var/lib/davit/partitions.json", "{")
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{"stat /dev/nvidia-caps": "missing"}, "--device=nvidia.com/gpu=all")
	remove(t, r, id)
	wantWhole(t, r.Host)
}

func TestAHungDriversLeftoversHoldUpNoOtherKind(t *testing.T) {
	t.Parallel()
	npu := splitters["vnpu"]
	scenario := npu.scenario
	scenario.NVIDIA = &sim.NVIDIA{GPUs: 1}
	r := rig.New(t, scenario).Generate()
	start(t, r, r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=1g.10gb")
	r.Host.Configure("timeout", `probe_timeout = "10m"`)
	r.Host.Set("nvidia", "fault", "hang")
	r.StartDaemon(func() error {
		_, err := r.Try("sh", "-c", `! flock -n "$0" true`, r.Host.Path("/var/lib/davit/partitions-nvidia.com-gpu.lock"))
		return err
	}, rig.Bin(t, "davit"), "--root", r.Host.Root, "partition", "delete", "nvidia.com/gpu=0")
	r.Expect(rig.Image(t, sim.Glibc), npu.finds, r.Wrapper(), "--env=DAVIT_DEVICES="+npu.parent(), "--env=DAVIT_TEMPLATE="+npu.large)
}

func TestADamagedEntryKeepsAContainersPartitionItsOwn(t *testing.T) {
	r := nvidiaRig(t, 2)
	start(t, r, r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=3g.40gb")
	r.Must("sh", "-c", `for f in "$0"/*.json; do echo '{' >"$f"; done`, r.Host.Path("/run/davit-allocations/partitions"))
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{"stat /dev/nvidia-caps": "missing"}, "--device=nvidia.com/gpu=all")
}

// failTemplateStart leaves a partition of GPU 0, because crun runs no poststop hook for a container that it failed to create.
func failTemplateStart(t *testing.T, r *rig.Rig) {
	t.Helper()
	_, err := r.Run("--runtime=crun", r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=1g.10gb",
		"--rootfs", rig.Image(t, sim.Glibc).Root, "/bin/typo")
	rig.WantError(t, err, "typo")
}

func TestAFailedStartTakesNoDeviceFromAll(t *testing.T) {
	for name, gpus := range map[string]int{"the only GPU": 1, "one of two": 2} {
		t.Run(name, func(t *testing.T) {
			r := nvidiaRig(t, gpus)
			failTemplateStart(t, r)
			want := rig.Answers{"stat /dev/nvidia0": "ok"}
			if gpus > 1 {
				want["stat /dev/nvidia1"] = "ok"
			}
			r.Expect(rig.Image(t, sim.Glibc), want, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=all")
		})
	}
}

func TestARestartedContainerGetsItsFormerFreePartition(t *testing.T) {
	r := exclusiveRig(nvidiaRig(t, 2), allExclusive)
	r.Davit("partition", "create", "nvidia.com/gpu=1", "3g.40gb").Want(t, 0)
	start(t, r, "--name=pinned", "--device=nvidia.com/gpu=0")
	start(t, r, "--name=free", r.Wrapper(), "--env=NVIDIA_VISIBLE_DEVICES=free:1")
	wantRecord(t, r, "pinned: 0 exclusive", "free: 1:0 exclusive")
	for _, args := range [][]string{{"stop", "--time=0", "pinned", "free"}, {r.Wrapper(), "start", "free"}, {"start", "pinned"}} {
		_, err := r.Podman(args...)
		rig.Check(t, err)
	}
}

func TestTheWrapperRefusesEachLimitOnAPlainSpecsDevice(t *testing.T) {
	r := nvidiaRig(t, 1).Generate("--plain")
	for _, limit := range []string{"DAVIT_MEMORY_LIMIT=1GiB", "NVIDIA_GPU_MEMORY_LIMIT=1024"} {
		t.Log(limit)
		r.Refused(rig.Image(t, sim.Glibc), []string{"cannot be enforced"}, r.Wrapper(), "--device=nvidia.com/gpu=0", "--env="+limit)
	}
}

func TestAnImageCannotClaimItsPartitionsParent(t *testing.T) {
	r := exclusiveRig(nvidiaRig(t, 1), allExclusive)
	r.Davit("partition", "create", "nvidia.com/gpu=0", "3g.40gb", "--count=2").Want(t, 0)
	root := rig.Image(t, sim.Glibc)
	image := r.Import(root, "--change=ENV "+hookcall.Marker(allocation.Device{Kind: "nvidia.com/gpu", Name: "0", Whole: "0"}))
	startImage(t, r, image, "--cgroup-parent="+r.Cgroup(), "--name=first", "--device=nvidia.com/gpu=0:0")
	wantRecord(t, r, "first: 0:0 exclusive")
	r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok"}, "--device=nvidia.com/gpu=0:1")
}

// containerd keeps the config that it made when the container was created.
func TestAStoredContainerIsKeptFromAnExclusiveHolder(t *testing.T) {
	r := nvidiaRig(t, 1)
	config := rig.Config(rig.Image(t, sim.Glibc).Root, "/bin/true")
	config.Process.Env = append(config.Process.Env, "NVIDIA_VISIBLE_DEVICES=0")
	edited := r.Exec("sh", "-c", `"$0" precreate <"$1/config.json"`, rig.Bin(t, "davit-hook"), rig.Bundle(t, config)).Want(t, 0)
	rig.Check(t, json.Unmarshal([]byte(edited.Stdout), config))
	id := start(t, exclusiveRig(r, allExclusive), "--device=nvidia.com/gpu=0")
	_, err := r.RunBundle("runc", config)
	rig.WantError(t, err, id[:12])
}

// A desktop's sandbox has every GPU's node in its /dev, and opens none.
func TestANodeInASandboxIsNoUse(t *testing.T) {
	r := nvidiaRig(t, 1)
	start(t, r, "--device="+r.Host.Path(fmt.Sprint("/dev/nvidia", sim.NVIDIA{GPUs: 1}.Minor(0)))+":/dev/nvidia0")
	r.Davit("pick", "--idle").Want(t, 0, "nvidia.com/gpu=0")
	r.Davit("partition", "create", "nvidia.com/gpu=0", "1g.10gb").Want(t, 0)
}
