package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const allGPUs = "nvidia.com/gpu=all"

// setup is one way to start a container.
type setup struct {
	name   string
	config func(command ...string) *oci.Spec
	// start runs the bundle to its end, and returns its output.
	start func(bundle string) []byte
	// peer is the set-up that this one is compared with.
	peer      string
	hasDriver bool
}

const (
	bare, floor         = "no devices", "floor"
	peerCDI, davitCDI   = "peer, CDI", "Davit, CDI"
	peerIdle, davitIdle = "peer, no devices", "Davit, no devices"
	peerWrap, davitWrap = "peer, wrapper", "Davit, wrapper"
	davitPrecreate      = "Davit, precreate"
)

func (b bench) davit(host *sim.Host, args ...string) *exec.Cmd {
	return exec.Command(b.bin+"/davit", append([]string{"--root", host.Root, "--config", host.ConfigFile()}, args...)...)
}

// specs has each tool write its spec into a directory of its own.
func (b bench) specs(host *sim.Host) (ours, theirs string) {
	ours, theirs = b.dir(), b.dir()
	timed(b.davit(host, "generate", "--output-dir", ours))
	timed(peer.Generate(host, theirs))
	return ours, theirs
}

func plain(command ...string) *oci.Spec { return rig.Config("rootfs", command...) }

// injected makes configs that have a device. An engine does this before it calls the runtime, so it is not timed for either tool.
func injected(specDir, device string) func(command ...string) *oci.Spec {
	cache := must(cdi.NewCache(cdi.WithSpecDirs(specDir), cdi.WithAutoRefresh(false)))
	return func(command ...string) *oci.Spec {
		config := plain(command...)
		must(cache.InjectDevices(config, device))
		return config
	}
}

// setups returns those of an engine with CDI, and those that serve a request. Each list starts with its baseline.
func (b bench) setups(host *sim.Host) (byCDI, byRequest []setup) {
	ours, theirs := b.specs(host)
	davitConfig := injected(ours, allGPUs)
	floorConfig := func(command ...string) *oci.Spec {
		config := davitConfig(command...)
		config.Mounts, config.Hooks = plain().Mounts, &oci.Hooks{CreateRuntime: []oci.Hook{{Path: b.floor, Env: hookcall.Env()}}}
		return config
	}
	asking := func(command ...string) *oci.Spec {
		config := plain(command...)
		config.Process.Env = append(config.Process.Env, "NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_DRIVER_CAPABILITIES=all")
		return config
	}
	precreate := func(bundle string) []byte {
		cmd := exec.Command(b.bin+"/davit-hook", "precreate", "--config", host.ConfigFile(), "--spec-dir", ours)
		cmd.Stdin = bytes.NewReader(must(os.ReadFile(bundle + "/config.json")))
		edited, _ := timed(cmd)
		// podman writes the config once, after the hook, so this is a new file too.
		check(os.Remove(bundle + "/config.json"))
		check(os.WriteFile(bundle+"/config.json", edited, 0o644))
		return b.createAndStart("runc")(bundle)
	}
	byCDI = []setup{
		{bare, plain, b.run, "", false},
		{floor, floorConfig, b.run, peerCDI, false},
		{peerCDI, injected(theirs, allGPUs), b.run, "", true},
		{davitCDI, davitConfig, b.run, peerCDI, true},
	}
	peerWrapper := b.createAndStart(peer.Program("nvidia-container-runtime"), must(peer.WrapperEnv(theirs)))
	davitWrapper := b.createAndStart(b.bin+"/davit-runtime", "DAVIT_CONFIG="+host.ConfigFile(), "DAVIT_SPEC_DIRS="+ours)
	return byCDI, []setup{
		{bare, plain, b.createAndStart("runc"), "", false},
		{peerWrap, asking, peerWrapper, "", true},
		{davitWrap, asking, davitWrapper, peerWrap, true},
		{davitPrecreate, asking, precreate, peerWrap, true},
		{peerIdle, plain, peerWrapper, "", false},
		{davitIdle, plain, davitWrapper, peerIdle, false},
	}
}

func (b bench) runtime(program, bundle string, args ...string) *exec.Cmd {
	return exec.Command(program, slices.Concat([]string{"--root", b.work + "/state"}, args, []string{"davit-bench-" + filepath.Base(bundle)})...)
}

func (b bench) run(bundle string) []byte {
	output, _ := timed(b.runtime("runc", bundle, "run", "--bundle", bundle))
	return output
}

// createAndStart calls a runtime twice, as engines do. The peer's wrapper does nothing for "run".
func (b bench) createAndStart(program string, env ...string) func(string) []byte {
	return func(bundle string) []byte {
		reader, writer, err := os.Pipe()
		check(err)
		defer reader.Close()
		for _, cmd := range []*exec.Cmd{b.runtime(program, bundle, "create", "--bundle", bundle), b.runtime(program, bundle, "start")} {
			cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), writer, os.Stderr
			check(cmd.Run())
		}
		writer.Close()
		return must(io.ReadAll(reader))
	}
}

// bundle makes a fresh root as engines do: an empty overlay on the image.
func (b bench) bundle(image *sim.Host, config *oci.Spec) (dir string, remove func()) {
	dir = b.overlay(image.Root)
	check(os.WriteFile(dir+"/config.json", must(json.Marshal(config)), 0o644))
	return dir, func() {
		timed(b.runtime("runc", dir, "delete", "--force"))
		check(unix.Unmount(dir+"/rootfs", 0))
		check(os.RemoveAll(dir))
	}
}

// overlay returns a new directory, whose rootfs is a writable view of lower.
func (b bench) overlay(lower string) string {
	dir := b.dir()
	for _, name := range []string{"rootfs", "upper", "work"} {
		check(os.Mkdir(dir+"/"+name, 0o755))
	}
	check(unix.Mount("overlay", dir+"/rootfs", "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, dir)))
	return dir
}

// verify makes sure that what is timed does its job.
func (b bench) verify(image *sim.Host, s setup) {
	dir, remove := b.bundle(image, s.config("/probe", "load", "libcuda.so.1"))
	defer remove()
	if output := s.start(dir); len(output) == 0 || bytes.Contains(output, []byte("missing")) == s.hasDriver {
		check(fmt.Errorf("%s: the container says %q", s.name, output))
	}
}

// pause lets the kernel finish with the start before, which would slow the next.
func pause() { time.Sleep(30 * time.Millisecond) }
