package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// This shows that the check is ready to run, not that a real GPU passes it.
func TestHardwareCheckRehearsal(t *testing.T) {
	t.Parallel()
	nvidia := sim.NVIDIA{GPUs: 1}
	host, kit := rig.Host(t, sim.Scenario{NVIDIA: &nvidia}), &sim.Host{Root: rig.Dir(t)}
	host.Library(nvidia.LibraryDir()+"/libcuda.so."+nvidiaVersion, "libcuda.so.1", "cuda.c")
	kit.Copy(rig.Bin(t, "davit"), "davit")
	kit.Copy(rig.Bin(t, "davit-hook"), "davit-hook")
	build := exec.Command("go", "build", "-trimpath", "-o", kit.Path("hardware"), "../hardware")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	rig.Run(t, build).Want(t, 0)
	check := func(mebibytes int, user ...string) rig.Result {
		host.Program("/usr/bin/nvidia-smi", fmt.Sprintf("0, %s, NVIDIA H100 80GB HBM3, %d, 00000000:1A:00.0, %s, 96.00.74.00.01", nvidia.UUID(0), mebibytes, nvidiaVersion))
		user = append(user, kit.Path("hardware"), "-root", host.Root)
		return rig.Run(t, exec.Command(user[0], user[1:]...))
	}
	all := []string{"agrees with nvidia-smi", "right with the host's driver", "right with the kept driver", "ps has the container", "cli info names"}
	check(81559).Want(t, 0, all...)
	check(81559, "setpriv", "--reuid=4242", "--regid=4242", "--clear-groups").Want(t, 0, all...)
	if got := rig.Run(t, exec.Command("find", host.Root, "-path", "*/run/davit*", "-o", "-path", "*/lib/davit/*", "-o", "-type", "f", "-links", "+1")).Stdout; got != "" {
		t.Errorf("the check changed the host:\n%s", got)
	}
	check(40000).Want(t, 1, "nvidia-smi says")
}
