package e2e

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	oldCUDA   = "libcuda.so.535.54.03"
	compatDir = "/usr/local/cuda/compat"
)

// loadsFrom asks for a library by each name in each directory. The directory "" asks the loader.
func loadsFrom(want string, dirs []string, names ...string) rig.Answers {
	answers := rig.Answers{}
	for _, dir := range dirs {
		for _, name := range names {
			answers["load "+path.Join(dir, name)] = want
		}
	}
	return answers
}

// afterLdconfig asks the same questions once more, after an ldconfig in the container.
func afterLdconfig(want rig.Answers) rig.Answers {
	both := rig.Answers{}
	for question, answer := range want {
		both[question] = answer
		// Questions are asked in the order of their text, so these come after every load.
		both["run /sbin/ldconfig 2>/dev/null; /probe "+question] = question + ": " + answer
	}
	return both
}

func TestLibrariesAreInTheImagesLibraryDirectory(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime string) {
		r := rig.New(t, twoKinds())
		r.Host.Symlink("libvendor.so.1", "/opt/vendor/lib/libvendor.so")
		r.Host.Symlink("libnvcuvid.so.1", usualDir+"/libnvcuvid.so")
		r.Generate()
		redHat := func() *sim.Host {
			root := rig.Image(t, sim.Glibc)
			root.Copy(root.Path(usualDir+"/libc.so.6"), "/usr/lib64/libc.so.6")
			root.Remove(usualDir + "/libc.so.6")
			root.Write("/etc/ld.so.conf.d/lib64.conf", "/usr/lib64\n")
			root.Ldconfig()
			return root
		}
		for _, readOnly := range []string{"--read-only=false", "--read-only"} {
			for dir, root := range map[string]*sim.Host{usualDir: rig.Image(t, sim.Glibc), "/usr/lib": rig.Image(t, sim.Musl), "/usr/lib64": redHat()} {
				t.Log(dir, readOnly)
				root.Symlink("libnvidia-encode.so.1", dir+"/libnvidia-encode.so")
				want := rig.Answers{"stat " + dir + "/libnvidia-cfg.so": "missing", "load /opt/vendor/lib/libvendor.so.1": "libvendor.so.1.2.3"}
				for name, stem := range map[string]string{
					"libcuda.so.1": "libcuda", "libcuda.so": "libcuda", hostCUDA: "libcuda", "libnvidia-ml.so": "libnvidia-ml",
					"libnvcuvid.so": "libnvcuvid", "libnvidia-encode.so": "libnvidia-encode", "libnvidia-glcore.so." + nvidiaVersion: "libnvidia-glcore",
					"vdpau/libvdpau_nvidia.so.1": "libvdpau_nvidia", "gbm/nvidia-drm_gbm.so": "libnvidia-allocator",
				} {
					want["load "+dir+"/"+name] = stem + ".so." + nvidiaVersion
				}
				want["load "+dir+"/libvendor.so"] = "libvendor.so.1.2.3"
				// The second start finds the first one's links.
				r.Expect(root, want, runtime, readOnly, gpu0, vendor0)
				r.Expect(root, want, runtime, readOnly, gpu0, vendor0)
			}
		}
	})
}

// staleImage has a libcuda of its own. It returns the directory, and the file's name.
type staleImage func(root *sim.Host) (dir, name string)

func packagedIn(dir, name string) staleImage {
	return func(root *sim.Host) (string, string) {
		root.Stub(dir+"/"+name, "libcuda.so.1")
		root.Symlink("libcuda.so.1", dir+"/libcuda.so")
		return dir, name
	}
}

func listedFirst(image staleImage) staleImage {
	return func(root *sim.Host) (string, string) {
		dir, name := image(root)
		root.Write("/etc/ld.so.conf", dir+"\ninclude /etc/ld.so.conf.d/*.conf\n")
		return dir, name
	}
}

var staleImages = map[string]staleImage{
	"an older package":               packagedIn(usualDir, oldCUDA),
	"a newer package":                packagedIn(usualDir, "libcuda.so.570.86.10"),
	"a file under the SONAME":        packagedIn(usualDir, "libcuda.so.1"),
	"an older compat directory":      listedFirst(packagedIn(compatDir, oldCUDA)),
	"a directory of the image's own": listedFirst(packagedIn("/opt/driver", oldCUDA)),
	"Debian's alternatives": func(root *sim.Host) (string, string) {
		dir, name := packagedIn(usualDir+"/nvidia/current", oldCUDA)(root)
		root.Symlink(dir+"/libcuda.so.1", "/etc/alternatives/libcuda")
		root.Symlink("/etc/alternatives/libcuda", usualDir+"/libcuda.so.1")
		return dir, name
	},
}

func TestTheHostsDriverWinsAndTheImageKeepsItsOwn(t *testing.T) {
	for title, image := range staleImages {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, twoKinds()).Generate()
			for _, flag := range []string{"--read-only", "--runtime=runc", "--runtime=crun"} {
				root := rig.Image(t, sim.Glibc)
				dir, name := image(root)
				root.Ldconfig()
				own := loadsFrom(name, []string{"", dir}, "libcuda.so.1")
				r.Expect(root, own)
				hosts := loadsFrom(hostCUDA, []string{"", usualDir, dir}, "libcuda.so.1", "libcuda.so")
				hosts["load "+dir+"/"+name] = hostCUDA
				r.Expect(root, hosts, flag, gpu0, "--env=LD_LIBRARY_PATH="+dir)
				r.Expect(root, own)
				if flag != "--read-only" {
					r.Expect(root, afterLdconfig(hosts), flag, gpu0)
					r.Expect(root, own)
					r.Expect(root, afterLdconfig(own))
				}
			}
		})
	}
}

func TestLeftoversOfOtherToolsAreNoObstacle(t *testing.T) {
	t.Parallel()
	r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
	root.Write(usualDir+"/libcuda.so.570.86.10", "")
	root.Symlink("libcuda.so.570.86.10", usualDir+"/libcuda.so.1")
	root.Mkdir(usualDir + "/libcuda.so")
	root.Symlink("/nowhere", usualDir+"/libnvidia-ml.so")
	root.Symlink("/run/davit/nvidia.com-gpu/bin/nvidia-smi", "/usr/bin/nvidia-smi")
	root.Mkdir("/run/davit/nvidia.com-gpu")
	want := loadsFrom(hostCUDA, []string{usualDir, "/.davit/nvidia.com-gpu/lib"}, "libcuda.so.1", "libcuda.so")
	want["load "+usualDir+"/libcuda.so.570.86.10"] = hostCUDA
	want["load libnvidia-ml.so"] = "libnvidia-ml.so." + nvidiaVersion
	want = afterLdconfig(want)
	want["run nvidia-smi"] = "nvidia-smi " + nvidiaVersion
	r.Expect(root, want, gpu0)
}

func TestWhatStandsInFrontOfTheDriverOnPurposeStays(t *testing.T) {
	t.Parallel()
	r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
	root.Stub("/opt/shim/libshim.so", "libcuda.so.1")
	root.Stub(usualDir+"/libcuda.so.2.0.1", "libcuda.so.2")
	r.Expect(root, rig.Answers{"load libcuda.so.1": "libshim.so", "load libcuda.so.2": "libcuda.so.2.0.1"}, gpu0, "--env=LD_LIBRARY_PATH=/opt/shim")
	// The runtime follows the symlink that the start before has left.
	r.Expect(root, rig.Answers{"load " + usualDir + "/libcuda.so.1": "libshim.so", "load libcuda.so.1": "libshim.so"},
		gpu0, "--volume="+root.Path("/opt/shim/libshim.so")+":"+usualDir+"/libcuda.so.1")
}

func TestALargeOlderFileIsNotCopiedOutOfAnOverlay(t *testing.T) {
	t.Parallel()
	r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
	for _, name := range []string{oldCUDA, "libnvidia-ml.so." + nvidiaVersion} {
		stem, _, _ := strings.Cut(name, ".")
		root.Stub(usualDir+"/"+name, stem+".so.1")
		r.Must("truncate", "--size=+8M", root.Path(usualDir+"/"+name))
	}
	r.Must("sh", "-ec", `mkdir /run/upper /run/work /run/root
		mount -t overlay overlay -o lowerdir=$0,upperdir=/run/upper,workdir=/run/work /run/root`, root.Root)
	want := loadsFrom(hostCUDA, []string{"", usualDir}, "libcuda.so.1")
	want = afterLdconfig(want)
	want["run /bin/busybox wc -c <"+usualDir+"/libnvidia-ml.so."+nvidiaVersion] = strings.Fields(
		r.Must("wc", "-c", r.Host.Path(usualDir+"/libnvidia-ml.so."+nvidiaVersion)))[0]
	r.Expect(&sim.Host{Root: "/run/root"}, want, gpu0)
	if copied := r.Must("find", "/run/upper", "-size", "+1M"); copied != "" {
		t.Errorf("the start copied %s", copied)
	}
}

func compatLibrary(root *sim.Host, stem, version string) {
	name := stem + ".so." + version
	root.Library(compatDir+"/"+name, stem+".so.1", "compat.c", fmt.Sprintf("-DSIM_IDENTITY=%q", name))
}

func TestANewerCompatDriverWinsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	const newer, compiler = "570.86.10", "libnvidia-ptxjitcompiler"
	r := rig.New(t, twoKinds()).Generate()
	for title, c := range map[string]struct {
		damage func(root *sim.Host)
		wins   string
	}{
		"whole":              {func(*sim.Host) {}, newer},
		"an empty library":   {func(root *sim.Host) { root.Write(compatDir+"/"+compiler+".so."+newer, "") }, nvidiaVersion},
		"a missing library":  {func(root *sim.Host) { root.Remove(compatDir + "/" + compiler + ".so." + newer) }, nvidiaVersion},
		"a mix of versions":  {func(root *sim.Host) { compatLibrary(root, compiler, "575.51.03") }, nvidiaVersion},
		"with an older copy": {func(root *sim.Host) { packagedIn(usualDir, oldCUDA)(root) }, newer},
	} {
		t.Log(title)
		root := rig.Image(t, sim.Glibc)
		compatLibrary(root, "libcuda", newer)
		compatLibrary(root, compiler, newer)
		c.damage(root)
		want := loadsFrom("libcuda.so."+c.wins, []string{"", usualDir, "/.davit/nvidia.com-gpu/lib"}, "libcuda.so.1", "libcuda.so", hostCUDA)
		maps.Copy(want, loadsFrom(compiler+".so."+c.wins, []string{"", usualDir}, compiler+".so.1"))
		want["load libnvidia-ml.so.1"] = "libnvidia-ml.so." + nvidiaVersion
		r.Expect(root, want, gpu0, "--read-only", "--env=LD_LIBRARY_PATH="+usualDir)
		r.Expect(root, afterLdconfig(want), gpu0)
	}
}

func TestACompatDirectoryThatWasStaleWinsOnAnOlderHost(t *testing.T) {
	t.Parallel()
	root := rig.Image(t, sim.Glibc)
	compatLibrary(root, "libcuda", "535.54.03")
	for _, c := range [][2]string{{nvidiaVersion, hostCUDA}, {"470.57.02", oldCUDA}, {nvidiaVersion, hostCUDA}} {
		r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Version: c[0]}}).Generate()
		r.Expect(root, loadsFrom(c[1], []string{"", usualDir, compatDir}, "libcuda.so.1"), gpu0)
	}
}

func TestAPackageManagerCanReplaceWhatTheHookPlaced(t *testing.T) {
	t.Parallel()
	r, root := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc)
	packagedIn(usualDir, oldCUDA)(root)
	root.Program("/usr/bin/nvidia-smi", "the image's own")
	want := rig.Answers{}
	for _, file := range []string{
		usualDir + "/libcuda.so.1", usualDir + "/" + oldCUDA, usualDir + "/libnvidia-ml.so.1", "/usr/bin/nvidia-smi",
		"/lib/firmware/nvidia/" + nvidiaVersion + "/gsp_ga10x.bin", "/etc/ld.so.cache",
	} {
		want[fmt.Sprintf("run echo new >%s.new && /bin/busybox mv %[1]s.new %[1]s && echo replaced", file)] = "replaced"
	}
	r.Expect(root, want, gpu0)
}

func TestTwoContainersOnOneRootKeepTheirDrivers(t *testing.T) {
	for _, readOnly := range []string{"--read-only=false", "--read-only"} {
		t.Run(readOnly, func(t *testing.T) {
			t.Parallel()
			r, root, signals := rig.New(t, twoKinds()).Generate(), rig.Image(t, sim.Glibc), &sim.Host{Root: rig.Dir(t)}
			packagedIn(usualDir, oldCUDA)(root)
			root.Ldconfig()
			want := loadsFrom(hostCUDA, []string{"", usualDir}, "libcuda.so.1", "libcuda.so")
			want["load libvendor.so.1"] = "libvendor.so.1.2.3"
			want["load libnvcuvid.so.1"] = "libnvcuvid.so." + nvidiaVersion
			const waitThenAsk = `: >/signals/started; until test -e /signals/go; do sleep 0.05; done; exec "$@"`
			ctx, finished := context.WithCancel(context.Background())
			var output string
			var err error
			go func() {
				defer finished()
				output, err = r.Run(append([]string{readOnly, gpu0, vendor0, "--volume=" + signals.Root + ":/signals",
					"--rootfs", root.Root, "/bin/sh", "-c", waitThenAsk, "sh"}, want.Command()...)...)
			}()
			r.Eventually(func() error {
				_, err := r.Try("test", "-e", signals.Path("started"))
				return err
			})
			// The second container gets less, and the third nothing.
			r.Host.Configure("less", "[kind.\"nvidia.com/gpu\"]\nexclude_files = [\"libnvcuvid*\"]\n")
			r.Generate().Expect(root, rig.Answers{"load libcuda.so.1": hostCUDA, "load libnvcuvid.so.1": "missing"}, gpu1)
			r.Expect(root, rig.Answers{"load libcuda.so.1": oldCUDA})
			signals.Write("go", "")
			<-ctx.Done()
			rig.Check(t, err)
			want.Compare(t, output)
		})
	}
}

func TestTheDriverOutlivesAnyMountAtRun(t *testing.T) {
	t.Parallel()
	const stageDir = "/.davit/vendor.com-gpu/lib"
	r, volume := rig.New(t, twoKinds()).Generate(), &sim.Host{Root: rig.Dir(t)}
	volume.Write(".containerenv", "")
	before := rig.Snapshot(t, volume.Root)
	want := bothDrivers(rig.Answers{"run nvidia-smi": "nvidia-smi " + nvidiaVersion})
	for _, access := range []string{"ro", "rw"} {
		r.Expect(rig.Image(t, sim.Glibc), want, gpu0, vendor0, "--volume="+volume.Root+":/run:"+access)
	}
	r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"run mount -t tmpfs run /run && nvidia-smi": "nvidia-smi " + nvidiaVersion}, gpu0, "--cap-add=SYS_ADMIN")

	for _, flag := range []string{"--read-only", "--tmpfs=/run", "--volume=" + volume.Root + ":/run"} {
		r.Expect(rig.Image(t, sim.Glibc), rig.Answers{"load " + stageDir + "/libvendor.so.1": "libvendor.so.1.2.3"},
			vendor0, flag, "--env=LD_LIBRARY_PATH="+stageDir+":/run/davit/vendor.com-gpu/lib")
	}
	rig.CompareTrees(t, before, rig.Snapshot(t, volume.Root))
}

func TestGeneralLibrariesNeverShadowANewerCopy(t *testing.T) {
	t.Parallel()
	const hosts = "libdrm.so.2.4.0"
	r := rig.New(t, rig.Scenario(t, "amd"))
	r.Host.Configure("libraries", "[kind.\"amd.com/gpu\"]\nhost_libraries = true\n")
	r.Host.Stub(usualDir+"/"+hosts, "libdrm.so.2")
	r.Host.Stub(usualDir+"/libhsakmt.so.1.0", "libhsakmt.so.1", "-Wl,--no-as-needed", r.Host.Path(usualDir+"/libdrm.so.2"))
	r.Host.Stub(usualDir+"/libhsa-runtime64.so.1.5", "libhsa-runtime64.so.1", "-Wl,--no-as-needed", r.Host.Path(usualDir+"/libhsakmt.so.1"))
	r.Generate()
	for images, want := range map[string]string{"": hosts, "libdrm.so.2.3.0": hosts, "libdrm.so.2.124.0": "libdrm.so.2.124.0", "libdrm.so.2": "libdrm.so.2"} {
		root := rig.Image(t, sim.Glibc)
		if images != "" {
			root.Stub(usualDir+"/"+images, "libdrm.so.2")
			root.Ldconfig()
		}
		answers := loadsFrom(want, []string{"", usualDir}, "libdrm.so.2")
		answers["load libhsa-runtime64.so.1"] = "libhsa-runtime64.so.1.5"
		r.Expect(root, afterLdconfig(answers), "--device=amd.com/gpu=0")
		r.Expect(root, answers, "--device=amd.com/gpu=0")
	}
	// A copy that the container installs later wins too.
	root := rig.Image(t, sim.Glibc)
	root.Stub("/new/libdrm.so.2.124.0", "libdrm.so.2")
	install := "run /bin/busybox cp /new/libdrm.so.2.124.0 " + usualDir + " && /sbin/ldconfig && /probe load libdrm.so.2"
	r.Expect(root, rig.Answers{install: "load libdrm.so.2: libdrm.so.2.124.0"}, "--device=amd.com/gpu=0")
}
