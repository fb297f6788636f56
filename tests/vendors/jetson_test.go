package vendors

import (
	"fmt"
	"maps"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	// everyJetsonGPU are the nodes of the board that come with any of its GPUs.
	everyJetsonGPU = "/dev/nvmap /dev/dri/card1 /dev/dri/renderD128 "
	nvgpuNodes     = "/dev/nvgpu/igpu0/ctrl /dev/nvgpu/igpu0/power /dev/nvhost-gpu "
	controlNodes   = "/dev/nvidiactl /dev/nvidia-uvm "
	thorNodes      = "/dev/nvidia0 /dev/dri/card2 /dev/dri/renderD129 "
	driversList    = sim.JetsonLists + "/drivers.csv"
)

var (
	orin       = sim.Jetson{Board: sim.Orin}
	orinDir    = orin.LibraryDir()
	usualDir   = path.Dir(orinDir)
	secondGPU  = "--device=" + nvidiaKind + "=1"
	everyBoard = map[string]string{
		"jetson-jetpack5":  everyJetsonGPU + nvgpuNodes,
		"jetson-orin":      everyJetsonGPU + nvgpuNodes,
		"jetson-thor":      everyJetsonGPU + controlNodes + thorNodes,
		"jetson-thor-card": everyJetsonGPU + controlNodes + thorNodes + "/dev/nvidia2",
	}
)

func on(board sim.Jetson) sim.Scenario { return sim.Scenario{Jetson: &board} }

// addLines appends to one of the host's lists.
func addLines(host *sim.Host, list string, lines ...string) {
	old, _ := os.ReadFile(host.Path(list))
	host.Write(list, string(old)+strings.Join(lines, "\n")+"\n")
}

// listedLibraries are what the loader finds on a board. They need a container of their own,
// because a library that was loaded by its path also answers to its SONAME.
func listedLibraries(board sim.Jetson) rig.Answers {
	return rig.Answers{
		"load libcuda.so.1":                  "libcuda.so.1.1",
		"load libcuda.so":                    "libcuda.so.1.1",
		"load libnvrm_gpu.so":                "libnvrm_gpu.so",
		"load libv4l2.so.0":                  "libnvv4l2.so",
		"load libnvidia-ptxjitcompiler.so.1": "libnvidia-ptxjitcompiler.so." + board.DriverVersion(),
		"load libunlisted.so":                "missing",
	}
}

// listedDriver is what the lists of a board lead to.
func listedDriver(board sim.Jetson) rig.Answers {
	dir := board.LibraryDir()
	want := rig.Answers{
		"load " + dir + "/libcuda.so.1.1":                        "libcuda.so.1.1",
		"load " + dir + "/libcuda.so.1":                          "libcuda.so.1.1",
		"load " + dir + "/libcuda.so":                            "libcuda.so.1.1",
		"load " + usualDir + "/libcuda.so":                       "libcuda.so.1.1",
		"load " + usualDir + "/libv4l2.so.0.0.999999":            "libnvv4l2.so",
		"load " + usualDir + "/gbm/tegra_gbm.so":                 "libnvidia-allocator.so.1",
		"load " + usualDir + "/gstreamer-1.0/libgstnvvidconv.so": "libgstnvvidconv.so",
		"load " + dir + "/weston/drm-backend.so":                 "drm-backend.so",
		"stat " + dir + "/libunlisted.so":                        "missing",

		"read " + vulkanFile:                    "nvidia_icd.json of " + board.DriverVersion(),
		"read " + dir + "/nvidia_icd.json":      "nvidia_icd.json of " + board.DriverVersion(),
		"read /lib/firmware/tegra19x/nvdec.fw":  "nvdec.fw",
		"read /lib/firmware/tegra23x/nvdec.bin": "nvdec.bin",
		"write /lib/firmware/tegra19x/new":      "read-only",
		"write " + dir + "/libcuda.so.1.1":      "read-only",
		"stat /etc/nv_tegra_release":            "ok",
		"open /dev/nvmap":                       allowed,

		"numbers /dev/dri/by-path/platform-host1x-render": "226:128",
	}
	if board.Board != sim.JetPack5 {
		want["load "+usualDir+"/tegra/libcuda.so.1"] = "libcuda.so.1.1"
		want["stat /usr/sbin/nvidia-smi"] = "ok"
		want["stat /usr/bin/nvidia-smi"] = "ok"
	}
	return want
}

func TestJetsonContainersGetTheListedNodesAndFiles(t *testing.T) {
	t.Parallel()
	for name, nodes := range everyBoard {
		t.Run(name, func(t *testing.T) {
			scenario := rig.Scenario(t, name)
			r := rig.New(t, scenario).Generate()
			if all := nodesByName(t, r.Host); strings.Contains(all, "davit.dev/") {
				t.Errorf("a listed node has a second kind:\n%s", all)
			}
			want := listedDriver(*scenario.Jetson)
			hooked := maps.Clone(want)
			hooked["nodes /dev"] = nodes
			r.Expect(rig.Image(t, sim.Glibc), hooked, firstGPU)
			r.Expect(rig.Image(t, sim.Glibc), listedLibraries(*scenario.Jetson), firstGPU)
			r.Generate("--plain").Expect(rig.Image(t, sim.Glibc), want, firstGPU)
			r.Expect(rig.Image(t, sim.Glibc), listedLibraries(*scenario.Jetson), firstGPU)
		})
	}
}

func TestJetsonDriverInEachSortOfRoot(t *testing.T) {
	t.Parallel()
	r := rig.New(t, on(orin)).Generate()
	want := listedDriver(orin)
	want["link "+usualDir+"/tegra"] = "nvidia"
	for _, image := range []sim.Image{sim.Distroless, sim.Musl} {
		r.Expect(rig.Image(t, image), want, firstGPU)
		r.Expect(rig.Image(t, image), listedLibraries(orin), firstGPU)
	}
	for _, runtime := range []string{"--runtime=runc", "--runtime=crun"} {
		root := rig.Image(t, sim.Glibc)
		r.Expect(root, want, firstGPU, runtime, "--read-only")
		r.Expect(root, listedLibraries(orin), firstGPU, runtime, "--read-only")
		r.Expect(root, want, firstGPU, runtime)
	}
	t.Log("an image for JetPack 5 has a directory where the host has a link")
	for _, leftover := range []string{"", "/libcuda.so.1"} {
		root := rig.Image(t, sim.Glibc)
		root.Mkdir(usualDir + "/tegra")
		if leftover != "" {
			root.Write(usualDir+"/tegra"+leftover, "")
		}
		r.Expect(root, rig.Answers{"load " + usualDir + "/tegra/libcuda.so.1": "libcuda.so.1.1"}, firstGPU)
	}
	want["write "+orinDir+"/libcuda.so.1.1"] = "denied by its mode"
	r.Rootless().ExpectOf(want, firstGPU, r.Import(rig.Image(t, sim.Glibc)))
}

func TestJetsonsGPUAndACardKeepTheirNodesApart(t *testing.T) {
	t.Parallel()
	image := rig.Image(t, sim.Glibc)
	const cardNodes = "/dev/nvidia1 /dev/dri/card3 /dev/dri/renderD130 "
	r := rig.New(t, rig.Scenario(t, "jetson-thor-card")).Generate()
	want := rig.Answers{"nodes /dev": everyJetsonGPU + controlNodes + cardNodes, "load libcuda.so.1": "libcuda.so.1.1"}
	r.Expect(image, want, secondGPU)
	all := everyBoard["jetson-thor-card"] + " " + cardNodes
	r.Expect(image, rig.Answers{"nodes /dev": all}, "--device="+nvidiaKind+"=all")

	t.Log("the lists name the nodes of a card that is lost, too")
	r.Host.Set("nvidia", "gpu1.lost", "1")
	r.Generate().Expect(image, rig.Answers{"nodes /dev": everyBoard["jetson-thor-card"]}, firstGPU)
	t.Log("a card needs the lists when Thor is lost")
	r.Host.Remove("/sim/nvidia/gpu1.lost")
	r.Host.Set("nvidia", "gpu0.lost", "1")
	r.Generate().Expect(image, want, secondGPU)

	t.Log("a card beside an Orin")
	r = rig.New(t, on(sim.Jetson{Board: sim.Orin, Card: true})).Generate()
	r.Expect(image, rig.Answers{"open /dev/nvhost-gpu": "missing", "open /dev/nvidia1": allowed}, secondGPU)
	r.Expect(image, rig.Answers{"open /dev/nvhost-gpu": allowed, "open /dev/nvidia1": "missing"}, firstGPU)
}

func TestJetsonInventory(t *testing.T) {
	t.Parallel()
	thor := "NVIDIA Thor, 580.00, true, [0 " + sim.NVIDIA{}.UUID(0) + " 0000:01:00.0];"
	for name, want := range map[string]string{
		"jetson-jetpack5":  "NVIDIA Jetson Developer Kit, 35.5.0, true, [0];",
		"jetson-orin":      "Orin (nvgpu), 540.3.0, true, [0 " + sim.OrinUUID + "];",
		"jetson-thor":      thor,
		"jetson-thor-card": thor + "NVIDIA RTX PRO 6000, 580.00, , [1 " + sim.NVIDIA{}.UUID(1) + " 0000:03:00.0];",
	} {
		host := rig.Host(t, rig.Scenario(t, name))
		var got string
		for _, gpu := range rig.Inventory(t, host).OfKind(nvidiaKind) {
			got += fmt.Sprintf("%s, %s, %s, %s;", gpu.Model, gpu.DriverVersion, gpu.Properties["integrated"], gpu.Names())
			if !gpu.Healthy() {
				t.Errorf("%s: %+v", name, gpu.Health)
			}
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
		for _, command := range []string{"list", "topo", "pick", "metrics"} {
			if said := rig.Davit(t, host, command).Want(t, 0).Stderr; said != "" {
				t.Errorf("%s: %s says %s", name, command, said)
			}
		}
	}
}

func TestAJetsonSpecOutlivesAnUpgrade(t *testing.T) {
	t.Parallel()
	const next = "540.4.0"
	r := rig.New(t, on(orin)).Generate()
	want := rig.Answers{"load libnvidia-ptxjitcompiler.so.1": "libnvidia-ptxjitcompiler.so." + next, "read /opt/new": "new"}
	root := rig.Image(t, sim.Glibc)
	_, err := r.Keep("old", append([]string{firstGPU, "--rootfs", root.Root}, want.Command()...)...)
	rig.Check(t, err)

	sim.NVIDIA{}.RemoveDriver(r.Host, orin.DriverVersion())
	r.Host.Write(orinDir+"/libcuda.so.1.1", "")
	r.Refused(root, []string{"libcuda.so.1", sim.JetsonLists}, firstGPU)

	orin.InstallDriver(r.Host, next)
	r.Host.Write("/opt/new", "new\n")
	addLines(r.Host, driversList, "lib, /opt/new")
	output, err := r.Podman("start", "--attach", "old")
	rig.Check(t, err)
	want.Compare(t, output)
}

// L4T 39 has a libcuda for each kernel driver, and not where images for older releases have their empty leftovers.
func TestJetsonGivesTheLibcudaThatTheHostLoads(t *testing.T) {
	t.Parallel()
	const libs = "/opt/nvidia/l4t-gpu-libs"
	r := rig.New(t, on(orin))
	for _, name := range []string{"libcuda.so", "libcuda.so.1", "libcuda.so.1.1"} {
		r.Host.Remove(orinDir + "/" + name)
	}
	for _, variant := range []string{"openrm", "nvgpu"} {
		file := libs + "/" + variant + "/libcuda.so.1.1"
		r.Host.Library(file, "libcuda.so.1", "stub.c", "-nostdlib", fmt.Sprintf("-DSIM_IDENTITY=%q", variant))
		addLines(r.Host, sim.JetsonLists+"/l4t.csv", "lib, "+file)
	}
	r.Host.Write("/etc/ld.so.conf", libs+"/nvgpu\n")
	r.Host.Ldconfig()
	root := rig.Image(t, sim.Glibc)
	root.Write(orinDir+"/libcuda.so.1.1", "")
	r.Generate().Expect(root, rig.Answers{"load libcuda.so.1": "nvgpu"}, firstGPU)
	r.Expect(root, rig.Answers{
		"load " + orinDir + "/libcuda.so.1.1":     "nvgpu",
		"load " + libs + "/openrm/libcuda.so.1.1": "openrm",
	}, firstGPU)
}

func TestJetsonTakesAnImagesNewerCUDA(t *testing.T) {
	t.Parallel()
	const theirs = "the image's"
	r := rig.New(t, on(orin)).Generate()
	thor := rig.New(t, on(sim.Jetson{Board: sim.Thor})).Generate()
	for _, c := range []struct {
		*rig.Rig
		dir, note, want string
	}{
		{r, "compat_orin", `{"format":1,"CUDA version":"12.10"}`, theirs},
		{r, "compat_orin", `{"format":1,"CUDA version":"12.6"}`, "libcuda.so.1.1"},
		{r, "compat_orin", `{}`, "libcuda.so.1.1"},
		{r, "compat", `{"format":1,"CUDA version":"13.2"}`, "libcuda.so.1.1"},
		{thor, "compat", `{"Format":1,"CUDA Version":"13.2","Driver":[535]}`, theirs},
	} {
		t.Log(c.dir, c.note)
		root := rig.Image(t, sim.Glibc)
		dir := "/usr/local/cuda/" + c.dir
		root.Library(dir+"/libcuda.so.1.1", "libcuda.so.1", "compat.c", "-nostdlib",
			fmt.Sprintf("-DSIM_IDENTITY=%q", theirs), fmt.Sprintf("-DTEXT=%q", c.note))
		root.Stub(dir+"/libnvidia-ptxjitcompiler.so.590.44", "libnvidia-ptxjitcompiler.so.1")
		c.Expect(root, rig.Answers{"load " + orinDir + "/libcuda.so.1.1": c.want}, firstGPU)
		want := rig.Answers{"load libcuda.so.1": c.want}
		if c.want == theirs {
			want["load libnvidia-ptxjitcompiler.so.1"] = "libnvidia-ptxjitcompiler.so.590.44"
		}
		c.Expect(root, want, firstGPU)
	}
}

func TestJetsonRequests(t *testing.T) {
	t.Parallel()
	const (
		gpu      = "--env=NVIDIA_VISIBLE_DEVICES=" + sim.OrinUUID
		allLists = "--env=NVIDIA_REQUIRE_JETPACK=csv-mounts=all"
	)
	r := rig.New(t, on(orin)).Generate()
	image := func() *sim.Host { return rig.Image(t, sim.Glibc) }
	// CUDA needs the DRM nodes here, whatever NVIDIA_DRIVER_CAPABILITIES says.
	base := listedDriver(orin)
	base["nodes /dev"] = everyBoard["jetson-orin"]
	t.Log("without further lists, there is nothing to serve or refuse")
	r.Expect(image(), base, firstGPU, allLists)
	r.Refused(image(), []string{"cuda>=13.0", "12.6"}, r.Precreate(), gpu, "--env=NVIDIA_REQUIRE_CUDA=cuda>=13.0")

	r.Host.Node("/dev/camera", 81, 0)
	r.Host.Stub("/usr/lib/libcamera.so.1", "libcamera.so.1")
	addLines(r.Host, sim.JetsonLists+"/camera.CSV", "dev, /dev/camera", "lib, /usr/lib/libcamera.so.1")
	r.Generate()
	base["load libcamera.so.1"] = "missing"
	more := rig.Answers{"open /dev/camera": allowed, "load libcamera.so.1": "libcamera.so.1"}
	refusal := []string{"NVIDIA_REQUIRE_JETPACK", "camera.CSV"}
	for _, mode := range []string{r.Precreate(), r.Prestart(), r.Wrapper()} {
		r.Expect(image(), base, mode, gpu)
		r.Expect(image(), more, mode, gpu, allLists)
		r.Refused(image(), refusal, mode, gpu, "--env=NVIDIA_REQUIRE_JETPACK=csv-mount=all")
		r.Refused(image(), refusal, mode, "--env=DAVIT_DEVICES="+nvidiaKind+"=0", allLists)
	}
	r.Refused(image(), refusal, firstGPU, allLists)
	r.Davit("generate", "--plain").Want(t, 0, "plain spec leaves out", "camera.CSV")
}

func TestAJetsonListThatAUserCouldWriteIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.New(t, on(orin)).Generate()
	rig.Check(t, os.Chown(r.Host.Path(driversList), rig.User, rig.User))
	r.Refused(rig.Image(t, sim.Glibc), []string{driversList, "unprivileged user"}, firstGPU)
	r.Davit("list").Want(t, 1, driversList, "unprivileged user")
}

func TestAnImageCannotSteerAJetsonsLinksOutOfItsRoot(t *testing.T) {
	t.Parallel()
	r := rig.New(t, on(orin))
	outside := rig.Dir(t)
	r.Host.Symlink(orinDir, "/opt/vendor/lib")
	addLines(r.Host, driversList, "sym, /opt/vendor/lib")
	root := rig.Image(t, sim.Glibc)
	for _, name := range []string{"/opt/vendor", usualDir + "/gbm", usualDir + "/tegra", "/etc/vulkan"} {
		root.Symlink(outside, name)
	}
	before := rig.Snapshot(t, outside)
	r.Generate().Expect(root, rig.Answers{"load libcuda.so.1": "libcuda.so.1.1"}, firstGPU)
	rig.CompareTrees(t, before, rig.Snapshot(t, outside))
}

func TestWhatCanBeWrongWithAJetson(t *testing.T) {
	t.Parallel()
	const driverNotLoaded = "9"
	for name, c := range map[string]struct {
		board  sim.Board
		change func(*sim.Host)
		status int
		words  []string
	}{
		"no list": {sim.Orin, func(h *sim.Host) { h.Remove(sim.JetsonLists) }, 1, []string{sim.JetsonLists, "l4t.csv"}},
		"a bad line": {sim.Orin, func(h *sim.Host) { addLines(h, sim.JetsonLists+"/l4t.csv", "", "libs, /a") },
			0, []string{"l4t.csv:2", `"libs"`, "gpu=0"}},
		"nvgpu is not loaded": {sim.JetPack5, func(h *sim.Host) { h.Remove("/dev") }, 1, []string{"nvgpu", "load its"}},
		"no node is listed": {sim.JetPack5, func(h *sim.Host) { h.Write(sim.JetsonLists+"/l4t.csv", "dev, /dev/nvmap") },
			0, []string{"lost"}},
		"Orin works without NVML": {sim.Orin, func(h *sim.Host) { h.Set("nvidia", "init_answer", driverNotLoaded) },
			0, []string{"gpu=0", "libnvidia-ml.so.1"}},
		"Thor does not": {sim.Thor, func(h *sim.Host) { h.Set("nvidia", "init_answer", driverNotLoaded) },
			1, []string{"libnvidia-ml.so.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			host := rig.Host(t, on(sim.Jetson{Board: c.board}))
			c.change(host)
			rig.Davit(t, host, "list").Want(t, c.status, c.words...)
		})
	}
}

// An IGX board can run on its card alone, with the driver of any other host.
func TestATegraWithOnlyACardIsAnOrdinaryHost(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nvidiaIn(""))
	r.Host.Write("/etc/nv_tegra_release", "# R36 (release), REVISION: 4.0\n")
	addLines(r.Host, sim.JetsonLists+"/devices.csv", "dev, /dev/nvidia0")
	r.Generate().Expect(rig.Image(t, sim.Glibc), wholeDriver(), firstGPU)
}

func TestAGPUWithoutAMinorIsNotLost(t *testing.T) {
	t.Parallel()
	strip := func(host *sim.Host, gpu string) {
		for _, key := range []string{"minor", "bus_id", "memory_mib"} {
			host.Remove("/sim/nvidia/" + gpu + "." + key)
		}
	}
	r := rig.New(t, nvidiaIn(""))
	strip(r.Host, "gpu0")
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{"open /dev/nvidia0": allowed}, firstGPU)

	t.Log("among several, only the kernel can tell its node")
	two := sim.NVIDIA{GPUs: 2}
	host := rig.Host(t, sim.Scenario{NVIDIA: &two})
	strip(host, "gpu0")
	if gpu := rig.Inventory(t, host).Devices[0]; !gpu.Lost() {
		t.Errorf("it has guessed %v", gpu.Nodes)
	}
	host.Write("/proc/driver/nvidia/gpus/"+two.Address(0)+"/information", "GPU UUID: \t "+two.UUID(0)+"\nDevice Minor: \t 1\n")
	if gpu := rig.Inventory(t, host).Devices[0]; fmt.Sprint(gpu.Nodes) != "[/dev/nvidia1]" {
		t.Errorf("got %v, %+v", gpu.Nodes, gpu.Health)
	}
}
