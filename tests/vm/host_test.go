package vm

import (
	"strings"
	"testing"
)

const (
	serviceStatus = "systemctl show --value -p StatusText davit"
	// nvmlStarts is counted by the simulated library.
	nvmlStarts = "cat /sim/nvidia/starts"
	healthy    = "broken: 0, warnings: 0"
)

// TestHost follows one host from the installation to the purge.
func TestHost(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.step("install", testInstall)
		g.step("hot-plug", testHotPlug)
		g.step("rmmod", testUnload)
		g.step("deleted specs", func(g guest) {
			g.must("rm -r /run/cdi")
			g.eventually("test -e " + nvidiaSpec)
		})
		g.step("Ascend", testAscend)
		g.step("docker --gpus", testGPUsFlag)
		g.step("render node and soft-RoCE", testWithoutConfig)
		g.step("late driver", testLateDriver)
		g.step("doctor", testDoctor)
		g.slowStep("dead service", testDeadService)
		g.slowStep("rootless", testRootless)
		g.slowStep("broken config and a card that is kept off", testBootWithoutWaiting)
		g.step("removal", testRemoval)
	})
}

func testInstall(g guest) {
	g.must(aptInstall + "/share/new/*.deb; test -e " + nvidiaSpec + "; test -c /dev/nvidia-uvm")
	g.says("systemctl show -p ActiveState,UnitFileState,StatusText davit",
		"ActiveState=active", "UnitFileState=enabled", "up to date: nvidia.com/gpu")
	// The rest of the test must not depend on how fast the emulation is.
	g.must(`mkdir -p /etc/systemd/system/davit.service.d
		printf '[Service]\nEnvironment=DAVIT_BOOT_WAIT=240s\n' >/etc/systemd/system/davit.service.d/wait.conf
		systemctl daemon-reload; systemctl start davit`)
}

// settle waits until the service has had time to act on every event so far, and has ended its runs.
func (g guest) settle() {
	g.t.Helper()
	g.must("udevadm settle")
	g.eventually(`before=$(` + nvmlStarts + `); sleep 4; [ "$before" = "$(` + nvmlStarts + `)" ] &&
		[ "$(wc -l </sys/fs/cgroup/system.slice/davit.service/cgroup.procs)" = 1 ]`)
}

func testHotPlug(g guest) {
	const spec = "/run/cdi/davit-vendor.com-gpu.json"
	g.settle()
	g.renewsNVIDIA(`printf '[[declared]]\nkind = "vendor.com/gpu"\nnodes = ["/dev/dri/card[1-9]"]\n' \
		>/etc/davit/config.d/a.toml`)
	defer g.renewsNVIDIA("rm /etc/davit/config.d/a.toml")
	before := g.must(nvmlStarts)
	g.tellQEMU("device_add virtio-mouse-pci")
	g.eventually("test -e /dev/input/by-path/pci-*-event-mouse")
	g.tellQEMU("device_add bochs-display,id=screen,romfile=")
	g.eventually("grep -qs /dev/dri/card1 " + spec)
	g.tellQEMU("device_del screen")
	g.eventually("test ! -e " + spec)
	g.must("ldconfig")
	g.settle()
	if after := g.must(nvmlStarts); after != before {
		g.t.Errorf("other devices' events started NVML: %s times before, %s after", before, after)
	}
	g.renewsNVIDIA("systemctl reload davit")
}

// renewsNVIDIA runs a command after which the service must ask NVML again, and waits for that.
// On a busy machine the service can be slow enough to look settled before it has begun.
func (g guest) renewsNVIDIA(command string) {
	g.t.Helper()
	before := g.must(nvmlStarts)
	g.must(command)
	g.eventually(`[ "$(` + nvmlStarts + `)" != ` + before + " ]")
	g.settle()
}

// The simulated NVML loads the module when it is started, as the real one does.
func testUnload(g guest) {
	const card = "/sys/bus/pci/devices/0000:00:10.0"
	defer g.must("echo >" + card + "/driver_override; modprobe nvidia")
	for _, module := range []string{"nvidia_uvm", "nvidia"} {
		g.settle()
		g.must("rmmod " + module)
		g.settle()
		g.must("test ! -e /sys/module/" + module)
	}
	g.says(serviceStatus, "nvidia.com/gpu waits for the driver of 0000:00:10.0")

	g.must("echo vfio-pci >" + card + "/driver_override; udevadm trigger " + card + "; systemctl restart davit")
	g.must("test ! -e /sys/module/nvidia; test ! -e " + nvidiaSpec)

	g.must("echo >" + card + "/driver_override; modprobe nvidia")
	g.eventually("test -e /sys/module/nvidia_uvm && test -e " + nvidiaSpec)
}

func testAscend(g guest) {
	const spec = "/run/cdi/davit-ascend.com-npu.json"
	g.must(`tar -xf /share/ascend.tar -C / --keep-directory-symlink
		printf %s "$(readlink /proc/1/ns/mnt)" >/sim/ascend/host_namespace; mknod /dev/davinci0 c 236 0`)
	defer g.must("rm /dev/davinci0")
	g.eventually("test -e " + spec)
	g.must("test ! -e /sim/ascend/holder")
	// The control: a service with a mount namespace takes the chips from the next one.
	const sandboxed = "systemd-run --quiet -p ProtectSystem=full -p CapabilityBoundingSet=~CAP_SYS_BOOT "
	g.must(sandboxed + "--unit=sandboxed davit watch --output-dir /run/sandboxed")
	defer g.must("systemctl stop sandboxed")
	g.eventually("test -e /sim/ascend/holder")
	g.says(sandboxed+"--wait --pipe davit list", "-8020")
}

func testGPUsFlag(g guest) {
	g.startDocker()
	c := g.start("docker", "gpus", "--runtime=runc", byGPUsFlag)
	g.expect(opens, c)
	g.rebuildFilters(c)
	g.must("docker update --cpu-shares=512 gpus")
	g.expect(opens, c)
	g.control(c)
	g.must("docker rm --force gpus")
}

func testLateDriver(g guest) {
	g.start("docker", "always", "--restart=always", byRequest)
	g.importImage("podman")
	hasQuadlets := g.release >= 13
	if hasQuadlets {
		g.must(`mkdir -p /etc/containers/systemd
			printf '%s\n' [Container] Image=` + image + ` Exec=/waiter Network=none \
			ContainerName=quadlet AddDevice=nvidia.com/gpu=0 [Install] WantedBy=multi-user.target \
			>/etc/containers/systemd/quadlet.container`)
	}
	// udev loads the driver, but only some seconds after the service has started, or after Docker has.
	g.must(`echo 'install nvidia systemd-run --no-block /usr/local/bin/late' >/etc/modprobe.d/late.conf
		printf '%s\n' '#!/bin/sh' 'until [ -d /run/davit-watch ]; do sleep 1; done; sleep 15' \
			'systemctl show -p ActiveState,StatusText davit >/run/before-driver' 'modprobe --ignore-install nvidia' \
			>/usr/local/bin/late; chmod +x /usr/local/bin/late
		rm /sim/nvidia/modprobe`)
	g.reboot()
	g.must("rm /etc/modprobe.d/late.conf")
	g.eventually("test -e " + nvidiaSpec)
	g.says("cat /run/before-driver", "ActiveState=activating", "waits for the driver of 0000:00:10.0")
	g.expect(opens, g.find("docker", "always"))
	if hasQuadlets {
		g.expect(opens, g.find("podman", "quadlet"))
		g.must("rm /etc/containers/systemd/quadlet.container")
	}
}

func testDoctor(g guest) {
	g.must("davit configure containerd --wrapper")
	g.says("davit doctor --run", healthy, "a container of podman", "a container of docker")
}

func testDeadService(g guest) {
	g.must("systemctl stop davit")
	g.says("davit doctor", "warning  davit.service: it is not running")
	g.must("systemctl start davit; systemctl disable davit")
	g.says("davit doctor", "warning  davit.service: it is disabled")
	g.must("systemctl enable davit")
}

// ada is in none of the groups docker, video and render.
func testRootless(g guest) {
	g.must("loginctl enable-linger ada; systemctl start user@1000")
	g.says(asAda+"davit doctor --run", healthy, "a container of podman")
	g.importImage(asAda + "podman")
	for name, flags := range map[string]string{"cdi": byCDI, "precreate": byPrecreate} {
		c := g.start(asAda+"podman", name, flags)
		g.must("systemctl daemon-reload; systemctl --user --machine=ada@.host daemon-reload")
		g.expect(opens, c)
	}
	g.must("loginctl disable-linger ada")
}

func testBootWithoutWaiting(g guest) {
	g.must(`echo 'blacklist nvidia' >/etc/modprobe.d/off.conf; printf 'modprobe nvidia' >/sim/nvidia/modprobe
		printf '[[declared]]\nkind = "vendor.com/gpu"\nnodes = ["/dev/fuse"]\n' >/etc/davit/config.d/good.toml
		until grep -q good.toml /var/lib/davit/last-good-config.json; do sleep 1; done
		printf '[kind."amd.com/gpu"]\nhdie = ["0"]\n' >/etc/davit/config.d/typo.toml`)
	g.reboot()
	g.must("test -e /run/cdi/davit-vendor.com-gpu.json; test ! -e /sys/module/nvidia")
	g.says("systemctl status --full davit",
		`Status: "the config is broken`, "typo.toml:2", "the last good config stays in force")
	if status := g.must(serviceStatus); strings.Contains(status, "waits") {
		g.t.Error(status)
	}
	// Waiting would have taken 4 minutes.
	g.must(`eval "$(systemctl show -p ActiveEnterTimestampMonotonic,ExecMainStartTimestampMonotonic davit)"
		((ActiveEnterTimestampMonotonic - ExecMainStartTimestampMonotonic < 200000000))`)
	g.must("rm /etc/davit/config.d/*.toml /etc/modprobe.d/off.conf")
}

func testRemoval(g guest) {
	const link = "/etc/systemd/system/multi-user.target.wants/davit.service"
	g.must("docker create --name=plain --runtime=runc " + image + " /waiter")
	output := g.must("apt-get -qq -y remove davit")
	if !strings.Contains(output, "container always names the runtime davit") || strings.Contains(output, "plain") {
		g.t.Error(output)
	}
	g.says("systemctl is-active davit", "inactive")
	g.must("test ! -e /run/cdi; test -L " + link + "; dpkg --purge davit; test ! -L " + link)
}
