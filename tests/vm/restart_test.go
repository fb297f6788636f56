package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/lists"
)

// installFourExclusiveGPUs adds three GPUs that only NVML knows. The module serves their nodes too.
func (g guest) installFourExclusiveGPUs() {
	g.t.Helper()
	g.must(`tar -xf /share/nvidia-four.tar -C / --keep-directory-symlink; mkdir -p /etc/davit/config.d
		printf '[kind."nvidia.com/gpu"]\nexclusive = true\n' >/etc/davit/config.d/exclusive.toml`)
}

// nodesOf returns the nodes of GPUs and partitions that each container has, by its name. None may have another's.
func (g guest) nodesOf(containers ...container) map[string][]string {
	g.t.Helper()
	nodes := map[string][]string{}
	var all []string
	for _, c := range containers {
		nodes[c.name] = strings.Fields(g.must("ls /proc/" + c.pid + "/root/dev | grep -E '^(nvidia|vxpu)[0-9]+$'"))
		all = append(all, nodes[c.name]...)
	}
	if slices.Sort(all); len(slices.Compact(slices.Clone(all))) != len(all) {
		g.t.Errorf("a device is given twice: %v", nodes)
	}
	return nodes
}

// expectNodes wants each container to have the nodes that it had, and to open those of GPUs.
func (g guest) expectNodes(before map[string][]string, containers ...container) {
	g.t.Helper()
	now := g.nodesOf(containers...)
	for _, c := range containers {
		if !slices.Equal(now[c.name], before[c.name]) {
			g.t.Errorf("%s had %v, and has %v", c.name, before[c.name], now[c.name])
		}
		for _, node := range now[c.name] {
			if strings.HasPrefix(node, "nvidia") {
				g.must(fmt.Sprintf("%s exec %s sh -c ': </dev/%s'", c.engine, c.name, node))
			}
		}
	}
}

// Every GPU is taken, so a free:N container that got another one than before would keep a pinned container down.
func TestRestarts(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.installFourExclusiveGPUs()
		g.must(aptInstall + "/share/new/*.deb")
		// The test must not depend on how fast the emulation is.
		g.must(`mkdir -p /etc/systemd/system/davit.service.d
			printf '[Service]\nEnvironment=DAVIT_BOOT_WAIT=240s\n' >/etc/systemd/system/davit.service.d/wait.conf`)
		g.startDocker()
		const always = "--restart=always"
		all := []container{
			g.start("docker", "pinned", always, askFor("0")),
			g.start("docker", "pinned-by-flag", always, "--runtime=runc", "--gpus=device=1"),
			g.start("docker", "free-runc", always, askFor("free:1")),
			g.start("docker", "free-crun", always, "--runtime=davit-crun", askFor("free:1")),
		}
		before := g.nodesOf(all...)
		expectAllBack := func(g guest) {
			g.expectNodes(before, lists.Map(all, func(c container) container { return g.find(c.engine, c.name) })...)
			g.refused("0 qualify", "docker", askFor("free:1"))
			for _, c := range all {
				g.expectListed(g.find(c.engine, c.name))
			}
		}
		g.step("Docker restarts", func(g guest) {
			g.must("systemctl restart docker")
			expectAllBack(g)
		})
		g.step("power cut", func(g guest) {
			g.reboot()
			expectAllBack(g)
		})
		// Docker starts them in no fixed order, and this is the worst.
		g.step("the free ones first", func(g guest) {
			g.must("docker stop pinned pinned-by-flag free-runc free-crun; docker start free-crun free-runc pinned-by-flag pinned")
			expectAllBack(g)
		})
		g.step("podman", func(g guest) {
			g.must("docker rm --force pinned pinned-by-flag free-runc")
			g.importImage("podman")
			named := g.start("podman", "by-cdi", "--rm", byCDI)
			free := g.start("podman", "by-precreate", precreateHook, askFor("free:1"))
			g.expectListed(named)
			g.expectListed(free)
			had := g.nodesOf(named, free)
			g.must("podman stop by-cdi by-precreate; podman " + precreateHook + " start by-precreate")
			g.expectNodes(had, g.find("podman", free.name))
		})
	})
}

// expectListed wants `davit ps` to show a container's name beside its ID.
func (g guest) expectListed(c container) {
	g.t.Helper()
	g.says("davit ps | tr -s ' '", g.idOf(c)[:12]+" "+c.name+" ")
}
