package vm

import (
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

const serviceState = "systemctl show -p ActiveState,UnitFileState davit"

func TestUpgrade(t *testing.T) {
	share(t)
	rig.Check(t, buildPackages("first", "0.1.0", firstRelease))
	rig.Check(t, buildPackages("next", "1.0.1", *revision))
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.step("deb", testUpgradeDeb)
		g.step("rpm", testUpgradeRPM)
	})
}

func testUpgradeDeb(g guest) {
	g.must(aptInstall + "/share/first/*.deb; systemctl start davit")
	g.startDocker()
	g.importImage("podman")
	running := []container{
		g.start("docker", "gpus", "--runtime=runc", byGPUsFlag),
		g.start("docker", "wrapper", byRequest),
		g.start("podman", "prestart", "--runtime=runc", byPrestart),
		g.start("podman", "cdi", byCDI),
	}
	g.expect(opens, running...)
	before := g.must("systemctl show -p MainPID davit")

	g.must(aptInstall + "/share/new/*.deb")
	g.says(serviceState, "ActiveState=active", "UnitFileState=enabled")
	if g.must("systemctl show -p MainPID davit") == before {
		g.t.Error("the old service still runs")
	}
	g.expect(opens, running...)
	g.rebuildFilters(running...)
	g.expect(opens, running...)
	g.control(running[0])

	g.must("systemctl disable --now davit; dpkg --install /share/new/davit_*.deb")
	g.says(serviceState, "ActiveState=inactive", "UnitFileState=disabled")

	// Masking was the only way to switch the first release's service off.
	g.must("dpkg --purge davit-nvidia-compat davit; dpkg --install /share/first/davit_*.deb; systemctl mask --now davit")
	g.must("dpkg --install /share/new/davit_*.deb")
	g.says(serviceState, "ActiveState=inactive", "UnitFileState=masked")
	g.must("systemctl unmask davit; dpkg --purge davit")
}

// The guest gets Fedora's default, which disables every service that no preset names.
func testUpgradeRPM(g guest) {
	const rpm = "rpm --upgrade --nodeps "
	const first, newer, next = "/share/first/davit-0*.rpm", "/share/new/davit-1*.rpm", "/share/next/davit-1*.rpm"
	g.must("echo 'disable *' >/usr/lib/systemd/system-preset/99-default-disable.preset")
	for _, script := range []string{rpm + newer, rpm + first + "; " + rpm + newer} {
		g.must(script)
		g.says(serviceState, "ActiveState=active", "UnitFileState=enabled")
		g.must("systemctl disable --now davit; " + rpm + next)
		g.says(serviceState, "ActiveState=inactive", "UnitFileState=disabled")
		g.must("systemctl enable --now davit; rpm --erase davit")
		g.must("test ! -L /etc/systemd/system/multi-user.target.wants/davit.service; test ! -e /run/davit-watch")
	}
}
