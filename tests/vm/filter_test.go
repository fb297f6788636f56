package vm

import (
	"strings"
	"testing"
)

// inEveryMode runs a step for each engine, runtime and mode, with the flags that ask for the GPU.
func (g guest) inEveryMode(step func(g guest, engine, name string, flags ...string)) {
	modes := [][3]string{
		{"podman", "cdi", byCDI}, {"podman", "precreate", byPrecreate}, {"podman", "prestart", byPrestart},
		{"docker", "wrapper", byRequest}, {"docker", "prestart", byGPUsFlag},
	}
	if g.release >= 13 {
		modes = append(modes, [3]string{"docker", "cdi", byCDI})
	}
	wrappers := map[string]string{"runc": "davit", "crun": "davit-crun"}
	for _, mode := range modes {
		for _, runtime := range []string{"runc", "crun"} {
			name := mode[0] + "-" + mode[1] + "-" + runtime
			if mode[1] == "wrapper" {
				runtime = wrappers[runtime]
			}
			g.step(name, func(g guest) { step(g, mode[0], name, "--runtime="+runtime, mode[2]) })
		}
	}
}

// startEveryMode starts a container in each.
func (g guest) startEveryMode() (all []container) {
	g.inEveryMode(func(g guest, engine, name string, flags ...string) {
		c := g.start(engine, name, flags...)
		all = append(all, c)
		g.expect(opens, c)
	})
	return all
}

func testFilters(g guest) {
	g.must(aptInstall + "/share/new/*.deb")
	// Under cgroup v1 that is not Docker's default.
	g.must(`echo 'DOCKER_OPTS="--exec-opt native.cgroupdriver=systemd"' >/etc/default/docker`)
	g.startDocker()
	g.importImage("podman")
	all := g.startEveryMode()
	g.step("rebuilt", func(g guest) {
		g.rebuildFilters(all...)
		g.expect(opens, all...)
	})
	g.step("updated", func(g guest) {
		// Docker passes a limit that is not given as 0, which crun 1.8 takes literally.
		const update = " update --cpu-shares=512 --memory=512m --memory-swap=1g "
		// Under cgroup v2, crun 1.8 refuses every update of Docker 20.10, also without a device.
		_, crunObeysDocker := g.try("docker" + update + g.start("docker", "deviceless", "--runtime=crun").name)
		g.t.Log("crun takes Docker's updates:", crunObeysDocker)
		for _, c := range all {
			if g.release == 12 && c.engine == "docker" && strings.HasSuffix(c.name, "crun") && !crunObeysDocker {
				continue
			}
			// podman 5.4 has crun put back the device rules from before any spec or hook. CDI devices are lost too.
			if g.release == 13 && c.engine == "podman" && strings.HasSuffix(c.name, "crun") {
				continue
			}
			g.must(c.engine + update + c.name)
			g.expect(opens, c)
		}
	})
	g.step("other devices stay shut", func(g guest) {
		g.says("docker exec docker-prestart-runc sh -c 'busybox mknod /dev/other c 195 7; : </dev/other'",
			"can't open /dev/other: "+denied)
	})
	g.step("a privileged container keeps everything", func(g guest) {
		c := g.start("docker", "privileged", "--runtime=runc", "--privileged", byGPUsFlag)
		g.rebuildFilters(c)
		g.must("docker exec privileged sh -c ': </dev/nvidia0; : </dev/vda'")
	})
	g.step("control", func(g guest) {
		g.control(g.find("docker", "docker-prestart-runc"))
		g.control(g.find("podman", "podman-prestart-runc"))
	})
}

func TestDeviceFilter(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) { testFilters(boot(t, release)) })
	t.Run("cgroup-v1", func(t *testing.T) {
		testFilters(boot(t, 12, "systemd.unified_cgroup_hierarchy=0", "systemd.legacy_systemd_cgroup_controller=1"))
	})
}
