package plan

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

const firstUUID = "GPU-45cbf7b3-f919-7228-7a26-b06628ebefa1"

// strictHost writes a config that serves no variables, and specs with lists, a limiter and management nodes.
// It returns the spec directory, which holds the config too, and the markers of the listed devices.
func strictHost(t *testing.T) (dir string, markers []string) {
	dir = t.TempDir()
	access := func(node string) devices.Access { return devices.Access{Nodes: []string{node}} }
	nvidia := devices.Kind{
		Name:   "nvidia.com/gpu",
		Shared: devices.Access{Nodes: []string{"/dev/full"}, Env: map[string]string{"NVIDIA_VISIBLE_DEVICES": "void"}},
		Optional: []devices.Optional{
			{Name: "mig-config", Access: access("/dev/random")}, {Name: "gds", Access: access("/dev/urandom")},
			{Name: "imex-0", Access: access("/dev/urandom")},
		},
	}
	listed := devices.Kind{Name: "vendor.com/gpu", Rules: rules.Rules{
		CheckLists: true, Limiter: &rules.Limiter{Library: "/l.so", MemoryEnv: "MEM", MemoryUnit: 1, ComputeEnv: "SM"},
	}}
	members := map[string][]devices.Device{
		nvidia.Name: {{Name: "0", UUID: firstUUID, Access: access("/dev/null")}, {Name: "1", Access: access("/dev/zero")}},
	}
	for _, name := range []string{"0", "1", "2"} {
		device := devices.Device{Kind: listed.Name, Name: name, ListItems: []devices.ListItem{{Variable: "LIST", Value: name}}}
		members[listed.Name] = append(members[listed.Name], device)
		markers = append(markers, envlist.Markers(device)...)
	}
	content := map[string][]byte{"config.toml": []byte(
		"[requests]\nallow_variables = false\n[kind.\"vendor.com/gpu\"]\nrequest_env = \"VENDOR_GPUS\"\n")}
	for _, kind := range []devices.Kind{nvidia, listed} {
		kind.Rules.Format = rules.Format
		kind.Rules.Kind = kind.Name
		spec, err := cdi.Make(kind, members[kind.Name], cdi.Options{HookPath: "/hook"})
		if err != nil {
			t.Fatal(err)
		}
		content[specdir.FileName(kind.Name, "json")], _ = json.Marshal(spec)
	}
	for name, data := range content {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir, markers
}

// choice is what an operator types.
type choice struct {
	env, devices []string
	annotations  map[string]string
	gpus         string
}

// start returns the config that an engine makes of the choice and an image's variables.
func (c choice) start(t *testing.T, cache *library.Cache, image []string) *ocispec.Spec {
	container := &ocispec.Spec{Process: &ocispec.Process{Env: envlist.With(image, c.env)}, Annotations: c.annotations}
	if c.gpus != "" {
		container.Process.Env = append(container.Process.Env, "NVIDIA_VISIBLE_DEVICES="+c.gpus)
		container.Hooks = &ocispec.Hooks{Prestart: []ocispec.Hook{{Path: "/usr/bin/" + hookcall.GPUsHook}}}
	}
	if _, err := cache.InjectDevices(container, c.devices...); err != nil {
		t.Fatal(err)
	}
	return container
}

// imageVariables returns some of the variables that Davit reads or sets, with values that mean something to it.
func imageVariables(random *rand.Rand, markers []string) []string {
	names := []string{
		"DAVIT_DEVICES", "DAVIT_TEMPLATE", "DAVIT_MEMORY_LIMIT", "DAVIT_COMPUTE_LIMIT", "DAVIT_UNLIMITED", "DAVIT_CONFIG",
		"DAVIT_SPEC_DIRS", "DAVIT_LIST_1", "DAVIT_RANK_1", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
		"NVIDIA_MIG_CONFIG_DEVICES", "NVIDIA_GDS", "NVIDIA_IMEX_CHANNELS", "NVIDIA_DISABLE_REQUIRE", "AMD_VISIBLE_DEVICES",
		"ASCEND_VISIBLE_DEVICES", "ASCEND_RUNTIME_OPTIONS", "VENDOR_GPUS", "DOCKER_RESOURCE_GPU", "DOCKER_RESOURCE_OTHER",
		"KUBERNETES_SERVICE_HOST", "LIST", "MEM", "SM",
	}
	values := []string{
		"", "all", "none", "void", "0", "1", "0-2", "enabled", "compute", "display", "99", "nodrv", "GPU-45cb",
		"nvidia.com/gpu=all", "nvidia.com/gpu=mig-config", "vendor.com/gpu=2", "MODE=image", "MEM=99999", "LD_PRELOAD=",
		"LIST=2", "LIST=0.1",
	}
	// These each would change a container that is not under the strict setting.
	aimed := append([]string{
		"NVIDIA_GDS=enabled",
		"NVIDIA_VISIBLE_DEVICES=all", "VENDOR_GPUS=all", "DAVIT_DEVICES=none", "DAVIT_DEVICES=vendor.com/gpu=2",
		"DAVIT_MEMORY_LIMIT=99", "DAVIT_LIST_1=MODE=image", "DOCKER_RESOURCE_GPU=all",
	}, markers...)
	var image []string
	for range 1 + random.IntN(4) {
		pair := names[random.IntN(len(names))] + "=" + values[random.IntN(len(values))]
		if random.IntN(3) == 0 {
			pair = aimed[random.IntN(len(aimed))]
		}
		image = envlist.With(image, []string{pair})
	}
	return image
}

func TestUnderTheStrictSettingNoImageVariableChangesAContainer(t *testing.T) {
	dir, markers := strictHost(t)
	cache, err := library.NewCache(library.WithSpecDirs(dir), library.WithAutoRefresh(false))
	if err != nil {
		t.Fatal(err)
	}
	flags := []string{"--config=" + dir + "/config.toml", "--spec-dir=" + dir}
	limited := map[string]string{"davit.dev/memory-limit": "1000", "davit.dev/compute-limit": "30"}
	for title, c := range map[string]choice{
		"nothing":           {},
		"--device":          {devices: []string{"nvidia.com/gpu=0"}},
		"a merged list":     {devices: []string{"vendor.com/gpu=0", "vendor.com/gpu=1"}},
		"limits":            {devices: []string{"vendor.com/gpu=0"}, annotations: limited},
		"a limiter's own":   {devices: []string{"vendor.com/gpu=0"}, env: []string{"MEM=100", "LD_PRELOAD=/l.so"}},
		"an annotation":     {annotations: map[string]string{"cdi.k8s.io/x": "vendor.com/gpu=1,nvidia.com/gpu=1"}},
		"--gpus":            {gpus: "1"},
		"--gpus and device": {gpus: "0", devices: []string{"vendor.com/gpu=1"}},
		"Swarm":             {env: []string{"DOCKER_RESOURCE_GPU=" + firstUUID[:12]}},
	} {
		t.Run(title, func(t *testing.T) {
			c.env = append(c.env, "MODE=operator")
			want, err := serve(c.start(t, cache, nil), flags...)
			if err != nil {
				t.Fatal(err)
			}
			const images = 250
			random := rand.New(rand.NewPCG(1, 2))
			started := 0
			for range images {
				image := imageVariables(random, markers)
				// An image may keep its own container from starting, as it can in many ways.
				if got, err := serve(c.start(t, cache, image), flags...); err == nil {
					started++
					compareContainers(t, image, got, want)
				}
			}
			if started < images/3 {
				t.Errorf("only %d of %d containers started", started, images)
			}
		})
	}
}

// compareContainers allows one difference: got has those of the image's variables that want does not set.
func compareContainers(t *testing.T, image []string, got, want *ocispec.Spec) {
	t.Helper()
	effective := func(env []string) []string { return slices.Sorted(slices.Values(envlist.With(nil, env))) }
	wantEnv := effective(slices.Concat(image, want.Process.Env))
	if gotEnv := effective(got.Process.Env); !slices.Equal(gotEnv, wantEnv) {
		t.Fatalf("%q gives the variables\n%q, want\n%q", image, gotEnv, wantEnv)
	}
	rest := func(container ocispec.Spec) string {
		container.Process = nil
		encoded, _ := json.Marshal(container)
		return string(encoded)
	}
	if rest(*got) != rest(*want) {
		t.Fatalf("%q gives\n%s, want\n%s", image, rest(*got), rest(*want))
	}
}
