package vendors

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

// The bindings' own tests call the simulated libraries in one process, so they need no binfmt_misc.
func TestBindingsOnARM64(t *testing.T) {
	t.Parallel()
	need.Root(t)
	cmd := exec.Command("go", "test", "-count=1", "-v", "../../devices/internal/...")
	if runtime.GOARCH != "arm64" {
		cmd.Args = append(cmd.Args, "-exec", need.Program(t, "qemu-aarch64")+" -L /usr/aarch64-linux-gnu")
		cmd.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0", "CC="+need.Program(t, "aarch64-linux-gnu-gcc"), "DAVIT_HEADERS=")
	}
	rig.Run(t, cmd).Want(t, 0, "--- PASS: TestBindings")
}
