package vm

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// The commits that upgrades start from.
const (
	firstRelease = "3ce1e97"
	lastRelease  = "73276d2"
)

var revision = flag.String("revision", "", "test the packages of this commit, not those of the working tree")

// shareDir is what guests see as /share.
var shareDir string

func TestMain(m *testing.M) {
	var err error
	if shareDir, err = os.MkdirTemp("", "davit-vm"); err != nil {
		panic(err)
	}
	status := m.Run()
	_ = os.RemoveAll(shareDir)
	os.Exit(status)
}

// shell runs a script in the checkout, with shareDir as $0.
func shell(script string, args ...string) error {
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, shareDir}, args...)...)
	cmd.Dir = "../.."
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// buildPackages puts the packages of a commit, or else of the working tree, into a folder of the share.
func buildPackages(folder, version, commit string) error {
	return shell(`unset MAKEFLAGS MAKELEVEL
		if [ -n "$3" ]; then
			if ! git cat-file -e "$3^{commit}"; then
				echo "this clone lacks commit $3; if it is shallow, run: git fetch --unshallow"
				exit 1
			fi
			mkdir "$0/$1.source"
			git archive "$3" | tar -x -C "$0/$1.source"
			cd "$0/$1.source"
		fi
		make packages ARCHES=amd64 VERSION="$2" DIST="$0/$1" PACKAGE_WORK="$0/$1.work"`, folder, version, commit)
}

// packDriver puts a simulated vendor's user space into an archive. Nodes, /sys and /proc are the guest's own.
func packDriver(name string, scenario sim.Scenario) error {
	host, err := sim.Build(filepath.Join(shareDir, name), scenario)
	if err != nil {
		return err
	}
	if scenario.NVIDIA != nil {
		host.Set("nvidia", "gpu0.bus_id", "00000000:00:10.0")
		host.Set("nvidia", "modprobe", "modprobe nvidia")
	}
	if err := host.Err(); err != nil {
		return err
	}
	return shell(`tar -cf "$0/$1.tar" -C "$0/$1" --anchored --exclude=./{dev,sys,proc,run,etc/davit} .`, name)
}

var fillShare = sync.OnceValue(func() error {
	if err := packDriver("nvidia", sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}}); err != nil {
		return err
	}
	if err := packDriver("nvidia-limits", sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Limits: true}}); err != nil {
		return err
	}
	if err := packDriver("nvidia-four", sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 4}}); err != nil {
		return err
	}
	if err := packDriver("nvidia-next", sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Version: nextVersion}}); err != nil {
		return err
	}
	if err := packDriver("xpu", sim.Scenario{Provider: &sim.Provider{Indexes: []int{0}}}); err != nil {
		return err
	}
	ascend := sim.Ascend{Physical: []int{0}, Libraries: []string{"dcmi"}}
	if err := packDriver("ascend", sim.Scenario{Ascend: &ascend}); err != nil {
		return err
	}
	return buildPackages("new", "1.0.0", *revision)
})

func share(t *testing.T) string {
	need.Program(t, "gcc")
	rig.Check(t, fillShare())
	return shareDir
}
