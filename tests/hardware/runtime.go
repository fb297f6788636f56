package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

func checkInFreshRoot(self string, encoded []byte, device devices.Device) error {
	var spec specs.Spec
	if err := json.Unmarshal(encoded, &spec); err != nil {
		return err
	}
	at := slices.IndexFunc(spec.Devices, func(d specs.Device) bool { return d.Name == device.Name })
	if at < 0 {
		return fmt.Errorf("the spec lacks device %s", device.Name)
	}
	edits, _ := json.Marshal([]specs.ContainerEdits{spec.ContainerEdits, spec.Devices[at].ContainerEdits})
	for _, step := range []struct {
		command []string
		want    string
	}{{[]string{"/usr/bin/nvidia-smi", "-L"}, device.UUID}, {[]string{"/workload", "kernel"}, kernelSucceeded}} {
		bundle, err := os.MkdirTemp("", "davit-hardware")
		if err != nil {
			return err
		}
		cmd := exec.Command(self, append([]string{"runtime", bundle}, step.command...)...)
		cmd.Stdin, cmd.SysProcAttr = bytes.NewReader(edits), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
		if os.Geteuid() != 0 || !mayMount() {
			cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
		}
		said, err := output(cmd)
		if err = errors.Join(err, os.Remove(bundle)); err != nil {
			return err
		}
		if !bytes.Contains(said, []byte(step.want)) {
			return fmt.Errorf("%s in the fresh root says %q, without %q", step.command, said, step.want)
		}
		fmt.Printf("ok: %s in a fresh root: %s", step.command, said)
	}
	return nil
}

func mayMount() bool {
	var sets [2]unix.CapUserData
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// container is a root in the making. It keeps the first error.
type container struct {
	root string
	err  error
}

func (c *container) do(what string, step func() error) {
	if c.err == nil {
		if err := step(); err != nil {
			c.err = fmt.Errorf("%s: %w", what, err)
		}
	}
}

func (c *container) tmpfs(dir, options string) {
	c.do("mount a tmpfs on "+dir, func() error {
		return errors.Join(os.MkdirAll(dir, 0o755), unix.Mount("tmpfs", dir, "tmpfs", 0, options))
	})
}

func (c *container) bind(source, destination string) {
	c.do("bind "+source, func() error {
		target := filepath.Join(c.root, destination)
		info, err := os.Stat(source)
		if err == nil && info.IsDir() {
			err = os.MkdirAll(target, 0o755)
		} else if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
		}
		return cmp.Or(err, unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""))
	})
}

// addBase gives the root a C library, a shell and this program, and nothing of the driver.
func (c *container) addBase() {
	c.tmpfs(c.root+"/dev", "mode=755")
	c.tmpfs(c.root+"/dev/shm", "")
	self, _ := os.Executable()
	c.bind(self, "/workload")
	files := strings.Fields("/proc /sys /dev/null /dev/zero /dev/urandom /bin/sh /lib64/ld-linux-x86-64.so.2 /lib/ld-linux-aarch64.so.1")
	for _, dir := range []string{"/lib/" + elfinfo.Native().Triplet(), "/lib64"} {
		for _, name := range strings.Fields("libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1") {
			files = append(files, dir+"/"+name)
		}
	}
	for _, file := range files {
		if _, err := os.Stat(file); err == nil {
			c.bind(file, file)
		}
	}
}

// runContainer does what an engine and a runtime do with a device's edits, and runs the command.
func runContainer(bundle string, command []string) error {
	var all []specs.ContainerEdits
	c := &container{root: bundle + "/rootfs"}
	c.do("read the edits", func() error { return json.NewDecoder(os.Stdin).Decode(&all) })
	c.do("make mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	c.tmpfs(bundle, "mode=755")
	c.tmpfs(c.root, "mode=755")
	c.addBase()
	var env []string
	var hooks []*specs.Hook
	for _, edits := range all {
		for _, node := range edits.DeviceNodes {
			c.bind(cmp.Or(node.HostPath, node.Path), node.Path)
		}
		for _, mount := range edits.Mounts {
			c.tmpfs(c.root+mount.ContainerPath, strings.Join(slices.DeleteFunc(mount.Options, func(o string) bool { return !strings.Contains(o, "=") }), ","))
		}
		env, hooks = append(env, edits.Env...), append(hooks, edits.Hooks...)
	}
	for _, hook := range hooks {
		c.do("run the hook", func() error {
			call, err := hookcall.Decode(hook.Args)
			if err != nil || call.Apply == nil {
				return fmt.Errorf("the spec calls %.80q: %w", hook.Args, err)
			}
			// This runtime is one process, which is inside the container already.
			call.Apply.Inside = true
			state := fmt.Sprintf(`{"id": "hardware", "bundle": %q, "root": %q}`, bundle, c.root)
			return (&exec.Cmd{Path: hook.Path, Args: call.Apply.Args(), Env: hook.Env, Stdin: strings.NewReader(state), Stderr: os.Stderr}).Run()
		})
	}
	c.do("enter the root", func() error { return errors.Join(unix.Chroot(c.root), os.Chdir("/")) })
	c.do("run "+command[0], func() error { return unix.Exec(command[0], command, env) })
	return c.err
}
