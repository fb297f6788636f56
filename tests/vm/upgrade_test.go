package vm

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

const serviceState = "systemctl show -p ActiveState,UnitFileState davit"

func TestUpgrade(t *testing.T) {
	share(t)
	rig.Check(t, buildPackages("last", "0.2.0", lastRelease))
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.step("deb", testUpgradeDeb)
		rig.Check(t, buildOtherPackages())
		g.step("first deb", testUpgradeFirstDeb)
		g.step("rpm", testUpgradeRPM)
	})
}

var buildOtherPackages = sync.OnceValue(func() error {
	return errors.Join(buildPackages("first", "0.1.0", firstRelease), buildPackages("next", "1.0.1", *revision))
})

// The containers that run during the upgrade have holds and leases, and hooks that the last release wrote.
func testUpgradeDeb(g guest) {
	const half = "--env=XPU_REQUEST=0 --env=DAVIT_TEMPLATE=half"
	// The simulated provider has a file for each partition, and room for two halves.
	wantPartitions := func(count int) {
		g.t.Helper()
		g.eventually(fmt.Sprintf(`[ "$(find /sim/provider -name 'partition.*' | wc -l)" = %d ]`, count))
	}
	g.installFourExclusiveGPUs()
	g.must(`tar -xf /share/xpu.tar -C / --keep-directory-symlink; mknod /dev/xpu20 c 241 20
		cp /share/xpu/etc/davit/config.d/xpu.toml /etc/davit/config.d`)
	g.must(aptInstall + "/share/last/*.deb")
	g.startDocker()
	g.importImage("podman")
	holders := []container{
		g.start("docker", "wrapper", askFor("0")),
		g.start("docker", "gpus", "--runtime=runc", "--gpus=device=1"),
		g.start("podman", "cdi", "--device=nvidia.com/gpu=2"),
		g.start("podman", "free", precreateHook, askFor("free:1")),
	}
	tenants := []container{g.start("docker", "first-half", half), g.start("podman", "second-half", precreateHook, half)}
	wantPartitions(2)
	all := slices.Concat(holders, tenants)
	nodes := g.nodesOf(all...)
	before := g.must("systemctl show -p MainPID davit")

	g.must(aptInstall + "/share/new/*.deb")
	g.says(serviceState, "ActiveState=active", "UnitFileState=enabled")
	if g.must("systemctl show -p MainPID davit") == before {
		g.t.Error("the old service still runs")
	}
	g.rebuildFilters(holders...)
	g.expectNodes(nodes, all...)
	for i, holder := range holders {
		g.refused("container "+g.idOf(holder)[:12], "podman", fmt.Sprint("--device=nvidia.com/gpu=", i))
	}
	g.refused("0 qualify", "docker", askFor("free:1"))
	// That makes Davit delete every partition that it takes for left over.
	g.refused("no room", "docker", half)
	g.must("davit partition apply")
	g.says("davit partition delete example.com/xpu=0", "in use by")
	wantPartitions(2)
	for _, c := range all {
		g.says("davit ps", g.idOf(c)[:12])
	}

	// The old poststop hook gives the partition back, and the restart is the new release's.
	g.must("podman stop second-half")
	wantPartitions(1)
	g.must("docker restart first-half wrapper; podman restart cdi; podman stop free")
	wantPartitions(1)
	g.expectNodes(nodes, g.find("docker", "wrapper"), g.find("podman", "cdi"))
	g.start("docker", "heir", askFor("free:1"))
	g.must("docker rm --force first-half wrapper gpus heir; podman rm --force --all")
	wantPartitions(0)
	g.says("davit ps", "no container has a device")
}

func testUpgradeFirstDeb(g guest) {
	g.must("dpkg --purge davit-nvidia-compat davit; rm -rf /etc/davit; " + aptInstall + "/share/first/*.deb; systemctl start davit")
	g.importImage("podman")
	c := g.start("podman", "first", "--device=nvidia.com/gpu=all")
	g.must(aptInstall + "/share/new/*.deb")
	g.says(serviceState, "ActiveState=active", "UnitFileState=enabled")
	g.rebuildFilters(c)
	g.expect(opens, c)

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
