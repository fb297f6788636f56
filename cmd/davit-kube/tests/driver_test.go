package tests

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// allowed is what opening a simulated node gives where the device cgroup permits it.
const allowed = "allowed, no driver"

var board = sim.NVIDIA{GPUs: 6, Fabric: true, MIG: []sim.MIG{{GPU: 5, Slot: 0, GPUInstance: 9, Profile: "1g.10gb"}}}

// TestCluster shares one control plane, which is slow to start. Each step but the last leaves it as it found it.
func TestCluster(t *testing.T) {
	c := newCluster(t)
	image := c.buildImage()
	var many []int
	for i := range 300 {
		many = append(many, i)
	}
	big := c.addNode("big", "/run/cdi", image, sim.Scenario{NVIDIA: &board})
	small := c.addNode("small", "/etc/cdi", image, sim.Scenario{
		Ascend:   &sim.Ascend{Physical: []int{2}, Libraries: []string{"dcmi"}, VNPUs: map[string]string{"132": "vir05_1c_16g", "134": "vir10_3c_32g"}},
		Provider: &sim.Provider{Indexes: []int{0, 1, 2}}, Declared: &sim.Declared{Numbers: many},
	})
	for _, step := range []struct {
		name string
		run  func(big, small *node)
	}{
		{"publishing", publishing}, {"scheduling", scheduling}, {"health", health}, {"restarts", restarts},
		{"lists", listVariables}, {"partitions", partitions}, {"failed probe", failedProbe}, {"hung driver", hungDriver},
		{"other specs", otherSpecs},
		{"special claims", specialClaims}, {"rights", rights}, {"wrapper", wrapper}, {"memory", memory},
	} {
		t.Log(step.name)
		step.run(big, small)
	}
}

func allOfBoard(n *node) { n.t.Helper(); n.offers("nvidia.com", "0", "1", "2", "3", "4", "5:0") }

func gpu(index int) string {
	return request("gpu", 1, fmt.Sprintf("a.vendor == 'nvidia.com' && a.name == '%d'", index))
}

// onlyGPUs is what a container with these of the board's GPUs finds.
func onlyGPUs(indexes ...int) rig.Answers {
	want := rig.Answers{"load libcuda.so.1": "libcuda.so." + board.DriverVersion()}
	for index := range board.GPUs {
		want[fmt.Sprint("open /dev/nvidia", board.Minor(index))] = map[bool]string{true: allowed, false: "missing"}[slices.Contains(indexes, index)]
	}
	return want
}

// indexes returns the GPUs that the scheduler chose.
func indexes(n *node, claim resourceapi.ResourceClaim) (found []int) {
	for name, device := range n.published("nvidia.com") {
		for _, result := range claim.Status.Allocation.Devices.Results {
			if result.Device == device.Name {
				index, err := strconv.Atoi(strings.Split(name, ":")[0])
				rig.Check(n.t, err)
				found = append(found, index)
			}
		}
	}
	return found
}

func publishing(big, small *node) {
	t := big.t
	allOfBoard(big)
	device := big.published("nvidia.com")["2"]
	for name, want := range map[resourceapi.QualifiedName]string{
		"class": "gpu", "uuid": board.UUID(2), "driverVersion": board.DriverVersion(), "pciAddress": board.Address(2),
		"resource.kubernetes.io/pcieRoot": "pci0000:00", "linkGroup": big.published("nvidia.com")["0"].Name,
	} {
		if got := attribute(device, name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if !strings.Contains(attribute(device, "model"), "H100") || device.Attributes["numaNode"].IntValue == nil {
		t.Errorf("no model or NUMA node in %v", device.Attributes)
	}
	small.offers("ascend.com", "2:132", "2:134")
	small.Eventually(func() error {
		if count, slices := len(small.published("vendor.com")), len(small.slices()); count != 300 || slices != 3 {
			return fmt.Errorf("%d devices in %d slices, want 300 in 3", count, slices)
		}
		return nil
	})
}

func scheduling(big, small *node) {
	t := big.t
	for example, count := range map[string]int{"by-memory": 1, "one-fabric": 4} {
		node, claim := big.example(example)
		chosen := indexes(big, claim)
		if node != big.name || len(chosen) != count || slices.Contains(chosen, 5) {
			t.Fatalf("%s went to %s, with GPUs %v", example, node, chosen)
		}
		names := big.prepare(claim).names("")
		big.expect(names, onlyGPUs(chosen...))
		big.unprepare(claim)
		big.unprepare(claim)
		big.fails(names, "unresolvable")
		big.remove(example)
		big.Must("kubectl", "delete", "resourceclaim", claim.Name)
	}

	_, claim := big.example("partition")
	partitions := append(slices.Collect(maps.Values(small.published("ascend.com"))), big.published("nvidia.com")["5:0"])
	if got := claim.Status.Allocation.Devices.Results[0].Device; !slices.ContainsFunc(partitions, func(d resourceapi.Device) bool { return d.Name == got }) {
		t.Errorf("%s is no partition", got)
	}
	big.remove("partition")
	big.Must("kubectl", "delete", "resourceclaim", claim.Name)

	big.submit("modest", request("any", 1, "'memory' in device.capacity['dra.davit.dev'] && cel.bind(m, device.capacity['dra.davit.dev'].memory, "+
		"m.isGreaterThan(quantity('12Gi')) && m.isLessThan(quantity('20Gi')))"))
	node, claim := big.scheduled("modest")
	if node != small.name {
		t.Fatalf("a pod that asks for 12 to 20 GiB went to %s", node)
	}
	big.refuses(claim, "is on node small")
	small.expect(small.prepare(claim).names(""), rig.Answers{"load libascend_hal.so": "libascend_hal.so", "open /dev/davinci_manager": allowed})
	small.unprepare(claim)
	small.remove("modest")

	big.submit("careless", request("any", 1, "a.vendor == 'vendor.com' && a.uuid != ''"))
	big.unschedulable("careless", "no such key")
	big.remove("careless")
}

func health(big, _ *node) {
	running, late := big.allocate("running", gpu(0)), big.allocate("late", gpu(1))
	names := big.prepare(running).names("")
	big.host.Set("nvidia", "gpu0.ecc", "2")
	big.host.Set("nvidia", "gpu1.ecc", "2")
	big.host.Set("nvidia", "gpu2.ecc", "2")
	big.host.Set("nvidia", "gpu3.lost", "1")
	big.offers("nvidia.com", "4", "5:0")
	big.refuses(late, "uncorrectable ECC errors")
	big.prepare(running)
	big.expect(names, onlyGPUs(0))
	big.submit("waiting", gpu(2))
	big.unschedulable("waiting", "cannot allocate all claims")

	for _, key := range []string{"gpu0.ecc", "gpu1.ecc", "gpu2.ecc", "gpu3.lost"} {
		big.host.Set("nvidia", key, "0")
	}
	allOfBoard(big)
	big.scheduled("waiting")
	big.unprepare(running)
	for _, name := range []string{"running", "late", "waiting"} {
		big.remove(name)
	}

	// The driver tells of an Xid once. It outlasts the pod, and ends with a reset by the node's own davit.
	big.host.Log(board.Xid(4, 48))
	big.offers("nvidia.com", "0", "1", "2", "3", "5:0")
	big.kill()
	big.host.Set("nvidia", "gpu0.ecc", "2")
	big.start()
	big.offers("nvidia.com", "1", "2", "3", "5:0")
	big.host.Set("nvidia", "gpu0.ecc", "0")
	prober, err := probe.New(probe.Options{ConfigFile: os.DevNull, Root: big.host.Root})
	if err == nil {
		err = prober.ClearFaults(devices.Device{Kind: "nvidia.com/gpu", PCI: &devices.PCI{Address: board.Address(4)}})
	}
	if err != nil {
		big.t.Fatal(err)
	}
	allOfBoard(big)
}

func restarts(big, _ *node) {
	t := big.t
	claim := big.allocate("kept", gpu(1))
	names := big.prepare(claim).names("")
	rig.Run(t, big.Command(t.Context(), big.command(big.own("/second"))...)).Want(t, 1, "stop the other davit-kube")
	big.kill()
	big.expect(names, onlyGPUs(1))

	// As after a reboot.
	big.host.Remove("/dev/kmsg")
	big.Must("find", big.specDir, "-mindepth", "1", "-delete")
	big.Must("rm", "/opt/davit-kube/davit-hook")
	big.fails(names, "unresolvable")
	big.start()
	big.expect(names, onlyGPUs(1))
	if again := big.prepare(claim).names(""); !slices.Equal(again, names) {
		t.Errorf("the names were %v, and are now %v", names, again)
	}

	// The pod is deleted by force and may still run, so its device stays its own.
	big.remove("kept")
	next := big.allocate("next", gpu(1))
	big.kill()
	big.start()
	big.refuses(next, "in use by claim default/kept")
	// No container outlives a reboot.
	big.host.Write("/proc/sys/kernel/random/boot_id", "second\n")
	big.Eventually(func() error { _, err := big.tryPrepare(next); return err })
	big.fails(names, "unresolvable")

	big.kill()
	big.start()
	big.unprepare(next)
	big.remove("next")
	for _, dir := range []string{big.specDir, big.own("/var/lib/kubelet/plugins/" + driverName + "/claims")} {
		if left, _ := filepath.Glob(big.Path(dir) + "/*.json"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func xpu(requestName, device string) string {
	return request(requestName, 1, fmt.Sprintf("a.class == 'xpu' && a.name == '%s'", device))
}

func listVariables(_, small *node) {
	small.offers("example.com", "0", "1", "2")
	published := small.published("example.com")
	visible := func(names ...string) rig.Answers {
		var uuids []string
		for _, name := range names {
			uuids = append(uuids, attribute(published[name], "uuid"))
		}
		return rig.Answers{"env XPU_VISIBLE_DEVICES": strings.Join(uuids, ",")}
	}
	claim := small.allocate("lists", request("two", 2, "a.class == 'xpu' && a.name != '2'"), xpu("one", "2"), request("other", 1, "a.vendor == 'vendor.com'"))
	answer := small.prepare(claim)
	whole := visible("0", "1", "2")
	whole["load libvendor.so.1"], whole["load libxpu.so.1"] = "libvendor.so.1.2.3", "libxpu.so.1"
	small.expect(answer.names(""), whole)
	small.expect(answer.names("two"), visible("0", "1"))
	small.expect(answer.names("one"), visible("2"))
	small.expect(answer.names("other"), rig.Answers{"env XPU_VISIBLE_DEVICES": "unset"})
	// No name stands for just these two, and the hook does not let one list win.
	small.fails(slices.Concat(answer.names("two"), answer.names("one")), "XPU_VISIBLE_DEVICES")
	small.unprepare(claim)
	small.remove("lists")
}

func partitions(big, small *node) {
	parent, late := small.allocate("parent", xpu("xpu", "0")), small.allocate("late", xpu("xpu", "1"))
	small.prepare(parent)
	for _, name := range []string{"0", "1"} {
		small.davit("partition", "create", "--output-dir", "/run/spare", "example.com/xpu="+name, "half").Want(small.t, 0)
	}
	small.offers("example.com", "1:0", "2")
	small.refuses(late, "it is partitioned")
	small.unprepare(parent)
	small.offers("example.com", "0:0", "1:0", "2")

	part := small.allocate("part", xpu("xpu", "0:0"))
	names := small.prepare(part).names("")
	for _, name := range []string{"0:0", "1:0"} {
		small.davit("partition", "delete", "--output-dir", "/run/spare", "example.com/xpu="+name).Want(small.t, 0)
	}
	small.offers("example.com", "1", "2")
	small.fails(names, "unresolvable")
	small.unprepare(part)
	small.offers("example.com", "0", "1", "2")
	for _, name := range []string{"parent", "late", "part"} {
		small.remove(name)
	}

	// Two claims in one container bring the kind's hook twice.
	first, second := big.allocate("first", gpu(0)), big.allocate("second", request("part", 1, "a.name == '5:0'"))
	big.expect(slices.Concat(big.prepare(first).names(""), big.prepare(second).names("")), onlyGPUs(0, 5))
	for _, claim := range []resourceapi.ResourceClaim{first, second} {
		big.unprepare(claim)
		big.remove(claim.Name)
	}
}

func failedProbe(_, small *node) {
	running, late := small.allocate("running", xpu("xpu", "0")), small.allocate("late", xpu("xpu", "1"))
	names := small.prepare(running).names("")
	small.host.Set("provider", "fault", "segfault")
	small.offers("example.com")
	small.offers("ascend.com", "2:132", "2:134")
	small.refuses(late, "crashed")
	small.kill()
	small.start()
	small.refuses(late, "crashed")
	small.expect(names, rig.Answers{"open /dev/xpu20": allowed})
	small.host.Remove("/sim/provider/fault")
	small.offers("example.com", "0", "1", "2")
	for _, claim := range []resourceapi.ResourceClaim{running, late} {
		small.prepare(claim)
		small.unprepare(claim)
		small.remove(claim.Name)
	}
}

func otherSpecs(big, _ *node) {
	t := big.t
	claims := []resourceapi.ResourceClaim{big.allocate("one", gpu(3)), big.allocate("two", gpu(4))}
	names := big.prepare(claims[0]).names("")
	big.prepare(claims[1])
	big.kill() // so that it cannot put back what davit removes
	big.davit("generate").Want(t, 0)
	big.expect(names, onlyGPUs(3))
	big.expect([]string{"nvidia.com/gpu=2"}, onlyGPUs(2))
	if report := big.davit("doctor"); strings.Contains(report.Stdout, "spec-conflict") {
		t.Errorf("doctor finds a conflict:\n%s", report.Stdout)
	}

	big.WriteFile("/run/cdi/nvidia.json", `{"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": [{"name": "3", "containerEdits": {"env": ["RIVAL=1"]}}]}`)
	big.start()
	want := onlyGPUs(3)
	want["env RIVAL"] = "unset"
	big.expect(big.prepare(claims[0]).names(""), want)
	for _, claim := range claims {
		big.unprepare(claim)
		big.remove(claim.Name)
	}
	for _, name := range []string{"nvidia.json", "davit-nvidia.com-gpu.json"} {
		rig.Check(t, os.Remove(big.Path("/run/cdi/"+name)))
	}
}

func specialClaims(big, _ *node) {
	big.Must("kubectl", "label", "namespace", "default", "resource.kubernetes.io/admin-access=true")
	user := big.allocate("user", gpu(2))
	big.prepare(user)
	monitor := big.allocate("monitor", strings.Replace(gpu(2), `"count"`, `"adminAccess": true, "count"`, 1))
	big.expect(big.prepare(monitor).names(""), onlyGPUs(2))
	big.unprepare(user)
	big.remove("user")
	next := big.allocate("next", gpu(2))
	big.prepare(next)

	big.create(`{"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "tuned"},
"spec": {"config": [{"opaque": {"driver": "dra.davit.dev", "parameters": {"clock": "high"}}}]}}`)
	tuned := big.allocate("tuned", strings.Replace(gpu(3), "accelerator.davit.dev", "tuned", 1))
	big.refuses(tuned, "takes no parameters")
	for _, claim := range []resourceapi.ResourceClaim{monitor, next, tuned} {
		big.unprepare(claim)
		big.remove(claim.Name)
	}
}

func rights(big, small *node) {
	asDriver := func(args ...string) error {
		_, err := big.Try(append([]string{"kubectl", "--token", big.ReadFile(big.own("/account/token"))}, args...)...)
		return err
	}
	rig.WantError(big.t, asDriver("get", "pods"), "Forbidden")
	rig.WantError(big.t, asDriver("get", "resourceclaims"), "Forbidden")
	rig.WantError(big.t, asDriver("delete", "resourceslice", small.slices()[0].Name), "only its own ResourceSlices")
	rig.Check(big.t, asDriver("delete", "--wait=false", "resourceslice", big.slices()[0].Name))
	allOfBoard(big)
}

func wrapper(big, small *node) {
	t := big.t
	names := big.prepare(big.allocate("cuda", gpu(1))).names("")
	// CUDA images set this variable, which must neither add devices nor stop the start.
	cudaImage := func() {
		want := onlyGPUs(1)
		output, err := big.Run(daemons.Pod{Image: big.workload, Command: want.Command(), CDIDevices: names, Env: []string{"NVIDIA_VISIBLE_DEVICES=all"}})
		rig.Check(t, err)
		want.Compare(t, output)
	}
	cudaImage()
	big.davit("generate").Want(t, 0)
	big.Must(rig.Bin(t, "davit"), "configure", "containerd", "--wrapper")
	big.Start()
	cudaImage()

	first, second := small.allocate("first", xpu("xpu", "0")), small.allocate("second", xpu("xpu", "1"))
	published := small.published("example.com")
	small.expect(slices.Concat(small.prepare(first).names(""), small.prepare(second).names("")),
		rig.Answers{"env XPU_VISIBLE_DEVICES": attribute(published["0"], "uuid") + "," + attribute(published["1"], "uuid")})
}

// memory is of a node that has no davit of its own, so that only the pod can remember its faults and its cards.
func memory(big, _ *node) {
	pair := sim.NVIDIA{GPUs: 2}
	n := big.addNode("alone", big.own("/other-specs"), big.image, sim.Scenario{NVIDIA: &pair})
	n.offers("nvidia.com", "0", "1")
	n.host.Log(pair.Xid(1, 48))
	n.offers("nvidia.com", "0")

	// The next pod finds a log that has overflowed. The ECC errors show that it has probed.
	n.kill()
	n.host.Write("/dev/kmsg", "")
	n.host.Set("nvidia", "gpu0.ecc", "2")
	n.start()
	n.offers("nvidia.com")

	n.kill()
	n.host.Write("/proc/sys/kernel/random/boot_id", "second\n")
	n.host.Set("nvidia", "gpu0.ecc", "0")
	n.host.LoseFirstGPU()
	n.host.TakeOffTheBus(pair.Address(0))
	n.start()
	n.offers("nvidia.com", "1")
}
