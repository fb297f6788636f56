// Package peer runs nvidia-container-toolkit on a simulated host, to compare Davit with.
package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

// Program returns the path of one of the toolkit's programs.
func Program(name string) string { return filepath.Join(need.ToolsDir(), "peer", name) }

// Generate prepares the command that writes the toolkit's spec into dir.
func Generate(host *sim.Host, dir string) *exec.Cmd {
	// The simulated driver has libnvidia-sandboxutils only as a file.
	return exec.Command(Program("nvidia-ctk"), "--quiet", "cdi", "generate", "--feature-flag=disable-nvsandboxutils", "--driver-root", host.Root,
		"--nvidia-cdi-hook-path", Program("nvidia-cdi-hook"), "--output", filepath.Join(dir, "nvidia.yaml"))
}

// WrapperEnv writes the settings that make the toolkit's wrapper use the spec in dir,
// which is its quickest mode, and returns the variable that names them.
func WrapperEnv(dir string) (string, error) {
	file := filepath.Join(dir, "config.toml")
	settings := fmt.Sprintf("[nvidia-container-runtime]\nmode = \"cdi\"\nruntimes = [\"runc\"]\n[nvidia-container-runtime.modes.cdi]\nspec-dirs = [%q]\n", dir)
	return "NVIDIA_CTK_CONFIG_FILE_PATH=" + file, os.WriteFile(file, []byte(settings), 0o644)
}

// GenerateForThisHost returns the command that writes the spec into dir for the driver below "/".
func GenerateForThisHost(dir string) []string {
	// That hook fails unless the container's own /proc has the driver's files, which takes the real kernel module.
	return append(Generate(&sim.Host{Root: "/"}, dir).Args, "--disable-hook=disable-device-node-modification")
}
