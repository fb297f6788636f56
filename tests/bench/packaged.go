package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

// packaged starts a real Debian root with the files of NVIDIA's real packages. Only the hardware is simulated.
func (b bench) packaged() {
	const nvml = "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"
	host := &sim.Host{Root: b.overlay(filepath.Join(need.ToolsDir(), "drivers/hosts/nvidia-550-ubuntu")) + "/rootfs"}
	defer unmount(host.Root)
	nvidia := sim.NVIDIA{GPUs: 8, Version: must(os.ReadDir(host.Path("/usr/lib/firmware/nvidia")))[0].Name()}
	hardware := must(sim.Build(b.dir(), sim.Scenario{NVIDIA: &nvidia}))
	hardware.Remove("/dev/dri")
	for _, dir := range []string{"/dev", "/sys", "/proc", "/sim", "/etc/davit"} {
		timed(exec.Command("cp", "--archive", "--no-target-directory", hardware.Path(dir), host.Path(dir)))
	}
	// The real NVML finds no GPU, so the simulated one covers it while the specs are written.
	covered := hostfs.FS(host.Root).Path(nvml)
	check(unix.Mount(hardware.Path(nvidia.LibraryDir()+"/libnvidia-ml.so.1"), covered, "", unix.MS_BIND, ""))
	byCDI, _ := b.setups(host)
	unmount(covered)
	// The service would see that NVML has changed, and keep the driver again.
	call := must(hookcall.Decode(byCDI[len(byCDI)-1].config().Hooks.CreateRuntime[0].Args))
	check(kept.Keep(call.Apply.Rules))

	image := &sim.Host{Root: b.dir()}
	timed(exec.Command("cp", "--archive", "--no-target-directory", filepath.Join(need.ToolsDir(), "drivers/images/debian12"), image.Root))
	image.Copy(must(sim.CompileWith("gcc", "probe.c")), "/probe")
	check(image.Err())
	b.compare("One start, NVIDIA's 550 packages and a Debian 12 root", image, byCDI, *rounds, 1)
}

func unmount(path string) { check(unix.Unmount(path, unix.MNT_DETACH)) }
