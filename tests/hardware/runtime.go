package main

import (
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

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

func (k kit) checkInFreshRoot(with string, device devices.Device) error {
	return errors.Join(
		expect("nvidia-smi runs in a fresh root with "+with, device.UUID)(output(k.inFreshRoot(device, "/usr/bin/nvidia-smi", "-L"))),
		expect(kernelSucceeded+" with "+with, kernelSucceeded)(output(k.inFreshRoot(device, "/workload", "kernel"))),
	)
}

func (k kit) inFreshRoot(device devices.Device, command ...string) *exec.Cmd {
	cmd := exec.Command(k.self, append([]string{"-root", k.root, "runtime", device.Name}, command...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	return cmd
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

// runContainer does what an engine and a runtime do with a device's edits, and runs the command that follows its name.
func (k kit) runContainer(args []string) error {
	const bundle = work + "/bundle"
	name, command := args[0], args[1:]
	file, device, err := specdir.Specs{specdir.Read(specFile)}.Device(name)
	if err != nil {
		return err
	}
	all := []specs.ContainerEdits{file.Spec.ContainerEdits, device.ContainerEdits}
	c := &container{root: bundle + "/rootfs"}
	config := oci.Spec{Root: &oci.Root{Path: c.root}, Linux: &oci.Linux{}}
	c.tmpfs(bundle, "mode=755")
	c.tmpfs(c.root, "mode=755")
	c.addBase()
	var env []string
	var hooks []*specs.Hook
	for _, edits := range all {
		for _, node := range edits.DeviceNodes {
			c.bind(cmp.Or(node.HostPath, node.Path), node.Path)
			config.Linux.Devices = append(config.Linux.Devices, oci.LinuxDevice{Path: node.Path, Type: "c"})
		}
		for _, mount := range edits.Mounts {
			c.tmpfs(c.root+mount.ContainerPath, strings.Join(slices.DeleteFunc(mount.Options, func(o string) bool { return !strings.Contains(o, "=") }), ","))
		}
		env, hooks = append(env, edits.Env...), append(hooks, edits.Hooks...)
	}
	c.do("write the config", func() error {
		config.Process = &oci.Process{Args: command, Env: env}
		encoded, err := json.Marshal(config)
		return errors.Join(err, os.WriteFile(bundle+"/config.json", encoded, 0o644))
	})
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
	if command[0] == "/workload" {
		c.do("find the container", func() error {
			return errors.Join(
				expect("davit ps has the container", `hardware .*`+kind+"="+name)(k.davit("ps")),
				expect("the metrics have the container", `davit_container_device_info\{.*container_id="hardware"`)(k.davit("metrics")),
			)
		})
	}
	c.do("enter the root", func() error { return errors.Join(unix.Chroot(c.root), os.Chdir("/")) })
	c.do("run "+command[0], func() error { return unix.Exec(command[0], command, env) })
	return c.err
}
