package abilities

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// These tests are of a host that has a past: cards fail, are cordoned and replaced, and drivers do not load.

const gpu = "nvidia.com/gpu="

func reboot(host *sim.Host) { host.Write("/proc/sys/kernel/random/boot_id", "another\n") }

// everyWay returns the flags with which a container asks for a device of NVIDIA's in each mode.
func everyWay(r *rig.Rig, name string) [][]string {
	byVariable := "--env=NVIDIA_VISIBLE_DEVICES=" + name
	return [][]string{{"--device=" + gpu + name}, {r.Precreate(), byVariable}, {r.Prestart(), byVariable}, {r.Wrapper(), byVariable}}
}

func refusedEveryWay(t *testing.T, r *rig.Rig, name string, words ...string) {
	t.Helper()
	for _, flags := range everyWay(r, name) {
		r.Refused(rig.Image(t, sim.Distroless), words, flags...)
	}
}

func TestACardKeepsItsNumberWhenAnotherFails(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 2}
	second := rig.Answers{fmt.Sprint("stat /dev/nvidia", driver.Minor(1)): "ok"}
	for name, fail := range map[string]func(*sim.Host){
		"it does not start": func(*sim.Host) {},
		"it is off the bus": func(host *sim.Host) { host.TakeOffTheBus(driver.Address(0)) },
		"it gets no driver": func(host *sim.Host) {
			host.Remove("/sys/bus/pci/devices/" + driver.Address(0) + "/driver")
			host.Remove("/sys/bus/pci/drivers/nvidia/" + driver.Address(0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, sim.Scenario{NVIDIA: &driver}).Generate()
			root := rig.Image(t, sim.Distroless)
			reboot(r.Host)
			r.Host.LoseFirstGPU()
			fail(r.Host)
			r.Generate().Expect(root, second, "--device="+gpu+"1")
			r.Davit("list").Want(t, 0, gpu+"0 is lost", driver.UUID(0), driver.Address(0))
			if lost := rig.Inventory(t, r.Host).OfKind("nvidia.com/gpu")[0]; !strings.Contains(lost.Model, "H100") {
				t.Errorf("the lost card is %+v", lost)
			}
			for _, name := range []string{"0", driver.UUID(0), "all"} {
				r.Refused(root, []string{gpu + "0", "is lost"}, "--device="+gpu+name)
			}
			// The driver is asked about the card by what it is, not by its number.
			r.Davit("partition", "create", gpu+"1", "1g.10gb").Want(t, 0, gpu+"1:0")
			r.Host.Configure("hide", "[kind.'nvidia.com/gpu']\nhide = ['1']")
			r.Davit("generate").Want(t, 1, "none of its 1 devices")
			r.Refused(root, []string{"hidden"}, "--device="+gpu+"1:0")
		})
	}
}

func TestNumbersNeedNoMemoryWhileTheCardsAreOnTheBus(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 2}
	b := newBench(t, sim.Scenario{NVIDIA: &driver})
	b.LoseFirstGPU()
	if all := rig.Inventory(t, b.Host).Devices; !all[0].Lost() || all[0].PCI.Address != driver.Address(0) || all[1].UUID != driver.UUID(1) {
		t.Errorf("got %+v", all)
	}
}

func TestAnotherGPUsNodeUnderTheRightNameDoesNotCount(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	b.Node("/dev/nvidia0", 195, 3)
	b.davit("list").Want(t, 0, "/dev/nvidia0 is missing")
	b.davit("generate", "--output-dir", b.Path("/run/cdi")).Want(t, 0)
	if got := b.healthOf(); got["0"] != "healthy" {
		t.Errorf("after generate: %q", got)
	}
}

func TestAGuestGetsAllOfTheCardsThatItWasGiven(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 2}
	r := rig.New(t, sim.Scenario{NVIDIA: &driver, Ascend: rig.Scenario(t, "ascend").Ascend})
	r.Host.LoseFirstGPU()
	r.Host.Remove(fmt.Sprint("/dev/nvidia", driver.Minor(0)))
	r.Host.Write("/proc/driver/nvidia/gpus/"+driver.Address(0)+"/information", fmt.Sprintln("Device Minor:", driver.Minor(0)))
	chip := rig.Inventory(t, r.Host).OfKind("ascend.com/npu")[0]
	r.Host.Remove(chip.Nodes[0])
	for _, device := range []string{gpu + "0", gpu + "all", "ascend.com/npu=all"} {
		r.Generate().Expect(rig.Image(t, sim.Distroless), rig.Answers{"stat " + chip.Nodes[0]: "missing"}, "--device="+device)
	}
}

func TestNouveauInPlaceOfTheDriverIsADriverThatDidNotLoad(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	b.Remove("/sys/module/nvidia")
	b.Bind("/sys/bus/pci/devices/"+sim.NVIDIA{}.Address(0), "pci", "nouveau")
	b.davit("list").Want(t, 0)
	b.Write("/proc/cmdline", "rd.driver.blacklist=nouveau modprobe.blacklist=nouveau\n")
	b.davit("list").Want(t, 1, "no running driver")
}

func TestOnlyTheOperatorLetsAllGoOnWithoutACardThatAResetHasCordoned(t *testing.T) {
	r := nvidiaRig(t, 2)
	root := rig.Image(t, sim.Distroless)
	sim.NVIDIA{}.InstallResets(r.Host)
	r.Host.Set("nvidia", "reset", "fail")
	r.Davit("reset", gpu+"1").Want(t, 1)
	for _, device := range []string{gpu + "all", "davit.dev/gpu=all"} {
		r.Refused(root, []string{gpu + "1, which is cordoned", "failed"}, "--device="+device)
	}
	without := rig.Answers{"stat /dev/nvidia0": "missing"}
	r.Expect(root, without, "--device="+gpu+"monitor")
	r.Davit("cordon", gpu+"1").Want(t, 0)
	r.Host.Set("nvidia", "reset", "")
	r.Davit("reset", gpu+"1").Want(t, 0, "stays cordoned")
	r.Expect(root, without, "--device="+gpu+"all")

	sim.NVIDIA{}.LoadModule(r.Host, "535.1")
	r.Davit("reset", gpu+"0").Want(t, 1, "cannot reset", "reboot to finish the upgrade")
}

func TestForgettingACardThatWasTakenOut(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 2}
	r := rig.New(t, sim.Scenario{NVIDIA: &driver}).Generate()
	r.Davit("forget", gpu+"0").Want(t, 1, "still in the machine")
	r.Host.LoseFirstGPU()
	r.Davit("forget", gpu+"0").Want(t, 1, "still in the machine")
	r.Host.TakeOffTheBus(driver.Address(0))
	r.Davit("list").Want(t, 0, "davit forget "+gpu+"0")
	id := start(t, r.Generate(), "--device="+gpu+"1")
	r.Davit("forget", gpu+"0").Want(t, 1, "would renumber", id[:12])
	remove(t, r, id)
	r.Davit("forget", gpu+"0").Want(t, 0, driver.UUID(0))
	for _, name := range []string{"0", "all"} {
		r.Expect(rig.Image(t, sim.Distroless), rig.Answers{fmt.Sprint("stat /dev/nvidia", driver.Minor(1)): "ok"}, "--device="+gpu+name)
	}
}

func TestAllWaitsForTheOperatorToCordonALostCard(t *testing.T) {
	r := nvidiaRig(t, 2)
	r.Host.Set("nvidia", "gpu1.lost", "1")
	r.Generate()
	refusedEveryWay(t, r, "all", gpu+"1, which is lost", "davit cordon "+gpu+"1")
	refusedEveryWay(t, r, "1", gpu+"1 is lost", "davit doctor")
	first := rig.Answers{"stat /dev/nvidia1": "ok", "stat /dev/nvidia0": "missing"}
	r.Expect(rig.Image(t, sim.Distroless), first, "--device="+gpu+"monitor")
	r.Davit("cordon", gpu+"1").Want(t, 0)
	r.Expect(rig.Image(t, sim.Distroless), first, "--device="+gpu+"all")
}

func TestCordon(t *testing.T) {
	driver := sim.NVIDIA{GPUs: 2}
	r := nvidiaRig(t, 2)
	root := rig.Image(t, sim.Distroless)
	id := start(t, r, "--name=job", "--device="+gpu+"0")
	const reason = "fan \x1b[2J\"rattles\""
	r.Davit("cordon", gpu+driver.UUID(0), "--reason", reason).Want(t, 0, driver.Address(0), "is cordoned", id[:12])
	r.Davit("cordon", gpu+"0").Want(t, 0)
	for _, command := range []string{"list", "doctor"} {
		said := r.Davit(command)
		if out := said.Stdout + said.Stderr; !strings.Contains(out, "rattles") || !strings.Contains(out, id[:12]) || strings.Contains(out, "\x1b") {
			t.Errorf("%s says %q", command, out)
		}
	}
	refusedEveryWay(t, r, "0", "cordoned", "rattles", "davit uncordon "+gpu+"0")
	second := rig.Answers{"stat /dev/nvidia0": "ok", "stat /dev/nvidia1": "missing"}
	remove(t, r, id)
	r.Expect(root, second, "--device="+gpu+"all")
	r.Expect(root, second, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=free:1")
	r.Davit("metrics").Want(t, 0, `davit_device_cordoned{device="0",kind="nvidia.com/gpu"} 1`)
	r.Davit("pick", "--count=2").Want(t, 1, "1 cordoned")
	remove(t, r, start(t, r, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=all", "--env=DAVIT_TEMPLATE=1g.10gb"))

	// The cordon follows the card into the other slot.
	reboot(r.Host)
	r.Host.Set("nvidia", "gpu0.uuid", driver.UUID(1))
	r.Host.Set("nvidia", "gpu1.uuid", driver.UUID(0))
	r.Generate().Refused(root, []string{"rattles"}, "--device="+gpu+"1")
	r.Expect(root, rig.Answers{"stat /dev/nvidia1": "ok"}, "--device="+gpu+"0")
	r.Davit("uncordon", gpu+"1").Want(t, 0)
	r.Expect(root, second, "--device="+gpu+"1")
}

func TestCordonTakesOnlyACard(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, MIG: []sim.MIG{{GPUInstance: 2, Profile: "3g.40gb"}}}}).Generate()
	r.Davit("cordon").Want(t, 2, "name one card")
	r.Davit("cordon", gpu+"7").Want(t, 1, "davit list")
	r.Davit("cordon", gpu+"0:0").Want(t, 1, "name its card, "+gpu+"0")
	r.Davit("cordon", gpu+"0", "--reason", strings.Repeat("x", 201)).Want(t, 2, "at most 200")
	r.Davit("cordon", gpu+"0").Want(t, 0)
	for _, name := range []string{"0:0", "all"} {
		r.Refused(rig.Image(t, sim.Distroless), []string{"cordoned", "uncordon " + gpu + "0`"}, "--device="+gpu+name)
	}
	r.Refused(rig.Image(t, sim.Distroless), []string{"cordoned"}, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=DAVIT_TEMPLATE=1g.10gb")
}

func TestEveryVendorsCardsCanBeCordoned(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "mixed")).Generate()
	root := rig.Image(t, sim.Distroless)
	inventory := rig.Inventory(t, r.Host)
	for _, kind := range inventory.Kinds {
		card := inventory.OfKind(kind.Name)[0].QualifiedName()
		r.Davit("cordon", card).Want(t, 0)
		r.Refused(root, []string{card + " is cordoned"}, "--device="+card)
	}
}

func TestACordonHoldsWhileTheDriverFails(t *testing.T) {
	r := nvidiaRig(t, 2)
	root := rig.Image(t, sim.Distroless)
	r.Host.Set("nvidia", "fault", "segfault")
	r.Host.Log(sim.NVIDIA{}.Xid(0, 119))
	for _, command := range []string{"list", "doctor"} {
		r.Davit(command).Want(t, 1, "Xid 119")
	}
	r.Davit("cordon", gpu+"0").Want(t, 0, "is cordoned", "crashed")
	for _, device := range []string{gpu + "0", gpu + "all", "davit.dev/gpu=0"} {
		r.Refused(root, []string{"cordoned"}, "--device="+device)
	}
	r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok"}, "--device="+gpu+"1")
	r.Davit("uncordon", gpu+"0").Want(t, 0, "crashed")
	r.Expect(root, rig.Answers{"stat /dev/nvidia1": "ok"}, "--device="+gpu+"all")
}

func TestADamagedMemoryIsNeverReplaced(t *testing.T) {
	r := nvidiaRig(t, 1)
	const file = "/var/lib/davit/devices/nvidia.com-gpu.json"
	for content, word := range map[string]string{"{": "damaged", `{"version": 2}`: "newer Davit"} {
		r.Host.Write(file, content)
		r.Davit("generate").Want(t, 0, word)
		r.Davit("cordon", gpu+"0").Want(t, 1, word)
		if now, _ := os.ReadFile(r.Host.Path(file)); string(now) != content {
			t.Errorf("%s became %s", content, now)
		}
	}
}

func TestAHiddenDeviceSaysSo(t *testing.T) {
	r := nvidiaRig(t, 2)
	root := rig.Image(t, sim.Distroless)
	r.Host.Configure("hide", "[kind.'nvidia.com/gpu']\nhide = ['0']")
	r.Generate()
	refusedEveryWay(t, r, "0", gpu+"0 is hidden")
	r.Davit("list").Want(t, 0, "hides "+gpu+"0")
	r.Expect(root, rig.Answers{"stat /dev/nvidia1": "missing"}, "--device="+gpu+"all")

	// A host that hides them all is one without a GPU, on which an image's default starts without.
	r.Host.Configure("hide", "[kind.'nvidia.com/gpu']\nhide = ['*']")
	r.Generate().Refused(root, []string{"hides every device"}, "--device="+gpu+"all")
	refusedEveryWay(t, r, "1", "hidden")
	none := rig.Answers{"stat /dev/nvidiactl": "missing"}
	r.Expect(root, none, r.Precreate(), "--env=NVIDIA_VISIBLE_DEVICES=all")
	r.Expect(root, none, "--device=davit.dev/gpu=optional")
	r.Davit("generate", "--check").Want(t, 0)
}

func TestADriverThatDidNotLoadRefusesContainers(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 2}
	for _, hasRun := range []bool{false, true} {
		r := rig.New(t, sim.Scenario{NVIDIA: &driver})
		if hasRun {
			r.Generate()
		}
		r.Host.Remove("/sys/module/nvidia")
		r.Host.Remove("/dev/nvidiactl")
		r.Davit("generate").Want(t, 1, "no running driver")
		for _, name := range []string{"all", "1"} {
			refusedEveryWay(t, r, name, "no running driver", "modprobe nvidia")
		}
		driver.LoadModule(r.Host, driver.DriverVersion())
		r.Generate().Expect(rig.Image(t, sim.Distroless), rig.Answers{"stat /dev/nvidia0": "ok"}, "--device="+gpu+"all")
	}
}

func TestACardWithoutItsDriverSaysSo(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{})
	dir := r.Host.PCI(sim.PCIFunction{Address: "0000:03:00.0", Vendor: 0x1002, Device: 0x74a1, Class: 0x120000, Driver: "amdgpu"})
	r.Host.Remove(dir + "/driver")
	r.Generate().Davit("generate", "--check").Want(t, 0)
	root := rig.Image(t, sim.Distroless)
	r.Refused(root, []string{"no driver has its cards"}, "--device=amd.com/gpu=0")
	r.Refused(root, []string{"no driver has its cards"}, r.Precreate(), "--env=AMD_VISIBLE_DEVICES=all")
	// A card whose driver is kept off on purpose is none to wait for.
	r.Host.Write("/etc/modprobe.d/off.conf", "blacklist amdgpu\n")
	r.Generate().Expect(root, rig.Answers{"stat /dev/kfd": "missing"}, r.Precreate(), "--env=AMD_VISIBLE_DEVICES=all")
}

func TestAGPUInMIGModeIsGivenWholeOnlyToManageIt(t *testing.T) {
	t.Parallel()
	mig := []sim.MIG{{GPU: 0, GPUInstance: 2, Profile: "3g.40gb"}, {GPU: 1, GPUInstance: 2, Profile: "3g.40gb"}}
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 3, MIG: mig}}).Generate()
	root := rig.Image(t, sim.Distroless)
	refusedEveryWay(t, r, "0", gpu+"0 cannot be used", "MIG mode")
	r.Refused(root, []string{"MIG mode"}, "--device="+gpu+"0", "--device="+gpu+"1:0")
	for _, flags := range [][]string{
		{"--device=" + gpu + "all"},
		{"--device=" + gpu + "0", "--device=" + gpu + "0:0"},
		{"--device=" + gpu + "0", "--device=" + gpu + "mig-config"},
		{r.Precreate(), "--cap-add=SYS_ADMIN", "--env=NVIDIA_VISIBLE_DEVICES=0", "--env=NVIDIA_MIG_MONITOR_DEVICES=all"},
	} {
		r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok"}, flags...)
	}
	r.Generate("--plain").Refused(root, []string{"MIG mode"}, "--device="+gpu+"0")
	r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok"}, "--device="+gpu+"all")
}

func TestWithoutUVMOnlyAContainerWithoutCUDAStarts(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	r.Host.Write("/proc/devices", "Character devices:\n195 nvidia\n")
	r.Host.Remove("/dev/nvidia-uvm")
	r.Generate()
	refusedEveryWay(t, r, "0", "modprobe nvidia-uvm")
	root := rig.Image(t, sim.Distroless)
	for _, flags := range everyWay(r, "0") {
		for _, capabilities := range []string{"all", "utility,video"} {
			r.Refused(root, []string{"nvidia-uvm"}, append(flags, "--env=NVIDIA_DRIVER_CAPABILITIES="+capabilities)...)
		}
		r.Expect(root, rig.Answers{"stat /dev/nvidia0": "ok"}, append(flags, "--env=NVIDIA_DRIVER_CAPABILITIES=utility,graphics")...)
	}
}

func TestACrashOfLevelZeroKeepsTheBetterSpec(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Scenario(t, "intel")).Generate()
	const file = "/run/cdi/davit-intel.com-gpu.json"
	good := r.ReadFile(file)
	card := rig.Inventory(t, r.Host).OfKind("intel.com/gpu")[0]
	r.Host.Set("intel", "fault", "segfault")
	r.Davit("generate").Want(t, 1, "the last good spec stays")
	if r.ReadFile(file) != good {
		t.Errorf("the spec became %s", r.ReadFile(file))
	}
	// After a reboot there is no spec to keep, and a card that is hidden by its UUID still is.
	r.Must("rm", "-r", "/run/cdi")
	r.Host.Configure("hide", fmt.Sprintf("[kind.'intel.com/gpu']\nhide = [%q]", card.UUID))
	r.Generate().Refused(rig.Image(t, sim.Distroless), []string{"hidden"}, "--device="+card.QualifiedName())
}
