package ociconfig

import (
	"fmt"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

func TestDriverLimits(t *testing.T) {
	onlyFor := func(nodes ...string) *rules.MemoryLimit { return &rules.MemoryLimit{DefaultBytes: 2000, Nodes: nodes} }
	for _, c := range []struct {
		kind, env string
		allowed   *rules.MemoryLimit
		want      string
	}{
		{"x.com/gpu", "", nil, "[] <nil>"},
		{"davit.dev/rdma", "DAVIT_MEMORY_LIMIT=1000", nil, "[] <nil>"},
		{"x.com/gpu", "", onlyFor(), "[{{2000 <nil>} [/dev/a /dev/added /dev/b]}] <nil>"},
		{"x.com/gpu", "", onlyFor("/dev/b", "/dev/c"), "[{{2000 <nil>} [/dev/b]}] <nil>"},
		{"x.com/gpu", "", onlyFor("/dev/c"), "[] <nil>"},
		{"x.com/gpu", "DAVIT_MEMORY_LIMIT=3000", onlyFor("/dev/c"), "[{{3000 <nil>} [/dev/a /dev/added /dev/b]}] <nil>"},
		{"x.com/gpu", "DAVIT_MEMORY_LIMIT=3000", onlyFor("/dev/b"), "is over this host's default"},
		{"x.com/gpu", "DAVIT_MEMORY_LIMIT=1000", onlyFor("/dev/b"), "{{1000 <nil>} [/dev/a /dev/added /dev/b]}] <nil>"},
	} {
		container := &Container{Mounts: []oci.Mount{{Destination: "/dev/b"}}}
		container.Linux.Devices = []oci.LinuxDevice{{Path: "/dev/a"}}
		container.Process.Env = strings.Fields(c.env)
		limits, err := container.DriverLimits(rules.Rules{Kind: c.kind, MemoryLimit: c.allowed},
			&Edits{Nodes: []Node{{Path: "/dev/added"}}}, Options{ConfigFile: "/dev/null"})
		if got := fmt.Sprint(limits.All, err); !strings.Contains(got, c.want) {
			t.Errorf("%s, %s, %v: got %s, want %s", c.kind, c.env, c.allowed, got, c.want)
		}
	}
}

func planLimits(env string, devices []string, kinds ...rules.Rules) (*planner, error) {
	p := &planner{Container: &Container{}, options: Options{EditsConfig: true}, edits: Edits{Devices: devices}}
	p.Process.Env = strings.Fields(env)
	p.asking = p.Asking()
	for _, r := range kinds {
		p.calls = append(p.calls, hookcall.Call{Rules: r})
	}
	return p, p.addLimits()
}

func TestALimitReachesBothALimiterAndADriver(t *testing.T) {
	preloaded := rules.Rules{Kind: "x.com/xpu", Limiter: &rules.Limiter{Library: "/l.so", MemoryEnv: "MEM", MemoryUnit: 1}}
	driven := rules.Rules{Kind: "nvidia.com/gpu"}
	p, err := planLimits("DAVIT_MEMORY_LIMIT=1000", nil, preloaded, driven, rules.Rules{Kind: "davit.dev/rdma"})
	if err != nil {
		t.Fatal(err)
	}
	p.Process.Env = envlist.With(p.Process.Env, p.edits.Env)
	if p.variable("MEM") != "1000" {
		t.Errorf("the limiter gets %q", p.Process.Env)
	}
	o := Options{ConfigFile: "/dev/null"}
	if _, err := p.DriverLimits(preloaded, nil, o); err != nil {
		t.Errorf("the limiter's hook says: %v", err)
	}
	if limits, err := p.DriverLimits(driven, nil, o); err != nil || len(limits.All) != 1 || limits.All[0].Bytes != 1000 {
		t.Errorf("the driver gets %v, %v", limits, err)
	}
}

func TestALimitWithoutAHook(t *testing.T) {
	const limit = "DAVIT_MEMORY_LIMIT=1G "
	for _, c := range []struct{ env, devices, want string }{
		{limit, "", "has no device"},
		{limit, "davit.dev/rdma=mlx5_0", "has no device"},
		{limit + "DAVIT_HOST_GPUS=0", "", "<nil>"},
		{limit + "DAVIT_HOST_GPUS=0", "nvidia.com/gpu=0", "nvidia.com/gpu=0 lacks the ability"},
		{"NVIDIA_GPU_MEMORY_LIMIT=1", "nvidia.com/gpu=0", "NVIDIA_GPU_MEMORY_LIMIT cannot be enforced"},
		{"NVIDIA_GPU_MEMORY_LIMIT=1", "amd.com/gpu=0", "<nil>"},
	} {
		if _, err := planLimits(c.env, strings.Fields(c.devices)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, %s: got %v, want %s", c.env, c.devices, err, c.want)
		}
	}
}
