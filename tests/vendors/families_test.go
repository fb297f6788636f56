package vendors

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func family(count int, names ...string) sim.Scenario {
	return sim.Scenario{Families: &sim.Families{Names: names, Count: count}}
}

// nodesByName spells a host's devices as "KIND=NAME NODE…", one a line.
func nodesByName(t *testing.T, host *sim.Host) string {
	t.Helper()
	var lines []string
	for _, d := range rig.Inventory(t, host).Devices {
		lines = append(lines, d.QualifiedName()+" "+strings.Join(d.Nodes, " "))
	}
	return strings.Join(lines, "\n")
}

func TestNoNodeHasTwoKinds(t *testing.T) {
	t.Parallel()
	for _, scenario := range []string{"families", "mixed", "amd", "intel"} {
		kindOf := map[string]string{}
		for _, d := range rig.Inventory(t, rig.Host(t, rig.Scenario(t, scenario))).Devices {
			for _, node := range d.Nodes {
				if other, taken := kindOf[node]; taken && other != d.Kind {
					t.Errorf("%s: %s is in %s and in %s", scenario, node, other, d.Kind)
				}
				kindOf[node] = d.Kind
			}
			if scenario != "families" && strings.HasPrefix(d.Kind, "davit.dev/") {
				t.Errorf("%s: %s has %s", scenario, d.QualifiedName(), d.Nodes)
			}
		}
	}
}

func TestOtherDriversOfTheFamilies(t *testing.T) {
	t.Parallel()
	equal(t, "devices", nodesByName(t, rig.Host(t, family(1, "gaudi-virtual", "hailo10", "tpu-v4", "tpu7x"))),
		"google.com/tpu=0 /dev/accel40\ngoogle.com/tpu=1 /dev/vfio/33\nhailo.ai/npu=0 /dev/h1x-0\n"+
			"intel.com/gaudi=0 /dev/accel/accel0 /dev/infiniband/uverbs0 /dev/accel/accel_controlD0")
}

func TestWhatAKindGivesUpGoesToNoOther(t *testing.T) {
	t.Parallel()
	scenario := family(2, "gaudi", "xdna")
	scenario.NVIDIA = &sim.NVIDIA{GPUs: 1}
	scenario.NICs = []sim.NIC{{Name: "mlx5_0"}, {Name: "mlx5_1"}}
	host := rig.Host(t, scenario)
	host.Configure("less", `kind."nvidia.com/gpu".enabled = false
		kind."intel.com/gaudi".enabled = false
		kind."amd.com/npu".hide = ["0"]
		kind."davit.dev/rdma".hide = ["mlx5_0"]`)
	equal(t, "devices", nodesByName(t, host), "amd.com/npu=1 /dev/accel/accel3\ndavit.dev/rdma=mlx5_1 /dev/infiniband/uverbs3")
	rig.Davit(t, host, "list").Want(t, 0, "on request: mlx5_1-mad\n")

	host.Bind("/sys/devices/pci0000:00/0000:00:01.0/0000:80:00.0/"+sim.NVIDIA{}.Address(0), "pci", "nouveau")
	equal(t, "a card that nouveau has", find(t, host, devices.RenderKind, "renderD128").Model, "nouveau")
}

// A container or an LXC guest sees the whole machine's sysfs, and only the nodes that it was given.
func TestHardwareWhoseNodeIsNotInDevIsNoFault(t *testing.T) {
	t.Parallel()
	scenario := family(2, "xdna", "mali")
	scenario.NICs = []sim.NIC{{Name: "mlx5_0"}}
	r := rig.New(t, scenario)
	for _, name := range []string{"/dev/accel", "/dev/infiniband", "/dev/dri/renderD128"} {
		r.Host.Remove(name)
	}
	equal(t, "devices", nodesByName(t, r.Host), "davit.dev/render=1 /dev/dri/renderD129")
	r.Generate()
}

// The first release knew none of these kinds, so its users declared them.
func TestABlockOfTheConfigComesBeforeTheTable(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, family(1, "coral", "hailo8", "mali"))
	host.Configure("mine", `declared = [
		{ kind = "Coral.ai/tpu", nodes = ["/dev/apex_*"] },
		{ kind = "my.org/npu", nodes = ["/dev/hailo0", "/dev/dri/by-path/*-render"] },
	]`)
	equal(t, "devices", nodesByName(t, host),
		"Coral.ai/tpu=0 /dev/apex_0\nmy.org/npu=0 /dev/hailo0\nmy.org/npu=1 /dev/dri/renderD128")
}

func TestEachMatcherFindsAUsersDevice(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, family(2, "xdna", "unknown"))
	const both = "my.org/npu=1 /dev/accel/accel1\nmy.org/npu=3 /dev/accel/accel3"
	for matchers, want := range map[string]string{
		`drivers = ["newcomer"]`:                             both,
		`pci_ids = ["1F00:*"]`:                               both,
		`classes = ["accel/accel[13]"]`:                      both,
		"classes = ['accel']\npci_ids = ['1f00:0001']":       both,
		"drivers = ['new*']\nbus_order = true":               "my.org/npu=0 /dev/accel/accel1\nmy.org/npu=1 /dev/accel/accel3",
		"drivers = ['newcomer']\nnodes = ['/dev/accel/*3']":  "my.org/npu=3 /dev/accel/accel3",
		"drivers = ['newcomer']\npci_ids = ['1022:*']":       "",
		"drivers = ['newcomer']\nclasses = ['drm/renderD*']": "",
	} {
		host.Configure("mine", "[[declared]]\nkind = 'my.org/npu'\n"+matchers)
		_, got, _ := strings.Cut(nodesByName(t, host), "my.org")
		equal(t, matchers, got, strings.TrimPrefix(want, "my.org"))
		equal(t, matchers+": warnings", len(rig.Inventory(t, host).Warnings) == 1, want == "")
	}
}

func TestAUsersBlockDescribesItsDevices(t *testing.T) {
	t.Parallel()
	r := rig.New(t, family(1, "unknown"))
	const hardware = "/sys/devices/pci0000:00/0001:00:00.0"
	r.Host.Attributes(hardware, map[string]string{"serial": "SN 7", "heat": "61500", "state": "hung", "slot": "12"})
	r.Host.Node("/dev/newcomer-ctl0", 240, 0)
	r.Host.Mkdir("/var/lib/newcomer")
	r.Host.Configure("mine", `[[declared]]
		kind = "my.org/npu"
		drivers = ["newcomer"]
		model = "Newcomer {device/device}"
		uuid = "{device/serial}"
		temperature = "{device/heat}"
		status = "{device/state}"
		healthy = ["ready"]
		more_nodes = ["/dev/newcomer-ctl{number}"]
		list_env = { SLOTS = "{device/slot}", NODES = "{node}" }
		writable_dirs = ["/var/lib/newcomer"]
		run_flags = ["--ipc=host"]`)
	d := find(t, r.Host, "my.org/npu", "SN_7")
	equal(t, "description", fmt.Sprint(d.Model, " ", *d.NUMANode, d.Health.Problems), "Newcomer 0x0001 0 [its status is hung]")
	r.Davit("top", "--json").Want(t, 0, `"temperatureCelsius"`, "61.5")
	r.Generate().Expect(rig.Image(t, sim.Distroless), rig.Answers{
		"nodes /dev": "/dev/accel/accel0 /dev/newcomer-ctl0", "env SLOTS": "12", "env NODES": "/dev/accel/accel0",
		"write /var/lib/newcomer/a": "ok",
	}, "--device=my.org/npu=0")
	r.Davit("doctor").Want(t, 0, "start containers with --ipc=host")

	r.Host.Write(hardware+"/slot", "1,2\n")
	r.Davit("generate").Want(t, 1, `needs one entry in SLOTS, but {device/slot} gives "1,2"`)
}

func TestRequestsAndListsOfTheFamilies(t *testing.T) {
	t.Parallel()
	scenario := family(3, "gaudi", "neuron", "tenstorrent")
	scenario.NICs = []sim.NIC{{Name: "mlx5_0"}}
	r := rig.New(t, scenario).Generate()
	image := rig.Image(t, sim.Distroless)
	two := rig.Answers{"env HABANA_VISIBLE_DEVICES": "0,2", "env HABANA_VISIBLE_MODULES": "7,5"}
	r.Expect(image, two, r.Precreate(), "--device=intel.com/gaudi=0", "--device=intel.com/gaudi=2")
	r.Expect(image, two, r.Wrapper(), "--env=HABANA_VISIBLE_DEVICES=0,2")
	for _, order := range []string{"2,0,1", "1,0,2"} {
		flags := lists.Map(strings.Split(order, ","), func(name string) string { return "--device=intel.com/gaudi=" + name })
		for _, mode := range []string{r.Precreate(), r.Wrapper()} {
			r.Expect(image, rig.Answers{"env HABANA_VISIBLE_DEVICES": order}, append(flags, mode)...)
		}
	}
	r.Expect(image, rig.Answers{"env HABANA_VISIBLE_MODULES": "7,6,5"}, r.Wrapper(), "--env=HABANA_VISIBLE_DEVICES=all")
	r.Expect(image, rig.Answers{"env HABANA_VISIBLE_DEVICES": "1"}, "--device=intel.com/gaudi=1")
	r.Refused(image, []string{"HABANA_VISIBLE"}, "--device=intel.com/gaudi=0", "--device=intel.com/gaudi=2")
	r.Expect(image, rig.Answers{"nodes /dev": "/dev/neuron0 /dev/neuron1 /dev/neuron2"},
		r.Wrapper(), "--env=AWS_NEURON_VISIBLE_DEVICES=ALL")

	r.Expect(image, rig.Answers{"write /dev/hugepages-1G/page": "ok"}, "--device=tenstorrent.com/npu=0")
	_, err := os.Stat(r.Host.Path("/dev/hugepages-1G/page"))
	rig.Check(t, err)

	const management = "--env=DAVIT_DEVICES=davit.dev/rdma=MLX5_0-MAD"
	r.Refused(image, []string{"SYS_ADMIN"}, r.Wrapper(), management)
	r.Expect(image, rig.Answers{"open /dev/infiniband/umad3": allowed}, r.Wrapper(), management, "--cap-add=SYS_ADMIN")
}

func TestTheFlagsThatDoctorGivesWork(t *testing.T) {
	t.Parallel()
	r := rig.New(t, family(1, "rknpu", "xdna")).Generate()
	output := r.Davit("doctor").Want(t, 0, "amd.com/npu: its workloads need more than CDI can give", "--ulimit=memlock=-1").Stdout
	_, rest, _ := strings.Cut(output, "rockchip.com/npu: its workloads need more than CDI can give; start containers with ")
	line, _, _ := strings.Cut(rest, "\n")
	isMasked := func(flags ...string) bool {
		mounts, err := r.Run(append(flags, "--device=rockchip.com/npu=0", "--rootfs", rig.Image(t, sim.Glibc).Root,
			"/bin/busybox", "cat", "/proc/mounts")...)
		rig.Check(t, err)
		return slices.Contains(strings.Fields(mounts), "/sys/firmware")
	}
	_, err := os.Stat("/sys/firmware")
	equal(t, "masked without the flags", isMasked(), err == nil)
	equal(t, "masked with them", isMasked(strings.Fields(line)...), false)
}

func TestSensorsAndHealthOfTheFamilies(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, family(1, "coral", "tenstorrent", "gaudi"))
	rig.Davit(t, host, "top", "--json").Want(t, 0, "48.05", "51.25")
	host.Write("/sys/devices/pci0000:00/0001:00:00.0/apex/apex_0/status", "DEAD\n")
	host.Write("/sys/devices/pci0000:00/0001:02:00.0/status", "Needs reset\n")
	rig.Davit(t, host, "list").Want(t, 0, "coral.ai/tpu=0 is unhealthy: its status is DEAD", "its status is Needs reset")
}

// An LXC guest may be given a node under the name of another.
func TestANodeIsJudgedByItsNumbers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario             sim.Scenario
		first, second, wants string
	}{
		"intel": {
			sim.Scenario{Intel: &sim.Intel{Devices: []sim.IntelDevice{{}, {}}}}, "/dev/dri/renderD128", "/dev/dri/renderD129",
			"intel.com/gpu=0 /dev/dri/card1\nintel.com/gpu=1 /dev/dri/card2 /dev/dri/renderD128",
		},
		"amd": {
			sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX", "SPX"}}}, "/dev/dri/renderD128", "/dev/dri/renderD136",
			"amd.com/gpu=0 /dev/dri/card1\namd.com/gpu=1 /dev/dri/card9 /dev/dri/renderD128",
		},
		"general": {family(2, "mali"), "/dev/dri/renderD128", "/dev/dri/renderD129", "davit.dev/render=1 /dev/dri/renderD128"},
		"class":   {family(2, "neuron"), "/dev/neuron0", "/dev/neuron1", "aws.amazon.com/neuron=1 /dev/neuron0"},
		"more_nodes": {
			family(2, "gaudi"), "/dev/accel/accel_controlD0", "/dev/accel/accel_controlD1",
			"intel.com/gaudi=0 /dev/accel/accel0 /dev/infiniband/uverbs0\nintel.com/gaudi=1 /dev/accel/accel1 /dev/infiniband/uverbs1",
		},
		"rdma": {
			sim.Scenario{NICs: []sim.NIC{{Name: "mlx5_0"}, {Name: "mlx5_1"}}}, "/dev/infiniband/uverbs0", "/dev/infiniband/uverbs1",
			"davit.dev/rdma=mlx5_1 /dev/infiniband/uverbs0",
		},
		"vnpu": {
			sim.Scenario{Ascend: &sim.Ascend{Physical: []int{0}, Libraries: []string{"dcmi"},
				VNPUs: map[string]string{"100": "vir05_1c_16g", "101": "vir05_1c_16g"}}}, "/dev/vdavinci100", "/dev/vdavinci101",
			"ascend.com/npu=0 /dev/davinci0\nascend.com/npu=0:100 \nascend.com/npu=0:101 /dev/vdavinci100",
		},
	} {
		host := rig.Host(t, c.scenario)
		rig.Check(t, os.Rename(host.Path(c.second), host.Path(c.first)))
		equal(t, name, nodesByName(t, host), c.wants)
	}

	host := rig.Host(t, family(2, "mali"))
	host.Remove("/dev/dri/renderD128")
	rig.Check(t, unix.Mknod(host.Path("/dev/dri/renderD128"), unix.S_IFBLK, int(unix.Mkdev(226, 128))))
	rig.Check(t, os.Rename(host.Path("/dev/dri/renderD129"), host.Path("/dev/dri/mine")))
	equal(t, "a block device", nodesByName(t, host), "davit.dev/render=1 /dev/dri/mine")
	host.Configure("mine", `declared = [{ kind = "my.org/gpu", nodes = ["/dev/dri/mine"] }]`)
	equal(t, "a claim", nodesByName(t, host), "my.org/gpu=0 /dev/dri/mine")
}

func TestGaudisRoutesComeAlongUnlessEmpty(t *testing.T) {
	t.Parallel()
	const routes = "/etc/habanalabs/gaudinet.json"
	r := rig.New(t, family(1, "gaudi")).Generate()
	image := rig.Image(t, sim.Distroless)
	r.Expect(image, rig.Answers{"read " + routes: "missing"}, "--device=intel.com/gaudi=0")
	r.Host.Write(routes, "{}\n")
	r.Expect(image, rig.Answers{"read " + routes: "{}"}, "--device=intel.com/gaudi=0")
	r.Host.Write(routes, "")
	r.Generate().Expect(rig.Image(t, sim.Distroless), rig.Answers{"read " + routes: "missing"}, "--device=intel.com/gaudi=0")
}

func TestNeuronDevicesArePickedAlongTheirLinks(t *testing.T) {
	t.Parallel()
	r := rig.New(t, family(6, "neuron"))
	r.Host.Configure("hide", `kind."aws.amazon.com/neuron".hide = ["1", "3"]`)
	r.Generate().Davit("topo").Want(t, 0, "NeuronLink")
	const connected = "--device aws.amazon.com/neuron=0 --device aws.amazon.com/neuron=4 --device aws.amazon.com/neuron=5\n"
	equal(t, "pick", r.Davit("pick", "--count=3").Want(t, 0).Stdout, connected)
	r.Expect(rig.Image(t, sim.Distroless), rig.Answers{"nodes /dev": "/dev/neuron0 /dev/neuron4 /dev/neuron5"},
		r.Wrapper(), "--env=DAVIT_DEVICES=aws.amazon.com/neuron=free:3")

	// Only root may read connected_devices.
	pick := rig.DavitCommand(t, r.Host, "pick", "--count=3")
	pick.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: rig.User, Gid: rig.User}}
	equal(t, "a user's pick", rig.Run(t, pick).Want(t, 0).Stdout, connected)
}

func TestACardKeepsItsSensorsWhenAnEarlierOneIsGone(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, family(2, "xdna"))
	host.Write("/sys/devices/pci0000:80/0001:01:00.0/hwmon/hwmon1/temp1_input", "61500\n")
	rig.Davit(t, host, "generate", "--output-dir", host.Path("/run/cdi")).Want(t, 0)
	host.Remove("/sys/devices/pci0000:00/0001:00:00.0")
	equal(t, "the index of card 1", *find(t, host, "amd.com/npu", "1").Index, 0)
	rig.Davit(t, host, "top", "--json").Want(t, 0, "61.5")
}
