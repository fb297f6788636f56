package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestNoContainerStartsWithHalfADriver(t *testing.T) {
	const next = "560.35.03"
	upgrade := func(stem string) func(*testing.T, *sim.Host) {
		return func(_ *testing.T, host *sim.Host) {
			host.Remove(usualDir + "/" + stem + ".so." + nvidiaVersion)
			host.Stub(usualDir+"/"+stem+".so."+next, stem+".so.1")
		}
	}
	cut := func(size int64) func(*testing.T, *sim.Host) {
		return func(t *testing.T, host *sim.Host) { rig.Check(t, os.Truncate(host.Path(usualDir+"/"+hostCUDA), size)) }
	}
	for title, c := range map[string]struct {
		damage func(*testing.T, *sim.Host)
		words  []string
	}{
		"libcuda is upgraded":      {upgrade("libcuda"), []string{nvidiaVersion, "libcuda.so." + next}},
		"its compiler is upgraded": {upgrade("libnvidia-ptxjitcompiler"), []string{nvidiaVersion, next}},
		"libcuda is empty":         {cut(0), []string{hostCUDA, "reinstall"}},
		"libcuda is cut short":     {cut(5000), []string{hostCUDA, "reinstall"}},
		"libcuda is gone":          {func(_ *testing.T, host *sim.Host) { host.Remove(usualDir + "/" + hostCUDA) }, []string{hostCUDA}},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, twoKinds())
			r.Host.KeepNoDriver()
			c.damage(t, r.Generate().Host)
			r.Refused(rig.Image(t, sim.Glibc), c.words, gpu0)
			r.Davit("doctor").Want(t, 1, c.words...)
		})
	}
}

func TestAnOptionalFileStopsNoStart(t *testing.T) {
	t.Parallel()
	r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
	for _, name := range []string{"/etc/OpenCL", "/usr/share/glvnd", "/usr/lib/firmware", usualDir + "/vdpau", "/etc/nvidia"} {
		root.Symlink("/nowhere", name)
	}
	root.Write("/usr/share/nvidia/nvoptix.bin/file", "")
	// Docker makes a directory where a user's -v names a missing file.
	r.Host.Mkdir("/etc/vulkan/icd.d/nvidia_icd.json")
	r.Host.Remove("/run/nvidia-persistenced/socket")
	r.Host.Mkdir("/run/nvidia-persistenced/socket")
	r.Host.Mkdir(usualDir + "/libnvidia-egl-xcb.so.1")
	r.Host.Write("/tmp/nvidia-mps", "")
	r.Expect(root, rig.Answers{
		"load libcuda.so.1": hostCUDA, "read /etc/vulkan/icd.d/nvidia_icd.json": "nvidia_icd.json of " + nvidiaVersion,
		"stat /run/nvidia-persistenced/socket": "missing", "stat /tmp/nvidia-mps": "missing",
	}, gpu0)
}

func TestADeclaredFileIsNeverSilentlyMissing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, twoKinds())
	r.Host.Write("/opt/more/libempty.so.1", "")
	r.Host.Stub("/opt/more/libfine.so.1", "libfine.so.1")
	r.Host.Write("/opt/more/libtext.so", "INPUT(libfine.so.1)")
	r.Host.Mkdir("/opt/more/directory")
	for setting, words := range map[string][]string{
		`libraries = ["/opt/more/lib*.so.1"]`:  {"libempty.so.1", "reinstall"},
		`libraries = ["/opt/more/libtext.so"]`: {"libtext.so", "not a shared library"},
		`programs = ["/opt/more/directory"]`:   {"/opt/more/directory", "not a file"},
		`files = ["/dev/vendorctl"]`:           {"/dev/vendorctl", "shared_nodes"},
	} {
		r.Host.Configure("more", "[kind.\"vendor.com/gpu\"]\n"+setting+"\n")
		r.Generate().Refused(rig.Image(t, sim.Glibc), words, vendor0)
	}
	r.Host.Configure("more", "")
	volume := &sim.Host{Root: rig.Dir(t)}
	r.Generate().Refused(rig.Image(t, sim.Glibc), []string{"/opt/vendor/share", "mount that volume elsewhere"}, vendor0, "--volume="+volume.Root+":/opt")
	volume.Write("/vendor/share/table.txt", "the user's")
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"read /opt/vendor/share/table.txt": "the user's"}, vendor0, "--volume="+volume.Root+":/opt")
}

func TestAFullDiskIsNotBlamedOnTheImage(t *testing.T) {
	t.Parallel()
	r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
	r.Expect(root, nil) // lets the runtime make its own mount points
	root.Mkdir("/.davit/nvidia.com-gpu")
	r.Must("sh", "-c", `mkdir /run/full && mount -t tmpfs -o nr_inodes=200,mode=755 full /run/full && cp -a "$0/." /run/full &&
		for i in $(seq 200); do touch /run/full/tmp/$i 2>/dev/null || break; done`, root.Root)
	_, err := r.Run(gpu0, "--rootfs", "/run/full", "/probe")
	rig.WantError(t, err, "davit-hook", "no space left", "free some space")
	if strings.Contains(err.Error(), "fix") {
		t.Error(err)
	}
}

func TestAReadOnlyDirectoryPastItsLimitNamesIt(t *testing.T) {
	t.Parallel()
	r, volume := rig.New(t, twoKinds()).Generate(), &sim.Host{Root: rig.Dir(t)}
	for i := range 4097 {
		volume.Write(fmt.Sprint(i), "")
	}
	r.Refused(rig.Image(t, sim.Glibc), []string{"/opt is read-only", "over the limit of 4096"}, vendor0, "--volume="+volume.Root+":/opt:ro")
}
