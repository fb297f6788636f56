package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
)

// podman times the whole of `podman run`, with its work on the specs and on removing the container.
func (b bench) podman() {
	host, image := b.world(0, 0)
	ours, theirs := b.specs(host)
	check(unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"))
	defer unmount("/run")
	check(os.Mkdir("/run/cdi", 0o755))
	bin, state := filepath.Join(need.ToolsDir(), "podman5/bin"), b.dir()
	check(os.WriteFile(state+"/containers.conf", []byte(daemons.ContainersConf), 0o644))
	podman := []string{
		"--root", state + "/store", "--runroot", "/run/store", "--storage-driver=vfs", "--conmon", bin + "/conmon",
		"--runtime", must(exec.LookPath("runc")), "run", "--rm", "--network=none",
	}
	running := func(specs string, flags ...string) func(string) []byte {
		return func(bundle string) []byte {
			var config oci.Spec
			check(json.Unmarshal(must(os.ReadFile(bundle+"/config.json")), &config))
			// podman reads every spec of the directory, so each tool has the directory to itself.
			check(unix.Mount(specs, "/run/cdi", "", unix.MS_BIND, ""))
			defer unmount("/run/cdi")
			cmd := exec.Command(bin+"/podman", slices.Concat(podman, flags, []string{"--rootfs", bundle + "/rootfs"}, config.Process.Args)...)
			cmd.Env = append(os.Environ(), "CONTAINERS_CONF="+state+"/containers.conf")
			output, _ := timed(cmd)
			return output
		}
	}
	b.compare("A whole podman run, small image", image, []setup{
		{bare, plain, running(b.dir()), "", false},
		{peerCDI, plain, running(theirs, "--device="+allGPUs), "", true},
		{davitCDI, plain, running(ours, "--device="+allGPUs), peerCDI, true},
	}, *rounds, 1)
}
