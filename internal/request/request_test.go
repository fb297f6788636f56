package request

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/spec/hookcall"
)

const uuid = "GPU-45cbf7b3"

var testHost = Host{
	Variables: map[string]string{"VENDOR_VISIBLE_DEVICES": "vendor.com/gpu", "MY_GPUS": "nvidia.com/gpu"},
	KindOf: func(name string) (string, error) {
		if name != uuid {
			return "", errors.New("unknown")
		}
		return hookcall.NVIDIAKind, nil
	},
}

func summary(c Container, h Host) string {
	all, err := Read(c, h)
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, q := range all {
		part := q.Kind + "=" + strings.Join(append(q.Names, q.Optional...), ",")
		for flag, set := range map[string]bool{" lenient": q.Lenient, " nodriver": q.NoDriver, " lost": q.Overwritten} {
			if set {
				part += flag
			}
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func TestVariablesAsUsersWriteThem(t *testing.T) {
	for env, want := range map[string]string{
		"NVIDIA_VISIBLE_DEVICES= 0, 2:1 ,":                                     "nvidia.com/gpu=0,2:1",
		`NVIDIA_VISIBLE_DEVICES="ALL"`:                                         "nvidia.com/gpu=ALL lenient",
		"NVIDIA_VISIBLE_DEVICES=none":                                          "nvidia.com/gpu= lenient",
		"NVIDIA_VISIBLE_DEVICES=Void":                                          "",
		"NVIDIA_VISIBLE_DEVICES=":                                              "",
		"NVIDIA_VISIBLE_DEVICES=all|NVIDIA_VISIBLE_DEVICES=1":                  "nvidia.com/gpu=1",
		"NVIDIA_VISIBLE_DEVICES=nvidia.com/gpu=3":                              "nvidia.com/gpu=3",
		"NVIDIA_VISIBLE_DEVICES=0|NVIDIA_MOFED=enabled|NVIDIA_IMEX_CHANNELS=7": "nvidia.com/gpu=0,imex-7,infiniband",
		"NVIDIA_VISIBLE_DEVICES=0|NVIDIA_DRIVER_CAPABILITIES=compte":           `error: NVIDIA_DRIVER_CAPABILITIES: unknown value "compte"`,
		"ASCEND_VISIBLE_DEVICES=0-2,5,Ascend910-7":                             "ascend.com/npu=0,1,2,5,7",
		"ASCEND_VISIBLE_DEVICES=100|ASCEND_RUNTIME_OPTIONS=nodrv, VIRTUAL":     "ascend.com/npu=v100 nodriver",
		"ASCEND_VISIBLE_DEVICES=all|ASCEND_RUNTIME_OPTIONS=VIRTUAL":            "ascend.com/npu=vall",
		"ASCEND_VISIBLE_DEVICES=Ascend310P-2c-101-3":                           "ascend.com/npu=v101",
		"ASCEND_VISIBLE_DEVICES=3-1":                                           "error: ASCEND_VISIBLE_DEVICES: the range 3-1 runs backwards",
		"AMD_VISIBLE_DEVICES=0-1|VENDOR_VISIBLE_DEVICES=all":                   "vendor.com/gpu=all lenient; amd.com/gpu=0,1",
		"DAVIT_DEVICES=a.com/b=0, a.com/b=1|NVIDIA_VISIBLE_DEVICES=all":        "a.com/b=0,1",
		"DAVIT_DEVICES=none|NVIDIA_VISIBLE_DEVICES=all":                        "",
		"DAVIT_DEVICES=0": `error: DAVIT_DEVICES: "0" is not a device`,
	} {
		if got := summary(Container{Env: strings.Split(env, "|")}, testHost); got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

func TestWhichRequestCounts(t *testing.T) {
	const all, swarm = "NVIDIA_VISIBLE_DEVICES=all|", "DOCKER_RESOURCE_NVIDIA-GPU=" + uuid
	annotated := Container{Annotations: map[string]string{"cdi.k8s.io/x": "vendor.com/gpu=0"}}
	gpus := Container{GPUsFlag: true}
	for _, c := range []struct {
		container Container
		strict    bool
		env, want string
	}{
		{env: all + swarm, want: "nvidia.com/gpu=" + uuid},
		{env: "MY_GPUS=1|DAVIT_DEVICES=none|" + swarm, strict: true, want: "nvidia.com/gpu=" + uuid},
		{env: all + "DOCKER_RESOURCE_SSD=2|DOCKER_RESOURCE_GPU=all", want: "nvidia.com/gpu=all lenient"},
		{env: all + "DOCKER_RESOURCE_GPU=GPU-00000000", want: "error: DOCKER_RESOURCE_GPU: unknown"},
		{env: all + "MY_GPUS=1", want: "nvidia.com/gpu=1"},
		{env: all + "MY_GPUS=void", want: ""},
		{env: all + "MY_GPUS=", want: "nvidia.com/gpu=all lenient"},

		{container: annotated, env: all + "VENDOR_VISIBLE_DEVICES=1", want: "vendor.com/gpu=0"},
		{container: annotated, env: "AMD_VISIBLE_DEVICES=1", want: "vendor.com/gpu=0; amd.com/gpu=1"},
		{container: Container{Granted: []string{"amd.com/gpu"}}, env: all + "AMD_VISIBLE_DEVICES=1", want: "nvidia.com/gpu=all lenient"},
		{env: "DAVIT_DEVICES=nvidia.com/gpu=1|NVIDIA_VISIBLE_DEVICES=1", want: "nvidia.com/gpu=1"},
		{env: "DAVIT_DEVICES=nvidia.com/gpu=all|NVIDIA_VISIBLE_DEVICES=1", want: "error: DAVIT_DEVICES and NVIDIA_VISIBLE_DEVICES"},

		{container: gpus, env: all + "MY_GPUS=1|DAVIT_DEVICES=none", want: "nvidia.com/gpu=all"},
		{container: gpus, env: all + "NVIDIA_VISIBLE_DEVICES=void", want: "nvidia.com/gpu=all lost"},
		{container: gpus, env: "NVIDIA_GDS=enabled|" + all, want: "nvidia.com/gpu=all,gds"},
		{container: gpus, env: "NVIDIA_GDS=enabled|" + all, strict: true, want: "error: NVIDIA_GDS asks for further nodes"},
		{container: gpus, env: "NVIDIA_IMEX_CHANNELS=0|" + all, strict: true, want: "error: NVIDIA_IMEX_CHANNELS"},
		{env: all + "AMD_VISIBLE_DEVICES=none", strict: true, want: ""},
	} {
		c.container.Env = strings.Split(c.env, "|")
		host := testHost
		host.Strict = c.strict
		if got := summary(c.container, host); got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%+v, strict %v: got %q, want %q", c.container, c.strict, got, c.want)
		}
	}
}

var h100 = map[string]string{"cuda": "12.4", "driver": "550.163.01", "arch": "9.0", "brand": "nvidia"}

func TestRequirements(t *testing.T) {
	for expression, met := range map[string]bool{
		"": true, "cuda>=12.4": true, "cuda>=12.10": false, "cuda>12.4": false, "cuda=12.4.0": true, "arch>=8.6,brand!=tesla": true,
		"cuda>=12.8 brand=tesla,driver>=550,driver<551": false, "cuda>=12.8 brand=NVIDIA,driver>=550,driver<551": true,
		"unreported>=1": true, "cuda": false, "cuda=>1": false,
	} {
		if err := (Requirement{Expression: expression}).Check(h100); (err == nil) != met {
			t.Errorf("%q: got %v", expression, err)
		}
	}
	for skip, want := range map[string]int{"": 1, "false": 1, "1": 0, "True": 0} {
		all, _ := Read(Container{Env: []string{"NVIDIA_VISIBLE_DEVICES=0", "NVIDIA_REQUIRE_CUDA=cuda>=99", "NVIDIA_DISABLE_REQUIRE=" + skip}}, Host{})
		if len(all[0].Requirements) != want {
			t.Errorf("NVIDIA_DISABLE_REQUIRE=%s leaves %v", skip, all[0].Requirements)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("NVIDIA_VISIBLE_DEVICES=0-3,all\nNVIDIA_REQUIRE_X=cuda>=1 a=b,c<2\nNVIDIA_IMEX_CHANNELS=1", "")
	f.Add("ASCEND_VISIBLE_DEVICES=Ascend910-1\nASCEND_RUNTIME_OPTIONS=VIRTUAL\nDAVIT_DEVICES=", "a.com/b=0")
	f.Fuzz(func(t *testing.T, env, annotation string) {
		all, err := Read(Container{Env: strings.Split(env, "\n"), Annotations: map[string]string{annotationPrefix + "x": annotation}}, testHost)
		for _, q := range all {
			// The kind becomes part of a file's name.
			if err == nil && (strings.Count(q.Kind, "/") != 1 || len(q.Names) > 2*maxEntries) {
				t.Errorf("took %s", fmt.Sprint(q.Kind, len(q.Names)))
			}
			for _, requirement := range q.Requirements {
				_ = requirement.Check(h100)
			}
		}
	})
}
