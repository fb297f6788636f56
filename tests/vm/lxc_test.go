package vm

import "testing"

// lxcConfig is an unprivileged container with Debian's own hook for NVIDIA's GPUs.
const lxcConfig = `lxc.include = /usr/share/lxc/config/common.conf
lxc.include = /usr/share/lxc/config/userns.conf
lxc.idmap = u 0 300000 65536
lxc.idmap = g 0 300000 65536
lxc.rootfs.path = dir:/var/lib/lxc/NAME/rootfs
lxc.net.0.type = empty
lxc.apparmor.profile = unconfined
lxc.tty.max = 0
lxc.init.cmd = /bin/sleep 600
lxc.environment = NVIDIA_VISIBLE_DEVICES=0
lxc.environment = NVIDIA_DRIVER_CAPABILITIES=compute,utility
lxc.hook.mount = /usr/share/lxc/hooks/nvidia
`

func TestLXC(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.installFourExclusiveGPUs()
		g.must(aptInstall + "/share/new/*.deb; echo root:300000:65536 | tee -a /etc/subuid /etc/subgid")
		g.importImage()
		for _, name := range []string{"first", "second"} {
			g.must(`d=/var/lib/lxc/` + name + `; mkdir -p $d/rootfs/{dev,proc,sys}; tar -xf /var/tmp/waiter.tar -C $d/rootfs
				chown -R 300000:300000 $d/rootfs; sed s/NAME/` + name + `/ >$d/config <<'END'` + "\n" + lxcConfig + "END")
		}
		g.must("lxc-start --logfile=/run/first.log first || { cat /run/first.log; exit 1; }")
		g.says("lxc-attach first -- /bin/sh -c ': </dev/nvidia3 && nvidia-smi && busybox realpath /usr/lib/libcuda.so.1' | cat",
			"nvidia-smi "+firstVersion, "libcuda.so."+firstVersion)
		g.says("davit ps", "first", "nvidia.com/gpu=0")
		g.says("! lxc-start --logfile=/run/second.log --logpriority=DEBUG second; grep nvidia-container-cli /run/second.log", "is exclusive")
		g.must("lxc-stop --kill first; lxc-start second")
	})
}
