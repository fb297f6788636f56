package abilities

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// patient is a sick card that a reset heals.
type patient struct {
	scenario sim.Scenario
	// driver is the simulated one that takes the key "reset". AMD's is sysfs alone.
	driver, device, node string
	sicken               func(*sim.Host)
}

var patients = map[string]patient{
	"nvidia": {
		sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}}, "nvidia", "nvidia.com/gpu=1", "/dev/nvidia0",
		func(h *sim.Host) {
			h.Set("nvidia", "gpu1.answer", "16")
			h.Log(sim.NVIDIA{}.Xid(1, 119))
		},
	},
	"intel": {
		sim.Scenario{Intel: &sim.Intel{Devices: []sim.IntelDevice{{Model: "A"}, {Model: "B"}}}}, "intel", "intel.com/gpu=1", "/dev/dri/renderD129",
		func(h *sim.Host) { h.Set("intel", "wedged.1", "1") },
	},
	"ascend": {
		sim.Scenario{Ascend: &sim.Ascend{Physical: []int{3, 1}, Libraries: []string{"dcmi", "cann"}}}, "ascend", "ascend.com/npu=1", "/dev/davinci1",
		func(h *sim.Host) { h.Set("ascend", "alarm.1", "3") },
	},
	"ascend 950": {
		sim.Scenario{Ascend: &sim.Ascend{Chip: "Ascend950PR", Physical: []int{3, 5}, Libraries: []string{"dcmi"}}}, "ascend", "ascend.com/npu=1", "/dev/davinci1",
		func(h *sim.Host) { h.Set("ascend", "alarm.5", "3") },
	},
	"amd": {
		sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX"}}}, "", "amd.com/gpu=0", "/dev/dri/renderD128",
		func(h *sim.Host) { h.Write(amdErrors, "ue: 2\nce: 3\n") },
	},
}

const (
	amdErrors   = "/sys/devices/pci0000:00/0000:40:00.0/ras/umc_err_count"
	amdRecovery = "/sys/kernel/debug/dri/1/amdgpu_gpu_recover"
	gpu0, gpu1  = "nvidia.com/gpu=0", "nvidia.com/gpu=1"
)

func resetBench(t *testing.T, scenario sim.Scenario) bench {
	b := newBench(t, scenario)
	if scenario.NVIDIA != nil {
		scenario.NVIDIA.InstallResets(b.Host)
	}
	b.davit("generate", "--output-dir", b.Path("/run/cdi")).Want(t, 0)
	return b
}

func forEachPatient(t *testing.T, test func(*testing.T, bench, patient)) {
	t.Parallel()
	for name, p := range patients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := resetBench(t, p.scenario)
			p.sicken(b.Host)
			test(t, b, p)
		})
	}
}

func (b bench) reset(args ...string) rig.Result {
	b.t.Helper()
	return b.davit(append([]string{"reset", "--output-dir", b.Path("/run/cdi")}, args...)...)
}

// wantCard checks a device's state, and a word of its cordon's reason. "" stands for no cordon.
func (b bench) wantCard(device string, state devices.HealthState, cordon string) {
	b.t.Helper()
	kind, name, _ := strings.Cut(device, "=")
	d, err := devices.Find(rig.Inventory(b.t, b.Host).Devices, kind, name)
	rig.Check(b.t, err)
	if d.Health.State != state || (d.Cordon == nil) != (cordon == "") || d.Cordon != nil && !strings.Contains(d.Cordon.Reason, cordon) {
		b.t.Fatalf("%s is %+v with the cordon %+v, want %s with %q", device, d.Health, d.Cordon, state, cordon)
	}
}

func (b bench) nvidiaSpec() string {
	spec, err := os.ReadFile(b.Path("/run/cdi/davit-nvidia.com-gpu.json"))
	rig.Check(b.t, err)
	return string(spec)
}

// opener adds a process that has a node open.
func (b bench) opener(pid int, name, node string) {
	b.Process(pid, name, "")
	b.Symlink(b.Path(node), fmt.Sprintf("/proc/%d/fd/3", pid))
}

func TestResetHealsEachVendorsCard(t *testing.T) {
	forEachPatient(t, func(t *testing.T, b bench, p patient) {
		b.wantCard(p.device, devices.Unhealthy, "")
		b.reset(p.device, "--dry-run").Want(t, 0, "cordon "+p.device, "reset "+p.device)
		b.wantCard(p.device, devices.Unhealthy, "")
		b.reset(p.device).Want(t, 0, p.device+" is healthy", "uncordon "+p.device)
		b.wantCard(p.device, devices.Healthy, "")
		if p.driver == "" {
			b.Write(amdErrors, "ue: 3\nce: 3\n")
		} else {
			p.sicken(b.Host)
		}
		b.wantCard(p.device, devices.Unhealthy, "")
	})
}

func TestResetNamesEveryUser(t *testing.T) {
	forEachPatient(t, func(t *testing.T, b bench, p patient) {
		b.opener(70, "python", p.node)
		b.opener(71, "exporter", p.node)
		for _, flag := range []string{"--dry-run", "--dry-run=false"} {
			b.reset(p.device, flag).Want(t, 1, p.device+" is in use by process 70 (python)", "process 71 (exporter)")
		}
		b.wantCard(p.device, devices.Unhealthy, "")
	})
}

func TestAFailedResetLeavesACordonThatTheNextLifts(t *testing.T) {
	forEachPatient(t, func(t *testing.T, b bench, p patient) {
		if p.driver == "" {
			b.Write(amdRecovery, "-110\n")
			b.reset(p.device).Want(t, 1, "connection timed out")
			b.wantCard(p.device, devices.Unhealthy, "failed")
			b.Write(amdRecovery, "0\n")
		} else {
			for how, c := range map[string]struct{ timeout, want string }{
				"fail": {"1m", "the reset failed"}, "busy": {"1m", "stop what has the device open"},
				"futile": {"8s", "unhealthy after the reset"}, "hang": {"1s", "did not finish within 1s"},
			} {
				b.Set(p.driver, "reset", how)
				b.reset(p.device, "--timeout", c.timeout).Want(t, 1, c.want)
				b.wantCard(p.device, devices.Unhealthy, "failed")
			}
			b.Set(p.driver, "reset", "busy once")
		}
		b.reset(p.device).Want(t, 0)
		b.wantCard(p.device, devices.Healthy, "")
	})
}

func TestResetKeepsTheOperatorsCordon(t *testing.T) {
	t.Parallel()
	b := resetBench(t, patients["nvidia"].scenario)
	b.davit("cordon", gpu1, "--reason=ticket 12", "--output-dir", b.Path("/run/cdi")).Want(t, 0)
	b.Set("nvidia", "reset", "fail")
	b.reset(gpu1).Want(t, 1)
	b.Set("nvidia", "reset", "")
	b.reset(gpu1).Want(t, 0, "stays cordoned")
	b.wantCard(gpu1, devices.Healthy, "ticket 12")
}

func TestResetOfALostOrHiddenGPU(t *testing.T) {
	t.Parallel()
	nvidia := sim.NVIDIA{GPUs: 2, Layout: "container"}
	b := resetBench(t, sim.Scenario{NVIDIA: &nvidia})
	b.Set("nvidia", "gpu1.lost", "1")
	b.wantCard(gpu1, devices.Lost, "")
	// The driver names no process of a lost GPU, and lists no node.
	b.Write("/proc/driver/nvidia/gpus/"+nvidia.Address(1)+"/information", "Device Minor: \t 0\n")
	b.opener(70, "python", "/dev/nvidia0")
	b.reset(gpu1).Want(t, 1, "process 70 (python)")
	b.Remove("/proc/70")
	b.reset(gpu1).Want(t, 0)
	b.wantCard(gpu1, devices.Healthy, "")

	b.Write("/etc/davit/config.d/nvidia.toml", "[kind.\"nvidia.com/gpu\"]\ndriver_root = \"/run/nvidia/driver\"\nhide = [\"0\"]\n")
	b.reset(gpu0).Want(t, 0, gpu0+" is healthy")
	b.wantKey("nvidia", "resets", nvidia.Address(0))
}

func TestAChipThatDCMILacksIsResetOnlyWithAllOthers(t *testing.T) {
	t.Parallel()
	b := resetBench(t, patients["ascend"].scenario)
	b.Set("ascend", "lost.3", "1")
	b.Set("ascend", "board", "0x28")
	b.reset("ascend.com/npu=3").Want(t, 1, "DCMI does not list it")
	b.Remove("/sim/ascend/board")
	b.reset("ascend.com/npu=3").Want(t, 0)
	b.wantCard("ascend.com/npu=3", devices.Healthy, "")
}

func TestACardThatNeedsRepairStaysCordoned(t *testing.T) {
	t.Parallel()
	b := resetBench(t, patients["intel"].scenario)
	b.Set("intel", "memory_health.1", "4")
	b.davit("list", "--json").Want(t, 0, `"remedy": "repair"`)
	b.reset("intel.com/gpu=1").Want(t, 1, "memory module 0 has failed")
	b.wantCard("intel.com/gpu=1", devices.Unhealthy, "failed")
}

func TestResetLetsOnlyNVIDIAsOwnDaemonsStay(t *testing.T) {
	t.Parallel()
	b := resetBench(t, patients["nvidia"].scenario)
	b.opener(70, "nvidia-persiste", "/dev/nvidia0")
	b.Set("nvidia", "gpu1.persistence", "1")
	b.reset(gpu1).Want(t, 0)
	b.wantKey("nvidia", "gpu1.persistence", "1")

	// This is the back end of a `davit metrics`.
	b.Process(71, "davit", "")
	b.opener(72, "exe", "/dev/nvidia0")
	b.Write("/proc/72/cmdline", "davit\x00"+programs.BackendFlag+"\x00")
	b.Write("/proc/72/status", "Name:\texe\nPPid:\t71\n")
	b.reset(gpu1).Want(t, 1, "process 71 (davit)")

	// That of the service soon ends.
	b.Configure("patience", `probe_timeout = "1m"`)
	time.AfterFunc(2*time.Second, func() { _ = os.RemoveAll(b.Path("/proc/72")) })
	b.reset(gpu1).Want(t, 0)
}

func TestWhichCardsAResetTouches(t *testing.T) {
	t.Parallel()
	nvidia := func(n sim.NVIDIA) sim.Scenario {
		n.GPUs = 4
		return sim.Scenario{NVIDIA: &n}
	}
	arch := func(capability string) func(bench) {
		return func(b bench) {
			for gpu := range 4 {
				b.Set("nvidia", fmt.Sprintf("gpu%d.compute_capability", gpu), capability)
			}
		}
	}
	ascend := func(chip string) sim.Scenario {
		return sim.Scenario{Ascend: &sim.Ascend{Chip: chip, Physical: []int{0, 1, 2, 3, 4, 5}, Libraries: []string{"dcmi"}}}
	}
	below := func(port string) sim.IntelDevice {
		return sim.IntelDevice{Model: "Flex", Bridges: []string{port, "0000:10:00.0", "0000:11:01.0"}}
	}
	intel := sim.Scenario{Intel: &sim.Intel{Devices: []sim.IntelDevice{below("0000:00:01.0"), below("0000:00:01.0"), below("0000:00:02.0")}}}
	for name, c := range map[string]struct {
		scenario     sim.Scenario
		prepare      func(bench)
		kind, others string
	}{
		"Volta with bridges":   {nvidia(sim.NVIDIA{Bridged: true}), arch("70"), "nvidia.com/gpu", "0"},
		"Ampere with bridges":  {nvidia(sim.NVIDIA{Bridged: true}), arch("80"), "nvidia.com/gpu", ""},
		"Ampere with switches": {nvidia(sim.NVIDIA{Fabric: true}), arch("80"), "nvidia.com/gpu", "0 2 3"},
		"and fabric manager": {nvidia(sim.NVIDIA{Fabric: true}), func(b bench) {
			arch("80")(b)
			b.opener(70, "nv-fabricmanage", "/dev/nvidia0")
		}, "nvidia.com/gpu", ""},
		"Hopper with switches": {nvidia(sim.NVIDIA{Fabric: true}), nil, "nvidia.com/gpu", ""},
		"an XGMI hive":         {sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX", "SPX", "CPX", "SPX", "SPX"}}}, nil, "amd.com/gpu", "0 2 3"},
		"one root port":        {intel, nil, "intel.com/gpu", "0"},
		"910B with HCCS":       {ascend("910B3"), nil, "ascend.com/npu", "0 2 3 4 5"},
		"910B without":         {ascend("910B4"), func(b bench) { b.Set("ascend", "board", "0x28") }, "ascend.com/npu", ""},
		"910":                  {ascend("910A"), nil, "ascend.com/npu", "0 2 3"},
		"A3":                   {ascend("910"), func(b bench) { b.Set("ascend", "a3", "1") }, "ascend.com/npu", "0 4 5"},
		"310P Duo":             {ascend("310P3"), nil, "ascend.com/npu", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := resetBench(t, c.scenario)
			if c.prepare != nil {
				c.prepare(b)
			}
			want := "cordon " + c.kind + "=1\n"
			if c.others != "" {
				want = fmt.Sprintf("a reset of %s=1 also resets %[1]s=%s: ", c.kind, strings.ReplaceAll(c.others, " ", ", "+c.kind+"="))
			}
			if said := b.reset(c.kind+"=1").Want(t, 0).Stdout; !strings.HasPrefix(said, want) {
				t.Errorf("it says %q, want %q first", said, want)
			}
		})
	}
}

func TestPeersCountAsTheCardDoes(t *testing.T) {
	t.Parallel()
	b := resetBench(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX", "DPX"}}})
	b.opener(70, "python", "/dev/dri/renderD137")
	b.reset("amd.com/gpu=0").Want(t, 1, "amd.com/gpu=1 is in use by process 70")
	b.Remove("/proc/70")
	b.Write(amdRecovery, "-5\n")
	b.reset("amd.com/gpu=0").Want(t, 1)
	b.wantCard("amd.com/gpu=1", devices.Healthy, "`davit reset amd.com/gpu=0` failed")
	b.Write(amdRecovery, "0\n")
	b.reset("amd.com/gpu=0").Want(t, 0)
	b.wantCard("amd.com/gpu=1", devices.Healthy, "")
}

func TestResetAppliesOnlyItsCardsLayout(t *testing.T) {
	t.Parallel()
	b := resetBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, MIG: []sim.MIG{{GPU: 1, GPUInstance: 1, Profile: "3g.40gb"}}}})
	b.layout("nvidia.com/gpu", "all", map[string]int{"3g.40gb": 2})
	b.reset(gpu1+":0").Want(t, 1, "name its card")
	b.Set("nvidia", "gpu1.mig0.pid", "70")
	b.reset(gpu1).Want(t, 1, "process 70")
	b.Remove("/sim/nvidia/gpu1.mig0.pid")
	b.reset(gpu1, "--dry-run").Want(t, 0, "apply the layout of "+gpu1)
	b.reset(gpu1).Want(t, 0, "create 3g.40gb on "+gpu1)
	wantPartitions(t, b.Host, map[string]int{"3g.40gb": 2})
	if spec := b.nvidiaSpec(); !strings.Contains(spec, `"1:1"`) {
		t.Errorf("the spec lacks the new partitions: %s", spec)
	}
}

func TestWhatCannotBeResetSaysWhy(t *testing.T) {
	t.Parallel()
	sharedPort := []string{"0000:00:01.0"}
	b := newBench(t, sim.Scenario{
		NVIDIA: &sim.NVIDIA{GPUs: 1}, AMD: &sim.AMD{Modes: []string{"SPX"}}, Provider: &sim.Provider{Indexes: []int{0}},
		Intel:    &sim.Intel{Devices: []sim.IntelDevice{{Model: "Arc", Bridges: sharedPort}, {Model: "NPU", NPU: true}}},
		Ascend:   &sim.Ascend{Physical: []int{0}, Libraries: []string{"cann"}},
		Families: &sim.Families{Names: []string{"qaic", "tenstorrent"}, Count: 1},
	})
	b.Remove("/usr/bin/nvidia-smi")
	b.Remove("/sys/kernel/debug")
	for device, want := range map[string]string{
		gpu0: "nvidia-smi is missing", "amd.com/gpu=0": "mount -t debugfs", "intel.com/gpu=0": "0000:1a:00.0, which nvidia has",
		"ascend.com/npu=0": "libdcmi.so is missing", "example.com/xpu=0": "use its vendor's tool",
		"tenstorrent.com/npu=0": "tenstorrent, is not known to survive", "nvidia.com/gpu=7": "davit list",
	} {
		b.reset(device).Want(t, 1, want)
	}
	b.reset().Want(t, 2, "name one card")
	b.reset(gpu0, "--timeout=0").Want(t, 2, "above 0")
	for device, address := range map[string]string{"qualcomm.com/qaic=0": "0001:00:00.0", "intel.com/npu=0": "0000:21:00.0"} {
		b.reset(device).Want(t, 0, "PCI function reset")
		if written, _ := os.ReadFile(b.Path("/sys/bus/pci/devices/" + address + "/reset")); string(written) != "1\n" {
			t.Errorf("the reset file of %s has %q", device, written)
		}
	}
}

// librariesBelow returns the maps of every process that descends from one.
func librariesBelow(pid string) (maps string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			own, _ := os.ReadFile("/proc/" + child + "/maps")
			maps += string(own) + librariesBelow(child)
		}
	}
	return maps
}

// hangingReset returns once the simulated nvidia-smi has begun.
func hangingReset(t *testing.T, h *sim.Host, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	h.Set("nvidia", "reset", "hang")
	rig.Check(t, cmd.Start())
	t.Cleanup(func() {
		h.Set("nvidia", "reset", "fail")
		_ = cmd.Wait() // not Kill, which would leave nvidia-smi writing to the host while that is deleted
	})
	for deadline := time.Now().Add(time.Minute); h.Get("nvidia", "resetting") == ""; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the reset never began")
		}
	}
	return cmd
}

func TestAKilledResetLeavesACordonThatTheNextLifts(t *testing.T) {
	t.Parallel()
	b := resetBench(t, patients["nvidia"].scenario)
	b.Set("nvidia", "gpu1.persistence", "1")
	cmd := hangingReset(t, b.Host, rig.DavitCommand(t, b.Host, "reset", gpu1, "--output-dir", b.Path("/run/cdi")))
	if maps := librariesBelow(fmt.Sprint(cmd.Process.Pid)); !strings.Contains(maps, "nvidia-smi") || strings.Contains(maps, "libnvidia-ml") {
		t.Errorf("want nvidia-smi, and no back end with NVML: %s", maps)
	}
	rig.Check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	b.wantCard(gpu1, devices.Healthy, "has not finished")
	if !strings.Contains(b.nvidiaSpec(), "has not finished") {
		t.Error("the spec does not refuse the GPU")
	}
	b.Set("nvidia", "reset", "")
	b.reset(gpu1).Want(t, 0)
	b.wantCard(gpu1, devices.Healthy, "")
	b.wantKey("nvidia", "gpu1.persistence", "1")
	if strings.Contains(b.nvidiaSpec(), "has not finished") {
		t.Error("the spec still refuses the GPU")
	}
}

func TestContainersAndResetsKeepOutOfEachOthersWay(t *testing.T) {
	r := nvidiaRig(t, 2)
	sim.NVIDIA{}.InstallResets(r.Host)
	first, second := start(t, r, "--name=one", "--device="+gpu1), start(t, r, "--name=two", "--device=nvidia.com/gpu=all")
	r.Davit("reset", gpu1).Want(t, 1, "(one)", "(two)")
	remove(t, r, first)
	remove(t, r, second)

	// The engine's spec has no cordon, as if it had been read just before the reset began.
	args := rig.DavitCommand(t, r.Host, "reset", gpu1, "--output-dir", r.Host.Path("/other")).Args
	cmd := hangingReset(t, r.Host, r.Command(t.Context(), args...))
	image := rig.Image(t, sim.Glibc)
	r.Refused(image, []string{"a reset"}, "--device="+gpu1)
	r.Expect(image, rig.Answers{"open /dev/nvidia1": allowed}, "--device="+gpu0)
	r.Host.Set("nvidia", "reset", "")
	rig.Check(t, cmd.Wait())
	r.Expect(image, rig.Answers{"open /dev/nvidia0": allowed}, "--device="+gpu1)
}
