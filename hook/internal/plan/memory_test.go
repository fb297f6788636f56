package plan

import (
	"fmt"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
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
		{"xx.com/gpu", "", nil, "[] <nil>"},
		{"davit.dev/rdma", "DAVIT_MEMORY_LIMIT=1000", nil, "[] <nil>"},
		{"xx.com/gpu", "", onlyFor(), "[{{2000 <nil>} [/dev/a /dev/added /dev/b]}] <nil>"},
		{"xx.com/gpu", "", onlyFor("/dev/b", "/dev/c"), "[{{2000 <nil>} [/dev/b]}] <nil>"},
		{"xx.com/gpu", "", onlyFor("/dev/c"), "[] <nil>"},
		{"xx.com/gpu", "DAVIT_MEMORY_LIMIT=3000", onlyFor("/dev/c"), "[{{3000 <nil>} [/dev/a /dev/added /dev/b]}] <nil>"},
		{"xx.com/gpu", "DAVIT_MEMORY_LIMIT=3000", onlyFor("/dev/b"), "is over this host's default"},
		{"xx.com/gpu", "DAVIT_MEMORY_LIMIT=1000", onlyFor("/dev/b"), "{{1000 <nil>} [/dev/a /dev/added /dev/b]}] <nil>"},
	} {
		container := &oci.Container{Mounts: []ocispec.Mount{{Destination: "/dev/b"}}}
		container.Linux.Devices = []ocispec.LinuxDevice{{Path: "/dev/a"}}
		container.Process.Env = strings.Fields(c.env)
		added := oci.Edits{Nodes: []oci.Node{{Path: "/dev/added"}}}
		start := Start{Config: container, Added: added, Options: Options{ConfigFile: "/dev/null"}}
		limits, err := start.Limit(rules.Rules{Kind: c.kind, MemoryLimit: c.allowed})
		if got := fmt.Sprint(limits.ForDriver, err); !strings.Contains(got, c.want) {
			t.Errorf("%s, %s, %v: got %s, want %s", c.kind, c.env, c.allowed, got, c.want)
		}
	}
}

func planLimits(env string, devices []string, kinds ...rules.Rules) (*planner, error) {
	container := &oci.Container{}
	container.Process.Env = strings.Fields(env)
	p := newPlanner(container, Options{EditsConfig: true})
	p.plan.Devices = devices
	for _, r := range kinds {
		p.plan.Drivers = append(p.plan.Drivers, oci.Driver{Apply: &hookcall.Apply{Rules: r}})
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
	p.Process.Env = envlist.With(p.Process.Env, p.plan.Env)
	if p.variable("MEM") != "1000" {
		t.Errorf("the limiter gets %q", p.Process.Env)
	}
	start := Start{Config: p.Container, Options: Options{ConfigFile: "/dev/null"}}
	if _, err := start.Limit(preloaded); err != nil {
		t.Errorf("the limiter's hook says: %v", err)
	}
	if limits, err := start.Limit(driven); err != nil || len(limits.ForDriver) != 1 || limits.ForDriver[0].Bytes != 1000 {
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
