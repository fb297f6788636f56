package safety

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	mpsFolder = "/tmp/nvidia-mps"
	stranger  = 4711
)

// The resolver's own tests have every sort of planted path. This shows what a container makes of them.
func TestWhatAUserPlantedOnTheHostStaysOut(t *testing.T) {
	inEveryMode(t, func(s scene) {
		rig.Check(s.t, os.Chmod(s.Host.Path("/tmp"), 0o777|os.ModeSticky))
		s.Host.Write(mpsFolder+"/file", "root's")
		s.expect(bothLoaders(s.t), rig.Answers{"read " + mpsFolder + "/file": "root's"})

		s.Host.Write("/private/file", secret)
		s.Host.Symlink("/private", mpsFolder)
		rig.Check(s.t, os.Lchown(s.Host.Path(mpsFolder), stranger, stranger))
		s.expect(bothLoaders(s.t), rig.Answers{loadCUDA: hostCUDA, "stat " + mpsFolder: "missing"})
	})
}

// An engine follows a plain spec's paths at each start, long after Davit has looked at them.
func TestAPlainSpecNamesNoOptionalPathThatAUserCouldReplace(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	host.Mkdir(mpsFolder)
	rig.Davit(t, host, "generate", "--plain", "--stdout").Want(t, 0, `"containerPath": "`+mpsFolder)
	rig.Check(t, os.Chmod(host.Path("/tmp"), 0o777|os.ModeSticky))
	result := rig.Davit(t, host, "generate", "--plain", "--stdout").Want(t, 0, "leaves out "+mpsFolder)
	if strings.Contains(result.Stdout, mpsFolder) {
		t.Errorf("the spec mounts %s", mpsFolder)
	}
}

func TestNoLinkPutsAHostDirectoryOverASystemDirectory(t *testing.T) {
	inEveryMode(t, func(s scene) {
		s.Host.Write(mpsFolder+"/marker", "the host's")
		s.Host.Write(mpsFolder+"/inner/marker", "the host's")
		before := rig.Snapshot(s.t, s.Host.Path(mpsFolder))
		for _, system := range []string{"/dev", "/proc", "/etc", "/run", "/usr", "/"} {
			root := bothLoaders(s.t)
			root.Symlink(system, mpsFolder)
			s.expect(root, rig.Answers{loadCUDA: hostCUDA, fmt.Sprintf("stat %s/marker", system): "missing"})

			// A declared directory may not be left out, so there the start is refused.
			root = bothLoaders(s.t)
			root.Symlink(system, "/opt/vendor/share")
			_, err := s.start(s.config(root, "/probe"))
			rig.WantError(s.t, err, "cannot provide /opt/vendor/share")
		}
		// The link may also point the other way, and lead nowhere until the directory is mounted.
		for _, target := range []string{mpsFolder, mpsFolder + "/inner"} {
			root := bothLoaders(s.t)
			root.Mkdir(mpsFolder)
			root.Symlink(target, "/var/run")
			s.expect(root, rig.Answers{loadCUDA: hostCUDA, "stat /var/run/marker": "missing"})
		}
		rig.CompareTrees(s.t, before, rig.Snapshot(s.t, s.Host.Path(mpsFolder)))
	})
}

// The persistence daemon's account owns the directory of its socket, and could put a link there.
func TestADaemonsLinkLeadsOnlyToItsOwnFiles(t *testing.T) {
	t.Parallel()
	const directory, socket = "/run/nvidia-persistenced", "/run/nvidia-persistenced/socket"
	s := newScene(t, modes[0])
	s.Must("mv", s.Host.Path(socket), s.Host.Path("/run/other.sock"))
	s.Host.Symlink("/run/other.sock", socket)
	s.Must("chown", "-h", fmt.Sprint(stranger), s.Host.Path(directory), s.Host.Path(socket))
	s.expect(bothLoaders(t), rig.Answers{loadCUDA: hostCUDA, "stat " + socket: "missing"})
	s.Must("chown", fmt.Sprint(stranger), s.Host.Path("/run/other.sock"))
	s.expect(bothLoaders(t), rig.Answers{"stat " + socket: "ok"})
}

func TestADeclaredFileThatAnyoneCouldReplaceIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, modes[0])
	rig.Check(t, os.Chmod(s.Host.Path("/opt/vendor/lib"), 0o777))
	_, err := s.start(s.config(bothLoaders(t), "/probe"))
	rig.WantError(t, err, "/opt/vendor/lib", "unprivileged user", "only root can write")
}
