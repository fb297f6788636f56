// Package safety holds the promises of docs/security.md, on roots and files that the tests make.
package safety

import (
	"encoding/json"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	secret   = "canary-secret"
	version  = "550.163.01"
	loadCUDA = "load libcuda.so.1"
	hostCUDA = "libcuda.so." + version
)

// mode is one way in which the hook comes to work on an image.
type mode struct {
	name, runtime       string
	readOnly, oldKernel bool
}

var modes = []mode{
	{name: "wrapper", runtime: "runc"},
	{name: "precreate", runtime: "crun", readOnly: true},
	{name: "wrapper", runtime: "crun", oldKernel: true},
	{name: "prestart", runtime: "runc"},
	{name: "CDI", runtime: "runc"},
}

// scene is a host with two kinds, and a canary tree that no container may change or see.
type scene struct {
	*rig.Rig
	mode
	t      *testing.T
	canary *sim.Host
}

func inEveryMode(t *testing.T, test func(s scene)) {
	for _, m := range modes {
		t.Run(m.name+" under "+m.runtime, func(t *testing.T) {
			t.Parallel()
			test(newScene(t, m))
		})
	}
}

func newScene(t *testing.T, m mode) scene {
	s := scene{rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, Declared: &sim.Declared{Numbers: []int{0}}}), m, t, &sim.Host{Root: rig.Dir(t)}}
	s.Host.Configure("runtime", "[runtime]\nprogram = \""+m.runtime+"\"\n")
	s.Host.Mkdir("/tmp/nvidia-mps")
	if m.oldKernel {
		s.Generate("--hook-path", rig.OldKernelHook(t))
	} else {
		s.Generate()
	}
	// This content is a valid cache and a list of directories, so that any read of it would be copied into the container.
	cache := ldcache.Cache{Entries: []ldcache.Entry{{Name: secret, Path: "/" + secret}}}
	for _, name := range []string{"file", "ld.so.cache", "ld.so.conf", "nvidia-smi", "libcuda.so.1", "libcuda.so.470.57.02", "ld-musl-x86_64.path", "ld-musl-aarch64.path"} {
		s.canary.Write(name, string(cache.Bytes()))
	}
	rig.Check(t, s.canary.Err())
	return s
}

// config asks for a device of each kind.
func (s scene) config(root *sim.Host, command ...string) *oci.Spec {
	config := rig.Config(root.Root, command...)
	config.Root.Readonly = s.readOnly
	config.Process.Env = append(config.Process.Env, "DAVIT_DEVICES=nvidia.com/gpu=0,vendor.com/gpu=0")
	return config
}

func (s scene) start(config *oci.Spec) (string, error) {
	s.t.Helper()
	hook := rig.Bin(s.t, "davit-hook")
	switch s.name {
	case "wrapper":
		return s.RunBundle(rig.Bin(s.t, "davit-runtime"), config)
	case "precreate":
		edited := s.Must("sh", "-c", `"$0" precreate <"$1/config.json"`, hook, rig.Bundle(s.t, config))
		config = new(oci.Spec)
		rig.Check(s.t, json.Unmarshal([]byte(edited), config))
	case "CDI":
		specs, err := cdi.NewCache(cdi.WithSpecDirs(s.Path("/run/cdi")), cdi.WithAutoRefresh(false))
		rig.Check(s.t, err)
		_, err = specs.InjectDevices(config, "nvidia.com/gpu=0", "vendor.com/gpu=0")
		rig.Check(s.t, err)
	default:
		config.Hooks.CreateRuntime = []oci.Hook{{Path: hook, Args: []string{"davit-hook", "prestart"}}}
	}
	return s.RunBundle(s.runtime, config)
}

func (s scene) expect(root *sim.Host, want rig.Answers, adjust ...func(*oci.Spec)) {
	s.t.Helper()
	config := s.config(root, want.Command()...)
	for _, change := range adjust {
		change(config)
	}
	output, err := s.start(config)
	rig.Check(s.t, err)
	want.Compare(s.t, output)
}

// mounts are the machine's own, which stand for the host's.
func (s scene) mounts() string { return s.Must("cat", "/proc/self/mountinfo") }

func (s scene) wantNoNewMounts(before string) {
	s.t.Helper()
	for line := range strings.Lines(s.mounts()) {
		if !strings.Contains(before, line) {
			s.t.Errorf("a mount reached the host: %s", line)
		}
	}
}
