package vm

import (
	"fmt"
	"strings"
	"testing"
)

// TestMemoryLimit has real engines and cgroups, and a simulated NVML that notes what it is told.
func TestMemoryLimit(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.must(aptInstall + "/share/new/*.deb")
		g.importImage("podman")
		g.step("old driver", func(g guest) { g.refused("is too old", "podman", byCDI, someLimit) })
		// The first thing that a container does is to copy what NVML was told last.
		g.must(`systemctl stop davit; tar -xf /share/nvidia-limits.tar -C / --keep-directory-symlink
			printf '%s\n' '#!/bin/sh' 'read -r told </nvml/gpu0.last_limit' 'echo "$told" >/dev/shm/told' 'exec "$@"' \
				>/sim/nvidia/first; chmod +x /sim/nvidia/first; davit generate`)
		g.says("davit list", "metrics,limits")
		g.startDocker()
		testLimitInEveryMode(g)
		g.step("other placements", testLimitPlacements)
		g.step("no limit, no process", func(g guest) {
			before := g.must(nvmlStarts)
			g.start("podman", "unlimited", byCDI)
			if after := g.must(nvmlStarts); after != before {
				g.t.Errorf("NVML was started %s times before, and %s after", before, after)
			}
		})
		g.step("NVIDIA's variables", func(g guest) {
			const limit, request = "--env=NVIDIA_GPU_MEMORY_LIMIT=300", "--env=NVIDIA_GPU_MEMORY_REQUEST=200"
			g.startLimited(200<<20, 300<<20, "podman", "both", byCDI, limit, request)
			g.startLimited(200<<20, 1<<64-1, "podman", "request", byCDI, request)
		})
		g.step("refusals", func(g guest) {
			const mapped = "--runtime=runc --uidmap=0:100000:65536"
			g.refused("has a user namespace", "podman", mapped, byCDI, "--annotation=davit.dev/memory-limit=1G")
			g.refused("has a user namespace", "podman", mapped, byPrecreate, someLimit)
			g.refused("has a user namespace", "podman", mapped, byCDI, someLimit)
			g.refused("has a user namespace", "podman", mapped, "--runtime=crun", byCDI, someLimit)
			g.refused("shares the cgroup", "podman", byCDI, someLimit, "--runtime=crun", "--cgroups=disabled")
			g.refused("could leave its own", "podman", byCDI, someLimit, "--systemd=always", "--cgroupns=host")
		})
		g.step("default and ceiling", testOperatorsLimit)
	})
}

const someLimit = "--env=DAVIT_MEMORY_LIMIT=1GiB"

func (g guest) refused(reason, engine string, flags ...string) {
	g.t.Helper()
	command := fmt.Sprintf("%s run --rm --network=none %s %s /bin/sh -c :", engine, strings.Join(flags, " "), image)
	if output, started := g.try(command); started || !strings.Contains(output, reason) {
		g.t.Errorf("%s\nwant a refusal with %q, got:\n%s", command, reason, output)
	}
}

// cgroupOf returns the directory of the cgroup that is named for a container. Under crun its process may be below that.
func (g guest) cgroupOf(c container) string {
	g.t.Helper()
	return "/sys/fs/cgroup" + strings.TrimSuffix(g.must("cut -d : -f 3 /proc/"+c.pid+"/cgroup"), "/container")
}

// startLimited wants NVML to have had the container's limits before the container ran.
func (g guest) startLimited(soft, hard uint64, engine, name string, flags ...string) container {
	g.t.Helper()
	c := g.start(engine, name, append(flags, "--volume=/sim/nvidia:/nvml:ro", "--entrypoint=/nvml/first")...)
	g.expect(opens, c)
	cgroup := g.cgroupOf(c)
	if got, want := g.must("cat /proc/"+c.pid+"/root/dev/shm/told"), fmt.Sprint(soft, hard, " ", cgroup); got != want {
		g.t.Errorf("%s: NVML was told %q, want %q", name, got, want)
	}
	// NVML ran outside the container's cgroup and cgroup namespace. The kernel driver needs misc to know that cgroup.
	if caller := g.must("cut -d : -f 3 /sim/nvidia/limit_caller"); !strings.HasPrefix(caller, "/system.slice/") ||
		strings.HasPrefix("/sys/fs/cgroup"+caller, cgroup) {
		g.t.Errorf("%s: NVML ran in the cgroup %s", name, caller)
	}
	g.must("grep -w misc " + cgroup + "/cgroup.controllers")
	// The container has inherited no process of Davit's. Its one child is the waiter's.
	g.must(`[ "$(grep -sl '^PPid:.` + c.pid + `$' /proc/[0-9]*/status | wc -l)" = 1 ]`)
	return c
}

func testLimitInEveryMode(g guest) {
	var all []container
	g.inEveryMode(func(g guest, engine, name string, flags ...string) {
		mebibytes := uint64(100 + len(all))
		limit := fmt.Sprint("--env=DAVIT_MEMORY_LIMIT=", mebibytes, "MiB")
		all = append(all, g.startLimited(mebibytes<<20, mebibytes<<20, engine, name, append(flags, limit)...))
	})
	g.step("top and metrics", func(g guest) {
		g.must("echo 64 >/sim/nvidia/gpu0.limited_used_mib; systemctl daemon-reload")
		var rows []string
		for i, c := range all {
			g.must("grep -w misc " + g.cgroupOf(c) + "/cgroup.controllers")
			rows = append(rows, fmt.Sprintf("%.12s  64 MiB  %d MiB", g.idOf(c), 100+i))
		}
		g.says("davit top --timeout=2m", rows...)
		g.says("davit metrics --timeout=2m | grep -c ^davit_container_memory_limit_bytes", fmt.Sprint(len(all)))
	})
}

func testLimitPlacements(g guest) {
	const bytes = 1 << 30
	for _, runtime := range []string{"runc", "crun"} {
		for name, engineAndFlags := range map[string][2]string{
			"cgroupfs":    {"podman --cgroup-manager=cgroupfs", byCDI},
			"host-spaces": {"podman", byCDI + " --cgroupns=host --pid=host"},
			// crun forks twice to join a PID namespace, and is then no longer the container's parent.
			"joined":    {"podman", byCDI + " --pid=container:podman-cdi-runc"},
			"two-modes": {"podman", byPrecreate + " " + byPrestart},
		} {
			g.startLimited(bytes, bytes, engineAndFlags[0], name+"-"+runtime, engineAndFlags[1], someLimit, "--runtime="+runtime)
		}
	}
}

func testOperatorsLimit(g guest) {
	g.must(`printf '[kind."nvidia.com/gpu"]\nmemory_limit = "2GiB"\nmax_memory_limit = "4GiB"\n' \
		>/etc/davit/config.d/limit.toml; davit generate`)
	g.startLimited(2<<30, 2<<30, "podman", "default", byCDI)
	g.startLimited(2<<30, 2<<30, "docker", "default", "--runtime=runc", byGPUsFlag)
	g.refused("over this host's default of 2GiB", "podman", byCDI, "--env=DAVIT_MEMORY_LIMIT=3GiB")
	g.refused("over this host's ceiling of 4GiB", "podman", byCDI, "--annotation=davit.dev/memory-limit=5GiB")
	const raised = "--annotation=davit.dev/memory-limit=4GiB"
	if g.release >= 13 {
		g.startLimited(4<<30, 4<<30, "podman", "raised", byCDI, raised)
	} else {
		g.refused("use podman 4.5 or later", "podman", byCDI, raised)
	}
}
