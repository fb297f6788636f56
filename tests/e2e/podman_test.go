package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestGPU1HasItsOwnNodesAndNoOthers(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		r.Expect(rig.Image(t, sim.Glibc), rig.Answers{
			"nodes /dev":        "/dev/nvidia4 /dev/dri/card2 /dev/dri/renderD129 " + nvidiaControl,
			"open /dev/nvidia4": allowed,
			"link /dev/dri/by-path/pci-0000:1c:00.0-render": "../renderD129",
			"link /dev/dri/by-path/pci-0000:1a:00.0-render": "missing",
			"run nvidia-smi":             "nvidia-smi " + nvidiaVersion,
			"load libnvidia-ml.so.1":     "libnvidia-ml.so." + nvidiaVersion,
			"load libcuda.so":            "libcuda.so." + nvidiaVersion,
			"load libGLX_indirect.so.0":  "libGLX_nvidia.so." + nvidiaVersion,
			"load libvendor.so.1":        "missing",
			"env NVIDIA_VISIBLE_DEVICES": "void",
			"load /usr/lib/" + elfinfo.Native().Triplet() + "/gbm/nvidia-drm_gbm.so":                   "libnvidia-allocator.so." + nvidiaVersion,
			"read /lib/firmware/nvidia/" + nvidiaVersion + "/gsp_ga10x.bin":                            "gsp_ga10x.bin of " + nvidiaVersion,
			`run grep -o '0x[0-9a-f]*' /etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf`: "0x10",
		}, runtime, gpu1)
	})
}

func TestRealFuseOpensAsADeclaredDevice(t *testing.T) {
	_, err := os.Stat("/dev/fuse")
	need.That(t, err == nil, "needs /dev/fuse")
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, sim.Scenario{})
		r.Host.Configure("fuse", "[[declared]]\nkind = \"vendor.com/gpu\"\nnodes = [\"/dev/fuse\"]\n")
		r.Exec(rig.Bin(t, "davit"), "generate", "--kind", "vendor.com/gpu").Want(t, 0, "wrote /run/cdi/davit-vendor.com-gpu.json")
		r.Expect(rig.Image(t, sim.Distroless), rig.Answers{"open /dev/fuse": "ok"}, runtime, vendor0)
		r.Expect(rig.Image(t, sim.Distroless), rig.Answers{"open /dev/fuse": "missing"}, runtime)
	})
}

func TestLibrariesLoadInEveryImage(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds())
		for _, hook := range []string{rig.Bin(t, "davit-hook"), rig.OldKernelHook(t)} {
			r.Generate("--hook-path", hook)
			for _, image := range []sim.Image{sim.Glibc, sim.Distroless, sim.Musl} {
				for _, readOnly := range []string{"--read-only=false", "--read-only"} {
					t.Log(hook, image, readOnly)
					want := bothDrivers(rig.Answers{"stat /usr/bin/vendor-smi": "ok", "write /usr/bin/nvidia-smi": "read-only"})
					if readOnly == "--read-only" {
						want["write /etc/new"] = "read-only"
					}
					r.Expect(rig.Image(t, image), want, runtime, readOnly, gpu0, vendor0)
				}
			}
		}
	})
}

func TestRootless(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate().Rootless()
		glibc, distroless := r.Import(rig.Image(t, sim.Glibc)), r.Import(rig.Image(t, sim.Distroless))
		want := bothDrivers(rig.Answers{"open /dev/nvidia3": allowed, "open /dev/vendor0": allowed})
		for _, userns := range []string{"host", "keep-id", "auto", "nomap"} {
			t.Log(userns)
			r.ExpectOf(want, runtime, "--userns="+userns, gpu0, vendor0, glibc)
			r.ExpectOf(want, runtime, "--userns="+userns, "--read-only", gpu0, vendor0, distroless)
		}
		r.Generate("--hook-path", rig.OldKernelHook(t))
		r.ExpectOf(want, runtime, "--read-only", gpu0, vendor0, distroless)
	})
}

func TestRootlessWithNodesAtOtherPaths(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate("--bind-nodes").Rootless()
		r.Must("rm", "/dev/vendor0")
		r.ExpectOf(rig.Answers{"open /dev/vendor0": allowed}, runtime, vendor0, r.Import(rig.Image(t, sim.Distroless)))
	})
}

func TestRootEngineWithAUserNamespace(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		r.Must("cp", "-a", r.Host.Path("/dev")+"/.", "/dev")
		r.WriteFile("/etc/subuid", "containers:300000:65536\n")
		r.WriteFile("/etc/subgid", "containers:300000:65536\n")
		r.ExpectOf(bothDrivers(nil), runtime, "--userns=auto", gpu0, vendor0, r.Import(rig.Image(t, sim.Glibc)))
	})
}

func TestAnyUserOpensANodeOfTheRenderGroup(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	node := r.Host.Path("/dev/dri/renderD128")
	rig.Check(t, os.Chown(node, 0, 109))
	rig.Check(t, os.Chmod(node, 0o660))
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{"open /dev/dri/renderD128": allowed}, "--user=1000:1000", gpu0)
}

func TestLdconfigListsAndKeepsTheDriver(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		out, err := r.Run(runtime, gpu0, vendor0, "--rootfs", rig.Image(t, sim.Glibc).Root, "/bin/sh", "-ec",
			"/sbin/ldconfig -p; /sbin/ldconfig 2>&1; echo again; /sbin/ldconfig -p; /probe load libcuda.so.1 load libvendor.so.1")
		rig.Check(t, err)
		before, after, _ := strings.Cut(out, "again\n")
		for _, entry := range []string{"=> /usr/lib/.davit/nvidia.com-gpu/lib/libcuda.so.1\n", "/libvendor.so.1\n", "=> /opt/app/lib/libapp.so.2\n"} {
			if !strings.Contains(before, entry) || !strings.Contains(after, entry) {
				t.Errorf("%q is not listed both before and after ldconfig:\n%s", entry, out)
			}
		}
		if strings.Contains(before, "ldconfig:") {
			t.Errorf("ldconfig complained:\n%s", before)
		}
		rig.Answers{"load libcuda.so.1": "libcuda.so." + nvidiaVersion, "load libvendor.so.1": "libvendor.so.1.2.3"}.Compare(t, after)
	})
}

func TestAnUpgradeWithoutAKeptDriver(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		const next = "560.35.03"
		scenario := twoKinds()
		r := rig.New(t, scenario)
		r.Host.KeepNoDriver()
		spec := r.Generate().ReadFile("/run/cdi/davit-nvidia.com-gpu.json")
		root := rig.Image(t, sim.Glibc)
		_, err := r.Keep("kept", runtime, gpu0, "--rootfs", root.Root, "/probe", "load", "libcuda.so.1")
		rig.Check(t, err)

		scenario.NVIDIA.InstallDriver(r.Host, next)
		scenario.NVIDIA.RemoveDriver(r.Host, nvidiaVersion)
		r.Refused(root, []string{nvidiaVersion, next, "reboot"}, runtime, gpu0)
		r.Davit("generate").Want(t, 1, nvidiaVersion, next, "reboot")

		scenario.NVIDIA.LoadModule(r.Host, next)
		want := rig.Answers{"load libcuda.so.1": "libcuda.so." + next}
		r.Expect(rig.Image(t, sim.Glibc), want, runtime, gpu0)
		out, err := r.Podman(runtime, "start", "--attach", "kept")
		rig.Check(t, err)
		want.Compare(t, out)
		if strings.Contains(contentOf(t, root.Path("/etc/ld.so.cache")), nvidiaVersion) {
			t.Error("the restarted container's cache still has the old driver")
		}
		r.Davit("generate").Want(t, 0, "nvidia.com/gpu: unchanged")
		if r.ReadFile("/run/cdi/davit-nvidia.com-gpu.json") != spec {
			t.Error("the spec changed with the driver")
		}
	})
}

func TestCommittedImageWorksWithAnotherDriver(t *testing.T) {
	t.Parallel()
	root := rig.Image(t, sim.Glibc)
	rig.New(t, twoKinds()).Generate().Expect(root, bothDrivers(nil), gpu0, vendor0)
	rig.Check(t, filepath.WalkDir(root.Root, func(path string, entry fs.DirEntry, err error) error {
		info, _ := entry.Info()
		podmans := strings.HasPrefix(entry.Name(), "host") || entry.Name() == ".containerenv" || entry.Name() == "resolv.conf"
		if info.Mode().IsRegular() && info.Size() == 0 && !podmans {
			t.Errorf("%s is left empty", path)
		}
		return err
	}))
	other := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Version: "560.35.03", Layout: "rhel"}}).Generate()
	image := other.Import(root)
	other.ExpectOf(rig.Answers{"load libcuda.so.1": "libcuda.so.560.35.03", "run nvidia-smi": "nvidia-smi 560.35.03", "load libapp.so.2": "libapp.so.2.0",
		"run ls " + usualDir + " | grep -c " + nvidiaVersion + "; true": "0"}, gpu0, image)
	other.ExpectOf(rig.Answers{"load libcuda.so.1": "missing", "load libapp.so.2": "libapp.so.2.0"}, image)
}

func TestVolumesAreNeverWritten(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		for _, access := range []string{"ro", "rw"} {
			for _, image := range []sim.Image{sim.Glibc, sim.Distroless} {
				t.Log(access, image)
				volumes := rig.Image(t, image)
				// The runtime's own mount points.
				for _, name := range []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab"} {
					volumes.Write(name, "")
				}
				before := rig.Snapshot(t, volumes.Root)
				want := rig.Answers{"load libcuda.so.1": "libcuda.so." + nvidiaVersion, "load libvendor.so.1": "libvendor.so.1.2.3", "read /etc/passwd": "root:x:0:0::/:/bin/sh"}
				if access == "ro" {
					want = bothDrivers(rig.Answers{"write /usr/new": "read-only", "write /etc/new": "read-only", "write /etc/passwd": "read-only"})
					if image == sim.Glibc {
						want["run nvidia-smi"] = "nvidia-smi " + nvidiaVersion
					}
				}
				r.Expect(rig.Image(t, image), want, runtime, gpu0, vendor0,
					fmt.Sprintf("--volume=%s:/etc:%s", volumes.Path("/etc"), access), fmt.Sprintf("--volume=%s:/usr:%s", volumes.Path("/usr"), access))
				rig.CompareTrees(t, before, rig.Snapshot(t, volumes.Root))
			}
		}
	})
}

func TestRootOnAReadOnlyFileSystem(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds()).Generate()
		root := rig.Image(t, sim.Distroless)
		root.Mkdir("/opt")
		root.Mkdir("/.davit/nvidia.com-gpu")
		root.Mkdir("/.davit/vendor.com-gpu")
		root.Stub(usualDir+"/libvendor.so.1", "libvendor.so.1")
		root.Stub(usualDir+"/libcuda.so.535.54.03", "libcuda.so.1")
		r.Expect(root, nil, runtime, "--read-only") // lets the runtime make its own mount points
		frozen := &sim.Host{Root: rig.Dir(t)}
		r.Must("sh", "-ec", `mount -t tmpfs -o mode=755 frozen "$1"; cp -a "$0/." "$1"; mount -o remount,ro "$1"`, root.Root, frozen.Root)
		r.Expect(frozen, bothDrivers(rig.Answers{
			"load " + usualDir + "/libvendor.so.1": "libvendor.so.1.2.3", "load " + usualDir + "/libcuda.so.535.54.03": hostCUDA,
			"load " + usualDir + "/libnvidia-ml.so": "libnvidia-ml.so." + nvidiaVersion,
		}), runtime, "--read-only", gpu0, vendor0)
	})
}

func TestTheHostsCLibraryStaysOut(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	for name, soname := range map[string]string{"libc.so.6": "libc.so.6", "ld-linux-x86-64.so.2": "ld-linux-x86-64.so.2", "libvendor-c.so": "libc.so.6", "libm-2.28.so": "libm.so.6"} {
		r.Host.Stub("/opt/vendor/lib/"+name, soname)
	}
	r.Host.Configure("wide", "[kind.\"vendor.com/gpu\"]\nlibraries = [\"/opt/vendor/lib/*\"]\nfiles = [\"/opt/vendor/lib/l[id]*.so.[126]\"]\n")
	r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{
		"run echo $(ls /.davit/vendor.com-gpu/lib)": "libvendor.so.1 libvendor.so.1.2.3",
		"stat /opt/vendor/lib/libc.so.6":            "missing",
	}, vendor0)
	r.Host.Configure("wide", "[kind.\"vendor.com/gpu\"]\nfiles = [\"/opt/vendor/lib\"]\n")
	r.Generate().Refused(rig.Image(t, sim.Glibc), []string{"/opt/vendor/lib holds the host's C library"}, vendor0)
}

func TestPlainSpecsLoadLibrariesWithoutAHook(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate("--plain", "--hook-path=/nowhere")
	for _, image := range []sim.Image{sim.Glibc, sim.Distroless, sim.Musl} {
		r.Expect(rig.Image(t, image), bothDrivers(rig.Answers{"open /dev/dri/by-path/pci-0000:1a:00.0-render": allowed, "write /usr/bin/nvidia-smi": "read-only"}), gpu0, vendor0)
	}
}

func TestEveryNameOfADevice(t *testing.T) {
	t.Parallel()
	scenario := rig.Scenario(t, "nvidia-mig")
	scenario.NVIDIA.Fabric = true
	r := rig.New(t, scenario).Generate("--format=yaml")
	root := rig.Image(t, sim.Distroless)
	gpu10 := "/dev/nvidia1 /dev/dri/card11 /dev/dri/renderD138"
	mig := "/dev/nvidia4 /dev/nvidia-caps/nvidia-cap624 /dev/nvidia-caps/nvidia-cap625"
	for name, nodes := range map[string]string{
		"10": gpu10, scenario.NVIDIA.UUID(10): gpu10, "0000:2e:00.0": gpu10,
		"1:2": mig, "MIG-00010009-77aa-5b3e-9c11-0f1e2d3c4b5a": mig,
		"nvswitch": "/dev/nvidia-nvswitch0 /dev/nvidia-nvswitch1 /dev/nvidia-nvswitchctl",
		"imex-7":   "/dev/nvidia-caps-imex-channels/channel7",
	} {
		r.Expect(root, rig.Answers{"nodes /dev": nodes + " " + nvidiaControl}, "--device=nvidia.com/gpu="+name)
	}
	r.Refused(root, []string{"nvidia.com/gpu=4 is lost"}, "--device=nvidia.com/gpu=4")
	r.Davit("cordon", "nvidia.com/gpu=4").Want(t, 0)
	// GPU 1 is in `all` through its instances only, and the lost GPU 4 not at all.
	r.Expect(root, rig.Answers{"stat /dev/nvidia-caps/nvidia-cap625": "ok", "stat /dev/dri/renderD129": "missing", "stat /dev/nvidia7": "missing",
		"stat /dev/nvidia8": "ok", "stat /dev/nvidia-nvswitch0": "missing"}, "--device=nvidia.com/gpu=all")
}
