package vm

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// arm64Init leaves the initial file system, from which runc cannot change its root, and starts one container
// in each way: with the kept driver, without, and after an upgrade has taken the host's libraries.
const arm64Init = `#!/bin/busybox sh
export PATH=/bin:/sbin:/usr/bin:/usr/sbin
if [ ! -e /moved ]; then
	/bin/busybox --install -s /bin
	mkdir /moved /new /proc /sys /run /tmp; mount -t tmpfs -o mode=755 root /new
	for dir in /*; do [ $dir = /new ] || cp -a $dir /new; done
	exec switch_root /new /init
fi
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev; mount -t cgroup2 cgroup /sys/fs/cgroup
ldconfig -r /bundle/rootfs
start() { cp /bundle/asking.json /bundle/config.json; echo "== $1"; davit-runtime run --bundle /bundle "$1"; }
davit --root /host generate; start kept
mv /host/var/lib/davit /aside; start unkept
mv /aside /host/var/lib/davit; rm -r /host/usr/lib; start upgraded
echo "== end"; poweroff -f
`

func TestARM64(t *testing.T) {
	need.Root(t)
	const libDir, compiler = "/usr/lib/aarch64-linux-gnu", "aarch64-linux-gnu-gcc"
	qemu, packages := need.Program(t, "qemu-system-aarch64"), need.Tool(t, "arm64")
	guest := &sim.Host{Root: t.TempDir()}
	rig.Check(t, shell(`cd "$1"; tar -c --exclude={./boot,./lib/modules,./usr/share,gconv} . | tar -x -C "$2"; cd "$OLDPWD"
		GOARCH=arm64 CGO_ENABLED=0 go build -o "$2/usr/bin/" ./cmd/davit ./cmd/davit-hook ./cmd/davit-runtime`, packages, guest.Root))
	put := func(name, source string, flags ...string) {
		built, err := sim.CompileWith(compiler, source, flags...)
		rig.Check(t, err)
		guest.Copy(built, name)
	}

	host, err := sim.Build(guest.Path("/host"), sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	rig.Check(t, err)
	host.Remove(sim.NVIDIA{}.LibraryDir())
	put("/host"+libDir+"/libnvidia-ml.so."+firstVersion, "nvml.c", "-shared", "-fPIC", "-Wl,-soname,libnvidia-ml.so.1", `-DVERSION="`+firstVersion+`"`)
	put("/host"+libDir+"/libcuda.so."+firstVersion, "stub.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", `-DSIM_IDENTITY="the host's"`)
	host.Symlink("libnvidia-ml.so."+firstVersion, libDir+"/libnvidia-ml.so.1")
	host.Symlink("libcuda.so."+firstVersion, libDir+"/libcuda.so.1")

	// The image has a driver of its own, which only a right entry in the loader's cache overrides.
	put("/bundle/rootfs/probe", "probe.c")
	put("/bundle/rootfs/opt/libcuda.so.1", "stub.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", `-DSIM_IDENTITY="the image's"`)
	guest.Write("/bundle/rootfs/etc/ld.so.conf", "/opt\n")
	for _, file := range []string{"/lib/ld-linux-aarch64.so.1", "/lib/aarch64-linux-gnu/libc.so.6"} {
		guest.Copy(packages+"/lib/aarch64-linux-gnu/"+filepath.Base(file), "/bundle/rootfs"+file)
	}
	want := rig.Answers{"load libcuda.so.1": "the host's", "load " + libDir + "/libcuda.so": "the host's", "open /dev/nvidia0": "allowed, no driver"}
	config := rig.Config("rootfs", want.Command()...)
	config.Process.Env = append(config.Process.Env, "NVIDIA_VISIBLE_DEVICES=0")
	text, err := json.Marshal(config)
	rig.Check(t, err)
	guest.Write("/bundle/asking.json", string(text))
	guest.Write("/init", arm64Init)
	rig.Check(t, errors.Join(guest.Err(), host.Err(), os.Chmod(guest.Path("/init"), 0o755), os.Chmod(guest.Root, 0o755)))

	initrd := t.TempDir() + "/initrd"
	rig.Check(t, shell(`cd "$1"; find . | cpio --quiet --create --format=newc >"$2"`, guest.Root, initrd))
	kernels, _ := filepath.Glob(packages + "/boot/vmlinuz-*")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	console := rig.Run(t, exec.CommandContext(ctx, qemu, "-machine", "virt", "-cpu", "cortex-a72", "-smp", "2", "-m", "2G", "-nic", "none",
		"-nographic", "-no-reboot", "-kernel", kernels[0], "-initrd", initrd, "-append", "console=ttyAMA0 quiet panic=-1"))
	parts := strings.Split(strings.ReplaceAll(console.Want(t, 0, "== end").Stdout, "\r", ""), "== ")
	for _, part := range parts[1:4] {
		name, answers, _ := strings.Cut(part, "\n")
		t.Run(name, func(t *testing.T) {
			t.Log(parts[0], answers)
			want.Compare(t, answers)
		})
	}
}
