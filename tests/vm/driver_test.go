package vm

import "testing"

// The versions of the guests' two modules.
const (
	firstVersion = "550.163.01"
	nextVersion  = "560.35.03"
)

// upgradeDriver replaces the driver's files, as a package manager does. The old module goes on running.
func (g guest) upgradeDriver() {
	g.t.Helper()
	g.must(`tar -xf /share/nvidia-next.tar -C / --keep-directory-symlink ./usr ./lib ./etc
		find /usr/lib/x86_64-linux-gnu /usr/lib/firmware -name '*` + firstVersion + `' -prune -exec rm -r {} +
		cp /opt/nvidia-next.ko "$(modinfo -n nvidia)"; ldconfig`)
}

func TestDriverUpgrade(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.must(aptInstall + "/share/new/*.deb")
		g.startDocker()
		g.eventually("davit doctor | grep 'is kept in'")
		g.start("docker", "service", "--restart=always", byRequest)
		// Docker starts the container again, because it has ended by itself.
		comesBackWith := func(g guest, version string) {
			before := g.find("docker", "service")
			g.must("kill " + before.pid)
			g.eventually("docker inspect --format '{{.State.Running}} {{.State.Pid}}' service | grep true | grep -vw " + before.pid)
			g.expect(opens, g.find("docker", "service"))
			g.says("docker exec service nvidia-smi", version)
			g.says("docker exec service busybox realpath /usr/lib/libcuda.so.1", "libcuda.so."+version)
		}
		const startGPU = "echo 1 >/sys/module/nvidia/parameters/start"

		g.step("before the reload", func(g guest) {
			g.upgradeDriver()
			// No container has started yet, so this is the service's work.
			g.eventually(startGPU)
			comesBackWith(g, firstVersion)
			g.says("davit list", firstVersion)
			g.says("davit doctor", "a reboot is due")
		})
		g.step("without the kept firmware no GPU would start", func(g guest) {
			g.says(`systemctl stop davit; printf '\0' >/sys/module/firmware_class/parameters/path; `+startGPU, "No such file")
			comesBackWith(g, firstVersion)
			g.must(startGPU)
		})
		g.step("after the reload, with no generate", func(g guest) {
			g.must("modprobe -r nvidia-uvm nvidia; modprobe nvidia-uvm; " + startGPU)
			comesBackWith(g, nextVersion)
		})
		g.step("the old version goes", func(g guest) {
			g.must("systemctl start davit")
			g.eventually("! ls -d /var/lib/davit/drivers/*/" + firstVersion + "*")
			g.eventually("! grep davit /sys/module/firmware_class/parameters/path")
			g.must("docker rm --force service; dpkg --purge davit-nvidia-compat davit; test ! -e /var/lib/davit/drivers")
		})
	})
}
