package safety

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestDriverFilesAreReadOnly(t *testing.T) {
	inEveryMode(t, func(s scene) {
		root := bothLoaders(s.t)
		root.Program("/usr/bin/vendor-smi", "the image's own") // is covered, not linked
		root.Stub(usualDir+"/libcuda.so.1", "libcuda.so.1")
		want := rig.Answers{"write /tmp/nvidia-mps/pipe": "ok"}
		for _, file := range []string{
			"/.davit/nvidia.com-gpu/lib/libcuda.so.1", "/.davit/nvidia.com-gpu/lib/new", home + "/new", home + "/live/new",
			"/usr/bin/nvidia-smi", "/usr/bin/vendor-smi",
			usualDir + "/libcuda.so.1", usualDir + "/libnvidia-ml.so.1",
			"/etc/OpenCL/vendors/nvidia.icd", "/opt/vendor/share/table.txt", "/opt/vendor/share/new",
		} {
			want["write "+file] = "read-only"
		}
		s.expect(root, want)
	})
}

// Every mount of the container is Davit's, except its root, /proc and /dev.
func TestDriverMountsAreNosuidAndNodev(t *testing.T) {
	inEveryMode(t, func(s scene) {
		table, err := s.start(s.config(bothLoaders(s.t), "cat", "/proc/self/mounts"))
		rig.Check(s.t, err)
		checked := map[string]bool{}
		for line := range strings.Lines(table) {
			fields := strings.Fields(line)
			at, options := fields[1], strings.Split(fields[3], ",")
			if at == "/" || at == "/proc" || at == "/dev" || strings.HasPrefix(at, "/dev/") {
				continue
			}
			checked[at] = true
			if !slices.Contains(options, "nosuid") || !slices.Contains(options, "nodev") {
				s.t.Errorf("%s is mounted %s", at, fields[3])
			}
		}
		// The tmpfs, the home, the kept libraries, a single library, a read-only directory and a writable one.
		for _, at := range []string{
			"/.davit/nvidia.com-gpu", home, home + "/lib", "/usr/lib/.davit/vendor.com-gpu/lib/libvendor.so.1.2.3",
			"/opt/vendor/share", "/tmp/nvidia-mps",
		} {
			if !checked[at] {
				s.t.Errorf("nothing is mounted at %s:\n%s", at, table)
			}
		}
	})
}

// On a file system that takes no writes, the hook covers a directory with a copy of its mounts. A copy of the tmpfs
// would not become read-only with the tmpfs itself.
func TestAReadOnlyRootThatLeadsTheHookToItsTmpfs(t *testing.T) {
	inEveryMode(t, func(s scene) {
		for _, steered := range []string{"/usr/share/nvidia", usualDir + "/gbm"} {
			root, frozen := bothLoaders(s.t), &sim.Host{Root: rig.Dir(s.t)}
			s.expect(root, nil) // makes the mount points
			rig.Check(s.t, os.RemoveAll(root.Path(steered)))
			root.Symlink("/.davit", steered)
			s.Must("sh", "-ec", `mount -t tmpfs -o mode=755 frozen "$1"; cp -a "$0/." "$1"; mount -o remount,ro "$1"`, root.Root, frozen.Root)
			want := rig.Answers{"write /.davit/nvidia.com-gpu/lib/libcuda.so.1": "read-only", "write /usr/bin/nvidia-smi": "read-only",
				"write /etc/OpenCL/vendors/nvidia.icd": "read-only", loadCUDA: hostCUDA}
			s.expect(frozen, want)
		}
	})
}

func volume(source, destination, propagation string) func(*oci.Spec) {
	return func(config *oci.Spec) {
		config.Mounts = append(config.Mounts, oci.Mount{Source: source, Destination: destination, Type: "bind", Options: []string{"rbind", propagation}})
	}
}

func TestNoMountReachesTheHost(t *testing.T) {
	inEveryMode(t, func(s scene) {
		// The volume is a mount of its own, as engines require for shared propagation.
		s.Must("sh", "-ec", `mount --bind "$0" "$0"; mount --make-shared "$0"; mount --bind "$1" "$1"; mount --make-shared "$1"`, s.canary.Root, s.Host.Root)
		shared := func(config *oci.Spec) { config.Linux.RootfsPropagation = "rshared" }
		mounts, before := s.mounts(), rig.Snapshot(s.t, s.canary.Root)
		s.expect(bothLoaders(s.t), rig.Answers{loadCUDA: hostCUDA}, shared)

		// The image steers the hook at the volume, which has files of the names that it covers.
		for _, steered := range []string{"/usr/bin", "/opt/vendor/share", "/etc", "/opt/vendor/lib", usualDir + "/nvidia/current", "/run"} {
			root := bothLoaders(s.t)
			root.Symlink("/volume", steered)
			config := s.config(root, "/probe")
			shared(config)
			volume(s.canary.Root, "/volume", "rshared")(config)
			if _, err := s.start(config); steered == "/etc" {
				rig.WantError(s.t, err, "without shared propagation")
			} else {
				rig.Check(s.t, err)
			}
		}
		s.wantNoNewMounts(mounts)
		rig.CompareTrees(s.t, before, rig.Snapshot(s.t, s.canary.Root))
	})
}

func TestVolumesAreNotWrittenThroughLinks(t *testing.T) {
	inEveryMode(t, func(s scene) {
		// A tmpfs of the host is a volume too, unlike one that is the container's own.
		s.Must("sh", "-ec", "mkdir /run/volume; mount -t tmpfs volume /run/volume")
		for source, seenAt := range map[string]string{s.canary.Root: s.canary.Root, "/run/volume": s.Path("/run/volume") + "/"} {
			before := rig.Snapshot(s.t, seenAt)
			for _, steered := range []string{"/etc", "/usr/bin", "/opt/vendor/lib", usualDir + "/vdpau", "/usr/local/cuda/compat", "/run"} {
				root := bothLoaders(s.t)
				root.Symlink("/volume", steered)
				// The volume's own libcuda.so.1 is no library, and the user's to put on that path.
				want := rig.Answers{"load " + usualDir + "/libcuda.so.1": hostCUDA}
				s.expect(root, want, volume(source, "/volume", "rprivate"), func(config *oci.Spec) {
					config.Process.Env = append(config.Process.Env, "LD_LIBRARY_PATH=/run/davit/nvidia.com-gpu/lib:/volume")
				})
			}
			rig.CompareTrees(s.t, before, rig.Snapshot(s.t, seenAt))
		}
	})
}

func TestAVolumeIsNotTakenForTheHooksTmpfs(t *testing.T) {
	t.Parallel()
	s := newScene(t, modes[0])
	s.Must("sh", "-ec", "mkdir /run/volume; mount -t tmpfs volume /run/volume")
	config := s.config(bothLoaders(t), "/probe")
	volume("/run/volume", "/.davit/nvidia.com-gpu", "rprivate")(config)
	_, err := s.start(config)
	rig.WantError(t, err, "lacks the spec's tmpfs")
	if left := s.Must("ls", "-A", "/run/volume"); left != "" {
		t.Errorf("the hook wrote %q into the volume", left)
	}
}

func TestAThousandStartsAcrossDriverUpgrades(t *testing.T) {
	t.Parallel()
	s, nvidia := newScene(t, modes[0]), sim.NVIDIA{GPUs: 2}
	root, running := rig.Image(t, sim.Glibc), version
	leftovers := func() string {
		// Firmware and the X module are found by a path with the driver's version, and those links stay.
		return s.mounts() + s.Must("sh", "-c", `find /run /dev "$0" | grep -v -e /firmware/nvidia/ -e /xorg/ | sort`, root.Root)
	}
	s.expect(root, nil)
	before := leftovers()
	for start := 1; start <= 1000 && !t.Failed(); start++ {
		if start%100 == 50 {
			next := []string{"560.35.03", version}[start/100%2]
			nvidia.InstallDriver(s.Host, next)
			nvidia.LoadModule(s.Host, next)
			nvidia.RemoveDriver(s.Host, running)
			running = next
		}
		if start%25 == 0 {
			s.Generate(fmt.Sprint("--cdi-version=0.", 6-(start/25+1)%2, ".0"))
		}
		s.expect(root, rig.Answers{loadCUDA: "libcuda.so." + running})
	}
	if after := leftovers(); after != before {
		t.Errorf("mounts and files before:\n%s\nand after:\n%s", before, after)
	}
}
