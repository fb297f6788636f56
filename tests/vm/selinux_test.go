package vm

import "testing"

// enforcing runs a script while SELinux is enforcing. The policy would stop the guest's job runner,
// and lets podman write to a pipe but not to the runner's file.
func enforcing(script string) string {
	return "trap 'setenforce 0' EXIT; setenforce 1\n{ " + script + "; } 2>&1 | cat"
}

func TestSELinux(t *testing.T) {
	g := boot(t, 13, "security=selinux", "selinux=1", "enforcing=0")
	g.must("restorecon -R /usr/lib/x86_64-linux-gnu/*nvidia* /usr/bin/nvidia* /etc/ld.so.cache /etc/OpenCL; " + aptInstall + "/share/new/*.deb")
	g.importImage("podman")
	g.step("nodes get the policy's label", func(g guest) {
		g.must("systemctl stop davit; rm -r /dev/nvidia* /run/cdi")
		g.must(enforcing("systemctl start davit; test -e " + nvidiaSpec))
		g.says("stat -c %C /dev/nvidia0 /dev/nvidiactl /dev/nvidia-uvm", "xserver_misc_device_t")
		if wrong := g.must("restorecon -nv /dev/nvidia*"); wrong != "" {
			g.t.Error(wrong)
		}
	})
	g.step("udev reaches the service", func(g guest) {
		g.must("rm -f /run/udev/davit-event")
		g.must(enforcing("udevadm trigger --settle /sys/bus/pci/devices/0000:00:10.0"))
		g.must("test -e /run/udev/davit-event")
	})
	for name, flags := range map[string]string{"cdi": byCDI, "precreate": byPrecreate, "prestart": byPrestart} {
		g.step(name, func(g guest) {
			g.says(enforcing("podman run --rm --network=none "+flags+" "+image+
				" sh -c 'busybox cat /proc/self/attr/current; : </dev/nvidia0 && nvidia-smi'"),
				"container_t", "nvidia-smi 550")
		})
	}
	// A shared device is given also where the record cannot be written, so only the record shows that it was.
	g.step("the hook may write the record that the service has made", func(g guest) {
		g.must("systemctl stop davit; rm -r /run/davit-allocations")
		g.must(enforcing("systemctl start davit; podman run --detach --name=recorded --network=none " + byCDI + " " + image + " busybox sleep 600"))
		g.says("davit ps", "recorded")
		g.must("podman rm --force --time=0 recorded")
	})
	g.step("an exclusive device has one container", func(g guest) {
		g.must(`mkdir -p /etc/davit/config.d; printf '[kind."nvidia.com/gpu"]\nexclusive = true\n' >/etc/davit/config.d/exclusive.toml`)
		run := "podman run --network=none " + byCDI + " "
		g.must(enforcing("systemctl restart davit; " + run + "--detach --name=holder " + image + " busybox sleep 600"))
		g.says(enforcing(run+"--rm "+image+" sh -c nvidia-smi"), "is exclusive", "(holder)")
		g.must("podman rm --force --time=0 holder")
		g.says(enforcing(run+"--rm "+image+" sh -c nvidia-smi"), "nvidia-smi 550")
		g.must("rm /etc/davit/config.d/exclusive.toml; systemctl restart davit")
	})
	g.step("doctor", func(g guest) {
		g.says(enforcing("davit doctor --run --engine=podman"), healthy, "it is enforcing", "a container of podman")
	})
	g.step("a mounted node is refused, and doctor says so", func(g guest) {
		g.says(enforcing("podman run --rm --network=none --volume=/dev/nvidia0:/dev/nvidia0 "+
			"--device-cgroup-rule='c 195:0 rw' "+image+" sh -c ': </dev/nvidia0'"), "Permission denied")
		g.says(enforcing("davit doctor --engine=podman --user=ada"), "rootless containers from opening /dev/nvidia")
	})
	g.step("the kept driver", func(g guest) {
		const run = "podman run --rm --network=none " + byCDI + " " + image + " sh -c "
		const countMounts = run + "'echo mounts: $(busybox grep -c nvidia.com-gpu/lib /proc/mounts).'"
		const use = run + "'busybox cat /usr/lib/libcuda.so.1 /etc/OpenCL/vendors/nvidia.icd >/dev/null && nvidia-smi'"
		g.says(enforcing(countMounts), "mounts: 1.")
		// That gives every kept file a label that containers may not read.
		g.must("systemctl stop davit; restorecon -R /var/lib/davit")
		g.says(enforcing(use), "nvidia-smi "+firstVersion)
		g.must(enforcing("systemctl start davit; until " + countMounts + " | grep -F 'mounts: 1.'; do sleep 1; done"))
		g.upgradeDriver()
		g.says(enforcing(use), "nvidia-smi "+firstVersion)
		g.must(enforcing("timeout 60 sh -c 'until echo 1 >/sys/module/nvidia/parameters/start; do sleep 1; done'"))
	})
}
