package doctor

import (
	"testing"

	"github.com/davit-project/davit/tests/sim"
)

func TestConfigAndEmptyHost(t *testing.T) {
	t.Parallel()
	p := newPatient(t, sim.Scenario{})
	p.finds(levelWarning, "no-devices", "lspci")
	p.lacks("config")
	p.Host.Configure("zz", "probe_timout = 1\n")
	p.finds(levelBroken, "config", "sudoedit "+p.Host.Path("/etc/davit/config.d/zz.toml"))
}

func TestDriverUpgradeAwaitsAReboot(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 2}
	p := newPatient(t, sim.Scenario{NVIDIA: &driver})
	driver.RemoveDriver(p.Host, driver.DriverVersion())
	driver.InstallDriver(p.Host, "570.86.15")
	words := []string{driver.DriverVersion(), "570.86.15", "sudo reboot"}
	for _, word := range words {
		p.finds(levelWarning, "reboot-due", word)
	}
	p.Host.KeepNoDriver()
	for _, word := range words {
		p.finds(levelBroken, "probe-failed", word)
	}
	p.Host.Remove("/etc/davit/config.d/keep.toml")
	driver.LoadModule(p.Host, "570.86.15")
	p.lacks("reboot-due")

	p.Host.Write("/proc/sys/kernel/osrelease", "6.1.0-1\n")
	p.Host.Mkdir("/lib/modules/6.1.0-2")
	p.finds(levelWarning, "kernel-modules", "6.1.0-1")
	p.Host.Mkdir("/lib/modules/6.1.0-1")
	p.lacks("kernel-modules")
}

func TestDriverFilesThatCannotBeGiven(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.Host.Write("/opt/vendor/share/libc.so.6", "")
	p.finds(levelBroken, "driver-files", "C library")
}

func TestHealth(t *testing.T) {
	t.Parallel()
	driver := sim.NVIDIA{GPUs: 3, Lost: []int{1}}
	p := newPatient(t, sim.Scenario{NVIDIA: &driver})
	p.finds(levelBroken, "device-lost", "nvidia.com/gpu=1")
	p.Host.Set("nvidia", "gpu2.ecc", "3")
	p.finds(levelWarning, "device-unhealthy", "3 uncorrectable")
	p.finds(levelWarning, "device-unhealthy", "reset nvidia.com/gpu=2")
	p.finds(levelBroken, "device-lost", driver.Address(1))
	p.Davit("cordon", "nvidia.com/gpu=1", "--reason", "ticket 7").Want(t, 0)
	p.finds(levelWarning, "device-lost", "nvidia.com/gpu=1")
	p.Host.Remove("/sim/nvidia/gpu1.lost")
	p.cures(levelWarning, "device-cordoned", "ticket 7")
	p.Host.Configure("hide", "[kind.'nvidia.com/gpu']\nhide = ['0']")
	p.Generate()
	p.finds(levelOK, "device-hidden", "nvidia.com/gpu=0")
	p.Host.Write("/var/lib/davit/devices/nvidia.com-gpu.json", "{}")
	p.cures(levelBroken, "state-damaged", "cordon again")
}

func TestFabricManager(t *testing.T) {
	t.Parallel()
	p := newPatient(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2, Fabric: true}})
	p.Host.Write("/proc/2/comm", "kthreadd\n")
	p.Host.Write("/run/nvidia-fabricmanager/socket", "")
	p.finds(levelBroken, "fabric-manager", "systemctl start nvidia-fabricmanager")
	p.Host.Write("/proc/812/comm", "nv-fabricmanage\n")
	p.lacks("fabric-manager")
}

func TestNumberLinks(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.Host.Remove("/dev/char/240:1")
	p.cures(levelWarning, "node-links", "/dev/vendor1")
}

func TestCgroups(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.Host.Mkdir("/sys/fs/cgroup/memory")
	p.finds(levelBroken, "cgroup-devices", "mount -t cgroup")
	p.Host.Write("/sys/fs/cgroup/devices/devices.list", "a *:* rwm\n")
	p.finds(levelOK, "cgroups", "version 1")
	p.Host.Write("/sys/fs/cgroup/unified/cgroup.controllers", "")
	p.finds(levelWarning, "cgroup-hybrid", "--runtime runc")
	p.Host.Write("/sys/fs/cgroup/cgroup.controllers", "")
	p.finds(levelOK, "cgroups", "version 2")
}

func TestHookDirectories(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.WriteFile("/etc/containers/oci/hooks.d/davit.json", `{"hook": {"path": "/run/bin/davit-hook"}, "stages": ["prestart"]}`)
	p.finds(levelBroken, "hook-missing", "/run/bin/davit-hook")
	p.program("davit-hook", "")
	p.lacks("hook-missing")
}

func TestDamagedStateFiles(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	for _, name := range []string{"partitions.json", "providers/a.json"} {
		p.Host.Write("/var/lib/davit/"+name, "{")
		p.cures(levelBroken, "state-damaged", name)
	}
	p.WriteFile("/var/lib/davit/configure.json", "{}")
	p.cures(levelBroken, "state-damaged", "configure.json")
	p.WriteFile("/run/cdi/.davit-specs", "{")
	p.cures(levelWarning, "state-damaged", ".davit-specs")
}

func TestLayouts(t *testing.T) {
	t.Parallel()
	p := newPatient(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	const layout = "[[layout]]\nkind = 'nvidia.com/gpu'\npartitions = {'3g.40gb' = 1}\n"
	p.Host.Configure("layout", layout+"devices = ['7']")
	p.finds(levelBroken, "layout", "layout.toml:2")
	p.Host.Configure("layout", layout+"devices = ['0']")
	p.cures(levelWarning, "layout", "3g.40gb")
}

func TestAUserNeedsNoDisplayNode(t *testing.T) {
	t.Parallel()
	p := newPatient(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	p.Generate("--bind-nodes")
	p.Must("chmod", "600", p.Host.Path("/dev/dri/card1"), p.Host.Path("/dev/dri/renderD128"))
	p.lacks("node-permissions", "--user=nobody")
	p.Must("chmod", "600", p.Host.Path("/dev/nvidia0"))
	p.finds(levelBroken, "node-permissions", "/dev/nvidia0", "--user=nobody")
}
