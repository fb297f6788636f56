package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	nextVersion = "560.35.03"
	keptDir     = sim.StateDir + "/drivers/nvidia.com-gpu"
	firmwareIn  = "/sys/module/firmware_class/parameters/path"
)

func upgradePackages(host *sim.Host) {
	sim.NVIDIA{}.InstallDriver(host, nextVersion)
	sim.NVIDIA{}.RemoveDriver(host, nvidiaVersion)
}

// wholeDriver asks for one file of each sort.
func wholeDriver(version string) rig.Answers {
	return rig.Answers{
		"load libcuda.so.1": "libcuda.so." + version, "load libnvidia-encode.so.1": "libnvidia-encode.so." + version,
		"run nvidia-smi": "nvidia-smi " + version, "read /etc/OpenCL/vendors/nvidia.icd": "nvidia.icd of " + version,
		"read /lib/firmware/nvidia/" + version + "/gsp_ga10x.bin": "gsp_ga10x.bin of " + version,
		"stat /run/nvidia-persistenced/socket":                    "ok",
	}
}

func TestContainersStartAllThroughAnUpgrade(t *testing.T) {
	for title, change := range map[string]func(*sim.Host){
		"upgraded": upgradePackages,
		"removed":  func(h *sim.Host) { sim.NVIDIA{}.RemoveDriver(h, nvidiaVersion); h.Remove("/usr/bin/nvidia-smi") },
		"only libcuda upgraded": func(h *sim.Host) {
			h.Remove(usualDir + "/" + hostCUDA)
			h.Stub(usualDir+"/libcuda.so."+nextVersion, "libcuda.so.1")
		},
		"only nvidia-smi upgraded": func(h *sim.Host) { h.Program("/usr/bin/nvidia-smi", "nvidia-smi "+nextVersion) },
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
			r.Expect(root, wholeDriver(nvidiaVersion), gpu0)
			change(r.Host)
			r.Expect(root, wholeDriver(nvidiaVersion), gpu0)
			r.Davit("list").Want(t, 0, nvidiaVersion)
			r.Davit("top", "--json").Want(t, 0, "nvidia.com/gpu")
			r.Davit("doctor").Want(t, 0, "a reboot is due")
			r.Davit("generate").Want(t, 0, "nvidia.com/gpu: unchanged")
			r.Expect(rig.Image(t, sim.Glibc), wholeDriver(nvidiaVersion), "--runtime=crun", gpu0)

			upgradePackages(r.Host)
			sim.NVIDIA{}.LoadModule(r.Host, nextVersion)
			r.Expect(root, wholeDriver(nextVersion), gpu0)
			r.Generate()
			if old, _ := filepath.Glob(r.Host.Path(keptDir) + "/" + nvidiaVersion + "*"); len(old) > 0 {
				t.Errorf("the old version is still kept: %v", old)
			}
		})
	}
}

func TestTheHostsFilesOutrankTheKeptOnes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate()
	const countMounts = "run grep -c nvidia.com-gpu/lib /proc/self/mountinfo"
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{countMounts: "1"}, gpu0)
	r.Host.Write("/etc/OpenCL/vendors/nvidia.icd", "patched\n")
	r.Host.Stub(usualDir+"/libnvidia-added.so."+nvidiaVersion, "libnvidia-added.so.1")
	want := rig.Answers{"read /etc/OpenCL/vendors/nvidia.icd": "patched", "load libnvidia-added.so.1": "libnvidia-added.so." + nvidiaVersion}
	r.Expect(rig.Image(t, sim.Glibc), want, gpu0)
	want[countMounts] = "1"
	r.Generate().Expect(rig.Image(t, sim.Glibc), want, gpu0)
}

// An installer that writes in place changes the kept file too, since that is a hard link.
func TestAKeptFileThatHasChangedIsNotUsed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate()
	rig.Check(t, os.Truncate(r.Host.Path(usualDir+"/"+hostCUDA), 5000))
	upgradePackages(r.Host)
	r.Refused(rig.Image(t, sim.Glibc), []string{nextVersion, "reboot", "has been written to"}, gpu0)
}

func TestABadStateDirCostsOnlyTheKeptDriver(t *testing.T) {
	for options, cause := range map[string]string{
		"noexec": "noexec", "ro": "read-only", "size=64k": "too little free space", "mode=777": "unprivileged user",
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, twoKinds())
			r.Host.Mkdir(keptDir)
			r.Must("mount", "-t", "tmpfs", "-o", "mode=755,"+options, "state", r.Host.Path(keptDir))
			r.Generate().Expect(rig.Image(t, sim.Glibc), wholeDriver(nvidiaVersion), gpu0)
			r.Davit("doctor").Want(t, 0, "cannot be kept", cause)
		})
	}
}

func TestADriverIsCopiedToAnotherFileSystem(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Rootless()
	r.Host.Mkdir(keptDir)
	r.Must("mount", "-t", "tmpfs", "-o", "mode=755", "state", r.Host.Path(keptDir))
	upgradePackages(r.Generate().Host)
	r.ExpectOf(wholeDriver(nvidiaVersion), gpu0, r.Import(rig.Image(t, sim.Glibc)))
	if others := r.Must("find", r.Host.Path(keptDir), "!", "-type", "l", "(", "-perm", "/022", "-o", "!", "-user", "root", ")"); others != "" {
		t.Errorf("others than root can change %s", others)
	}
}

func TestSwitchingOffDeletesTheKeptDriver(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds()).Generate()
	r.Davit("doctor").Want(t, 0, "is kept in")
	r.Host.KeepNoDriver()
	if left := r.Generate().Must("find", r.Host.Path(keptDir), "-name", "libcuda*"); left != "" {
		t.Errorf("it has left %s", left)
	}
	r.Expect(rig.Image(t, sim.Glibc), wholeDriver(nvidiaVersion), gpu0)
}

func TestTheKernelGetsTheKeptFirmwareWhileTheHostLacksIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	r.Host.Write(firmwareIn, "\n")
	searched := func() string { return strings.Trim(contentOf(t, r.Host.Path(firmwareIn)), "\n\x00") }
	if r.Generate(); searched() != "" {
		t.Errorf("before the upgrade, the kernel searches %s", searched())
	}
	upgradePackages(r.Host)
	r.Expect(rig.Image(t, sim.Glibc), nil, gpu0)
	if got := contentOf(t, r.Host.Path(searched()+"/nvidia/"+nvidiaVersion+"/gsp_tu10x.bin")); !strings.Contains(got, nvidiaVersion) {
		t.Errorf("the kernel finds %q", got)
	}
	sim.NVIDIA{}.LoadModule(r.Host, nextVersion)
	if r.Generate(); searched() != "" {
		t.Errorf("after the reload, the kernel searches %s", searched())
	}

	// Another tool's path stays.
	r.Host.Write(firmwareIn, "/opt/firmware\n")
	sim.NVIDIA{}.RemoveDriver(r.Host, nextVersion)
	r.Davit("doctor").Want(t, 0, "no longer finds the firmware", "/opt/firmware")
}

func TestTheDriverIsWhereAnInstallationHasIt(t *testing.T) {
	t.Parallel()
	for _, keeps := range []bool{true, false} {
		r := rig.New(t, twoKinds())
		if !keeps {
			r.Host.KeepNoDriver()
		}
		r.Host.Write(usualDir+"/nvidia/wine/nvngx.dll", "DLSS\n")
		r.Host.Write("/usr/share/vulkan/icd.d/nvidia_icd.json", fmt.Sprintf("%q\n", usualDir+"/libGLX_nvidia.so.0"))
		const home = "/usr/lib/.davit/nvidia.com-gpu"
		r.Generate().Expect(rig.Image(t, sim.Glibc), rig.Answers{
			"run busybox realpath " + usualDir + "/libcuda.so.1":              home + "/lib/" + hostCUDA,
			"run busybox realpath /.davit/nvidia.com-gpu/lib/libcuda.so.1":    home + "/lib/" + hostCUDA,
			"read " + home + "/lib/nvidia/wine/nvngx.dll":                     "DLSS",
			"read /etc/vulkan/icd.d/nvidia_icd.json":                          fmt.Sprintf("%q", home+"/lib/libGLX_nvidia.so.0"),
			"run busybox realpath /etc/nvidia/*/10-container.conf | cut -c-8": "/usr/lib",
		}, gpu0)
	}
}

// The runtime follows the symlink that an earlier start has left in a committed image.
func TestAUsersMountWinsThroughAnEarlierStartsSymlink(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r, own := rig.New(t, twoKinds()).Generate(), &sim.Host{Root: rig.Dir(t)}
		own.Stub("libown.so", "libnvcuvid.so.1")
		for _, dir := range []string{"/usr/lib/.davit/nvidia.com-gpu/lib", "/.davit/nvidia.com-gpu/lib"} {
			root := rig.Image(t, sim.Glibc)
			root.Symlink(dir+"/libnvcuvid.so.1", usualDir+"/libnvcuvid.so.1")
			want := loadsFrom("libown.so", []string{"", usualDir, dir}, "libnvcuvid.so.1")
			want["load /.davit/nvidia.com-gpu/lib/libcuda.so.1"] = hostCUDA
			r.Expect(root, want, runtime, gpu0, "--volume="+own.Path("libown.so")+":"+usualDir+"/libnvcuvid.so.1:ro")
		}
	})
}

func TestAVolumeAtUsrLibLeavesTheDriverInTheStage(t *testing.T) {
	t.Parallel()
	r, root, volume := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc), &sim.Host{Root: rig.Dir(t)}
	r.Must("cp", "-a", root.Path("/usr/lib")+"/.", volume.Root)
	before := rig.Snapshot(t, volume.Root)
	r.Expect(root, rig.Answers{"load libcuda.so.1": hostCUDA, "run nvidia-smi": "nvidia-smi " + nvidiaVersion},
		gpu0, "--volume="+volume.Root+":/usr/lib")
	rig.CompareTrees(t, before, rig.Snapshot(t, volume.Root))
}
