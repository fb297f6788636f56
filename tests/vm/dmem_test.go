package vm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

const (
	amdCard   = "--device=amd.com/gpu=0"
	amdRegion = "drm/0000:00:10.0/vram"
	// allocate defines a shell function that asks dmem/vram.c for some MiB, and says how that went.
	allocate = `allocate() { echo $1 2>/dev/null >$(echo /dev/dri/render*) && echo "$1 fit" || echo "$1 failed"; }; `
)

// TestDMem has the kernel's own controller, with regions from a stand-in for amdgpu and xe.
func TestDMem(t *testing.T) {
	g := bootKernel(t, 13, []string{"root=/dev/vda", "rw"},
		"-kernel", need.Tool(t, "dmem-kernel/kernel"), "-device", "pci-testdev,addr=11")
	t.Log(g.must("uname -r; cat /sys/fs/cgroup/dmem.capacity"))
	g.must(aptInstall + "/share/new/*.deb")
	g.says("davit list | grep -c limits", "2")
	g.importImage("podman")
	g.step("a controller that nobody has enabled", func(g guest) {
		g.must("! grep -w dmem /sys/fs/cgroup/cgroup.subtree_control")
		g.allocates(1024, "", "podman", "--runtime=crun", amdCard, someLimit)
	})
	g.step("no limit", func(g guest) {
		g.says(runScript("podman", "allocate 4096", amdCard), "4096 fit")
	})
	g.startDocker()
	g.step("every mode", func(g guest) {
		const request = "--env=AMD_VISIBLE_DEVICES=0"
		for _, mode := range [][]string{
			{"podman", "--runtime=runc", amdCard},
			{"podman --cgroup-manager=cgroupfs", "--runtime=crun", amdCard},
			{"podman", "--runtime=runc", "--hooks-dir=/usr/share/davit/hooks.d/prestart", request},
			{"podman", "--runtime=crun", "--hooks-dir=/usr/share/davit/hooks.d/precreate", request},
			{"docker", "--runtime=runc", amdCard},
			{"docker", "--runtime=davit-crun", request},
		} {
			g.allocates(1024, "", mode[0], append(mode[1:], someLimit)...)
		}
	})
	g.step("two regions share the limit", func(g guest) {
		g.allocates(512, "", "podman", "--device=intel.com/gpu=0", someLimit)
	})
	g.step("systemd leaves the limit alone", testDMemLasts)
	g.step("a container that writes its cgroups", testDMemWithWritableCgroups)
}

func runScript(engine, script string, flags ...string) string {
	return fmt.Sprintf("%s run --rm --network=none %s %s /bin/sh -c '%s'",
		engine, strings.Join(flags, " "), image, allocate+script)
}

// allocates wants a container to get exactly so many MiB at its start, after it has run a script.
func (g guest) allocates(most int, script, engine string, flags ...string) {
	g.t.Helper()
	g.says(runScript(engine, fmt.Sprintf("%s allocate %d; allocate %d", script, most+1, most), flags...),
		fmt.Sprint(most+1, " failed"), fmt.Sprint(most, " fit"))
}

func testDMemLasts(g guest) {
	for _, runtime := range []string{"runc", "crun"} {
		c := g.start("docker", runtime, "--runtime="+runtime, amdCard, someLimit)
		g.must("docker exec --detach " + c.name + ` sh -c '{ echo 300; sleep 100000; } >$(echo /dev/dri/render*)'`)
		g.eventually("grep -x '" + amdRegion + " 314572800' " + g.cgroupOf(c) + "/dmem.current")
		g.rebuildFilters(c)
		g.must("systemctl daemon-reexec; systemd-run --wait -p IOWeight=50 true; docker update --cpu-shares=512 " + c.name)
		g.says("docker exec "+c.name+" sh -c '"+allocate+"allocate 725; allocate 724'", "725 failed", "724 fit")
		id := g.must("docker inspect --format '{{.Id}}' " + c.name)
		g.says("davit top", fmt.Sprintf("amd.com/gpu=0  %.12s  300 MiB  1 GiB", id))
	}
}

// podman gives any image whose command is an init what --systemd=always does.
func testDMemWithWritableCgroups(g guest) {
	const tidyCgroups = `cd /sys/fs/cgroup; busybox mkdir own && echo $$ >own/cgroup.procs || exit
		echo "` + amdRegion + ` max" >dmem.max;`
	flags := func(runtime string) []string {
		return []string{"--runtime=" + runtime, "--systemd=always", amdCard, someLimit}
	}
	g.allocates(1024, tidyCgroups, "podman", flags("runc")...)
	g.allocates(1024, tidyCgroups, "podman", flags("crun")...)
	g.must("mount --options-mode=ignore -o remount /sys/fs/cgroup; ! grep nsdelegate /proc/mounts")
	g.refused("could lift the limit", "podman", flags("runc")...)
	g.allocates(1024, tidyCgroups, "podman", flags("crun")...)
}
