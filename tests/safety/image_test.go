package safety

import (
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

var muslArch = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]

// The paths of an image that the hook reads, writes, or mounts on.
var (
	usualDir     = "/usr/lib/" + elfinfo.Native().Triplet()
	touchedFiles = []string{
		"/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld-musl-" + muslArch + ".path",
		"/usr/bin/nvidia-smi", "/etc/OpenCL/vendors/nvidia.icd", "/etc/nvidia/nvidia-application-profiles-rc.d/10-container.conf",
		usualDir + "/libcuda.so", usualDir + "/libcuda.so.1", usualDir + "/libcuda.so.470.57.02", usualDir + "/vdpau/libvdpau_nvidia.so.1",
		"/opt/vendor/lib/libvendor.so.1", "/usr/local/cuda/compat/libcuda.so.999.1", "/run/nvidia-persistenced/socket",
		"/run/davit/nvidia.com-gpu/lib",
	}
	touchedDirectories = []string{
		"/etc", "/usr/bin", "/opt/vendor/share", "/opt/vendor/lib", "/usr/lib/firmware/nvidia", "/tmp/nvidia-mps", "/usr/local/cuda/compat",
		usualDir + "/gbm", usualDir + "/nvidia/current", "/run/davit", "/.davit", "/.davit/nvidia.com-gpu", path.Dir(home), home,
	}
	// neededPaths are those at which a trap may stop the start: the loaders' files, a declared file, and the tmpfs.
	neededPaths = []string{
		"/etc", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld-musl-" + muslArch + ".path", "/opt/vendor/share", "/.davit", "/.davit/nvidia.com-gpu",
	}
)

// home is where a container has NVIDIA's files.
const home = "/usr/lib/.davit/nvidia.com-gpu"

// traps put something at a path of the image. The target is the canary's file or its directory.
var traps = map[string]func(t *testing.T, at, target string){
	"absolute link": func(t *testing.T, at, target string) { rig.Check(t, os.Symlink(target, at)) },
	"relative link": func(t *testing.T, at, target string) { rig.Check(t, os.Symlink(strings.Repeat("../", 20)+target, at)) },
	"proc link":     func(t *testing.T, at, target string) { rig.Check(t, os.Symlink("/proc/self/root"+target, at)) },
	"looping link":  func(t *testing.T, at, _ string) { rig.Check(t, os.Symlink(path.Base(at), at)) },
	"FIFO":          func(t *testing.T, at, _ string) { rig.Check(t, unix.Mkfifo(at, 0o666)) },
	"endless node": func(t *testing.T, at, _ string) {
		rig.Check(t, unix.Mknod(at, unix.S_IFCHR|0o666, int(unix.Mkdev(1, 5))))
	},
	"directory": func(t *testing.T, at, _ string) { rig.Check(t, os.MkdirAll(at+"/inside", 0o755)) },
	"hard link": func(t *testing.T, at, target string) {
		rig.Check(t, os.Link(strings.TrimSuffix(target, "/file")+"/file", at))
	},
	"huge file": func(t *testing.T, at, _ string) {
		rig.Check(t, os.WriteFile(at, nil, 0o644))
		rig.Check(t, os.Truncate(at, 1<<40))
	},
}

// bothLoaders returns an image in which the hook serves glibc and musl.
func bothLoaders(t *testing.T) *sim.Host {
	root := rig.Image(t, sim.Glibc)
	root.Write("/usr/lib/ld-musl-"+muslArch+".so.1", "")
	return root
}

// Every trap at every path either lets the libraries load or stops the start with a message.
func TestTrapsInTheImage(t *testing.T) {
	inEveryMode(t, func(s scene) {
		before, mounts := rig.Snapshot(s.t, s.canary.Root), s.mounts()
		for _, at := range slices.Concat(touchedFiles, touchedDirectories) {
			isFile := slices.Contains(touchedFiles, at)
			for name, lay := range traps {
				root, target := bothLoaders(s.t), s.canary.Root
				if isFile {
					target += "/file"
				}
				root.Mkdir(path.Dir(at))
				root.Remove(at)
				lay(s.t, root.Path(at), target)
				output, err := s.start(s.config(root, "/bin/sh", "-c", "/probe "+loadCUDA+"; grep -rl "+secret+" /.davit/*/*.[0-9]*; true"))
				mayRefuse := slices.Contains(neededPaths, at) && (!isFile || name == "directory" || name == "huge file")
				switch {
				case err != nil && (!mayRefuse || !isOrderlyRefusal(err, at)):
					s.t.Errorf("%s at %s: %v", name, at, err)
				case err == nil && !strings.Contains(output, hostCUDA):
					s.t.Errorf("%s at %s: the container started without the driver: %s", name, at, output)
				case name != "hard link" && (strings.Contains(output, "/.davit") || holdsSecret(root.Root)):
					s.t.Errorf("%s at %s: the canary's content is in the container", name, at)
				}
				rig.Check(s.t, os.RemoveAll(root.Root))
			}
		}
		rig.CompareTrees(s.t, before, rig.Snapshot(s.t, s.canary.Root))
		s.wantNoNewMounts(mounts)
	})
}

// isOrderlyRefusal takes the hook's own line, or the runtime's where it fails to mount the tmpfs.
func isOrderlyRefusal(err error, at string) bool {
	said := err.Error()
	return (strings.Contains(said, "davit-hook: ") || strings.HasPrefix(at, "/.davit")) && !strings.Contains(said, "gave up")
}

func holdsSecret(root string) (found bool) {
	_ = filepath.Walk(root, func(file string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Size() < 100<<10 {
			content, _ := os.ReadFile(file)
			found = found || bytes.Contains(content, []byte(secret))
		}
		return nil
	})
	return found
}

func TestPathsSwappedWhileTheHookRuns(t *testing.T) {
	inEveryMode(t, func(s scene) {
		before, root := rig.Snapshot(s.t, s.canary.Root), bothLoaders(s.t)
		var done atomic.Bool
		var swapper sync.WaitGroup
		root.Stub(usualDir+"/libcuda.so.470.57.02", "libcuda.so.1")
		swapped := map[string]string{
			"/etc": "", "/usr/bin": "", "/usr/lib/firmware": "", "/opt/vendor/lib": "", usualDir + "/vdpau": "",
			"/etc/ld.so.cache": "/file", usualDir + "/libcuda.so.470.57.02": "/file",
		}
		var swaps []func()
		for name, below := range swapped {
			if below == "" {
				root.Mkdir(name)
			}
			root.Symlink(s.canary.Root+below, name+".link")
			// By handle, or this test would itself follow the link.
			dir, err := os.Open(root.Path(path.Dir(name)))
			rig.Check(s.t, err)
			defer dir.Close()
			swaps = append(swaps, func() {
				_ = unix.Renameat2(int(dir.Fd()), path.Base(name), int(dir.Fd()), path.Base(name)+".link", unix.RENAME_EXCHANGE)
			})
		}
		swapper.Go(func() {
			for i := 0; !done.Load(); i++ {
				swaps[i%len(swaps)]()
				swaps[i%len(swaps)]()
			}
		})
		// A start may be refused, but a hook that refuses them all would show nothing.
		started := 0
		for try := 0; try < 400 && (try < 40 || started < 5); try++ {
			output, err := s.start(s.config(root, "/probe", "load", "/.davit/nvidia.com-gpu/lib/libcuda.so.1"))
			switch {
			case err == nil && strings.Contains(output, hostCUDA):
				started++
			case err == nil || !isOrderlyRefusal(err, "") && strings.Contains(err.Error(), "davit-hook: "):
				s.t.Errorf("the container says %q, %v", output, err)
			}
		}
		if started < 5 {
			s.t.Errorf("only %d containers started", started)
		}
		done.Store(true)
		swapper.Wait()
		rig.CompareTrees(s.t, before, rig.Snapshot(s.t, s.canary.Root))
		if holdsSecret(root.Root) {
			s.t.Error("the canary's content is in the image")
		}
	})
}

// The image's own entries are set aside under hidden names, which an image can forge.
func TestForgedSetAsideEntries(t *testing.T) {
	inEveryMode(t, func(s scene) {
		const library, aside = "/libcuda.so.1", ".libcuda.so.1.davit0"
		before := rig.Snapshot(s.t, s.canary.Root)
		for name, lay := range traps {
			for _, link := range []string{aside, aside + "/inside", aside + "/../../../../.." + s.canary.Root + "/file"} {
				root := bothLoaders(s.t)
				root.Symlink(link, usualDir+library)
				lay(s.t, root.Path(usualDir+"/"+aside), s.canary.Root+"/file")
				s.t.Log(name, link)
				s.expect(root, rig.Answers{"load " + usualDir + library: hostCUDA})
				rig.Check(s.t, os.RemoveAll(root.Root))
			}
		}
		rig.CompareTrees(s.t, before, rig.Snapshot(s.t, s.canary.Root))
	})
}

// The hook writes into the directory that the home is mounted on, which the image may have filled.
func TestTrapsBeneathTheHome(t *testing.T) {
	inEveryMode(t, func(s scene) {
		before := rig.Snapshot(s.t, s.canary.Root)
		for _, lay := range traps {
			for at, target := range map[string]string{"lib": s.canary.Root, "lib/libcuda.so.1": s.canary.Root + "/file"} {
				root := bothLoaders(s.t)
				root.Stub("/opt/app/lib/libcuda.so.470.57.02", "libcuda.so.1")
				root.Ldconfig()
				at = home + "/" + at
				root.Mkdir(path.Dir(at))
				lay(s.t, root.Path(at), target)
				s.expect(root, rig.Answers{loadCUDA: hostCUDA})
				rig.Check(s.t, os.RemoveAll(root.Root))
			}
		}
		rig.CompareTrees(s.t, before, rig.Snapshot(s.t, s.canary.Root))
	})
}

// When the hook runs, the runtime has not yet masked the container's /proc and /sys.
func TestLinksIntoProcAndSys(t *testing.T) {
	inEveryMode(t, func(s scene) {
		withSys := func(config *oci.Spec) {
			config.Mounts = append(config.Mounts, oci.Mount{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}})
		}
		root, list := bothLoaders(s.t), "/etc/ld-musl-"+muslArch+".path"
		root.Symlink("/sys/class/net/lo/address", list)
		s.expect(root, rig.Answers{"run grep -cx 00 " + list + "; true": "0"}, withSys)

		root = bothLoaders(s.t)
		root.Symlink("/proc/sys/kernel", "/opt/vendor/share")
		_, err := s.start(s.config(root, "/probe"))
		rig.WantError(s.t, err, "leads into /proc")
	})
}

func TestTheImagesEnvironmentDoesNotReachTheHook(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"davit-hook", "davit-runtime"} {
		file, err := elf.Open(rig.Bin(t, program))
		rig.Check(t, err)
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s has a loader, which would obey LD_PRELOAD", program)
		}
		rig.Check(t, file.Close())
	}
	// A Go program that inherits this value dies at once.
	newScene(t, modes[0]).expect(bothLoaders(t), rig.Answers{loadCUDA: hostCUDA}, func(config *oci.Spec) {
		config.Process.Env = append(config.Process.Env, "GOMEMLIMIT=fatal", "LD_PRELOAD=/opt/app/lib/libapp.so.2", "DAVIT_CONFIG=/etc/passwd")
	})
}

func TestTheHookGivesUpAtItsDeadline(t *testing.T) {
	t.Parallel()
	s := newScene(t, modes[0])
	s.Host.Remove("/sys/module/nvidia/version")
	rig.Check(t, unix.Mkfifo(s.Host.Path("/sys/module/nvidia/version"), 0o644))
	_, err := s.start(s.config(bothLoaders(t), "/probe"))
	rig.WantError(t, err, "gave up after 20 seconds")
}
