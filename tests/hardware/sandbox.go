package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
)

// work has everything that the check writes. It exists only in the sandbox.
const work = "/run/davit-hardware"

// runInSandbox starts this program again in a mount namespace of its own.
func runInSandbox(self string) error {
	cmd := exec.Command(self, append(os.Args[1:], "sandbox")...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 || !mayMount() {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd.Run()
}

func mayMount() bool {
	var sets [2]unix.CapUserData
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// shield covers the directories to which Davit writes, so that the host stays as it is.
func shield(root string) error {
	c := &container{}
	c.do("make mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	for _, dir := range lists.Union([]string{"/run", filepath.Join(root, "run")}) {
		c.cover(dir, func(name string) bool { return name != "cdi" && !strings.HasPrefix(name, "davit") })
	}
	for _, dir := range []string{"/etc/cdi", filepath.Join(root, "var/lib/davit")} {
		c.cover(dir, func(string) bool { return false })
	}
	c.do("make "+work, func() error { return errors.Join(os.Mkdir(work, 0o755), os.Mkdir("/run/cdi", 0o755)) })
	return c.err
}

// cover puts a tmpfs over a directory, if it exists, and shows some of its entries again. A driver may live in /run.
func (c *container) cover(dir string, isShown func(name string) bool) {
	old, err := os.Open(dir)
	if err != nil {
		return
	}
	defer old.Close()
	entries, _ := old.ReadDir(0)
	c.tmpfs(dir, "mode=755")
	for _, entry := range entries {
		source := fmt.Sprintf("/proc/self/fd/%d/%s", old.Fd(), entry.Name())
		if _, err := os.Stat(source); err == nil && isShown(entry.Name()) {
			c.bind(source, filepath.Join(dir, entry.Name()))
		}
	}
}
