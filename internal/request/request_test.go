package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

const uuid = "GPU-45cbf7b3"

// fakeHost has every kind but Intel's. The engine has given the container the devices in given, such as a.com/b=0.
func fakeHost(given ...string) Host {
	return Host{
		Variables: map[string]devicename.Kind{"VENDOR_VISIBLE_DEVICES": "vendor.com/gpu", "MY_GPUS": "nvidia.com/gpu"},
		KindOf: func(name string) (devicename.Kind, error) {
			if name != uuid {
				return "", errors.New("unknown")
			}
			return hookcall.NVIDIAKind, nil
		},
		AnyGPU: func(name string) ([]string, error) { return []string{"amd.com/gpu=" + name}, nil },
		LookUp: func(q Request, earlier []Request) Supply {
			if strings.HasPrefix(string(q.Kind), "intel.com/") {
				return Supply{LacksKind: true, Err: errors.New("no such kind")}
			}
			has := slices.Concat(given, slices.Concat(lists.Map(earlier, qualified)...))
			return Supply{
				ByEngine: slices.ContainsFunc(given, func(name string) bool { return strings.HasPrefix(name, string(q.Kind)) }),
				Adds: len(q.Names) == 0 ||
					slices.ContainsFunc(qualified(q), func(name string) bool { return !slices.Contains(has, name) }),
			}
		},
		Permit: func(Request) error { return nil },
	}
}

func qualified(q Request) []string {
	return lists.Map(q.Names, func(name string) string { return string(q.Kind) + "=" + name })
}

func summary(c Container, h Host) string {
	all, err := Choose(c, h)
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, q := range all {
		part := string(q.Kind) + "=" + strings.Join(append(q.Names, q.Optional...), ",")
		if q.NoDriver {
			part += " nodriver"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func matches(got, want string) bool {
	return got == want || strings.HasPrefix(want, "error") && strings.HasPrefix(got, want)
}

func TestVariablesAsUsersWriteThem(t *testing.T) {
	for env, want := range map[string]string{
		"NVIDIA_VISIBLE_DEVICES= 0, 2:1 ,":                                     "nvidia.com/gpu=0,2:1",
		`NVIDIA_VISIBLE_DEVICES="ALL"`:                                         "nvidia.com/gpu=ALL",
		"NVIDIA_VISIBLE_DEVICES=none":                                          "nvidia.com/gpu=",
		"NVIDIA_VISIBLE_DEVICES=Void":                                          "",
		"NVIDIA_VISIBLE_DEVICES=":                                              "",
		"NVIDIA_VISIBLE_DEVICES=all|NVIDIA_VISIBLE_DEVICES=1":                  "nvidia.com/gpu=1",
		"NVIDIA_VISIBLE_DEVICES=nvidia.com/gpu=3":                              "nvidia.com/gpu=3",
		"NVIDIA_VISIBLE_DEVICES=0|NVIDIA_MOFED=enabled|NVIDIA_IMEX_CHANNELS=7": "nvidia.com/gpu=0,imex-7,infiniband",
		"ASCEND_VISIBLE_DEVICES=0-2,5,Ascend910-7":                             "ascend.com/npu=0,1,2,5,7",
		"ASCEND_VISIBLE_DEVICES=100|ASCEND_RUNTIME_OPTIONS=nodrv, VIRTUAL":     "ascend.com/npu=v100 nodriver",
		"ASCEND_VISIBLE_DEVICES=all|ASCEND_RUNTIME_OPTIONS=VIRTUAL":            "ascend.com/npu=vall",
		"ASCEND_VISIBLE_DEVICES=Ascend310P-2c-101-3":                           "ascend.com/npu=v101",
		"ASCEND_VISIBLE_DEVICES=3-1":                                           "error: ASCEND_VISIBLE_DEVICES: the range 3-1 runs backwards",
		"AMD_VISIBLE_DEVICES=0-1|VENDOR_VISIBLE_DEVICES=all":                   "vendor.com/gpu=all; amd.com/gpu=0,1",
		"DAVIT_DEVICES=aa.com/bb=0, AA.com/BB=1|NVIDIA_VISIBLE_DEVICES=all":    "aa.com/bb=0,1",
		"DAVIT_DEVICES=none|NVIDIA_VISIBLE_DEVICES=all":                        "",
		"DAVIT_DEVICES=0":                                                      `error: DAVIT_DEVICES: "0" is not a device`,
	} {
		if got := summary(Container{Env: strings.Split(env, "|")}, fakeHost()); !matches(got, want) {
			t.Errorf("%s: got %q, want %q", env, got, want)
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
		all, _ := Choose(Container{Env: []string{"NVIDIA_VISIBLE_DEVICES=0", "NVIDIA_REQUIRE_CUDA=cuda>=99", "NVIDIA_DISABLE_REQUIRE=" + skip}}, fakeHost())
		if len(all[0].Requirements) != want {
			t.Errorf("NVIDIA_DISABLE_REQUIRE=%s leaves %v", skip, all[0].Requirements)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("NVIDIA_VISIBLE_DEVICES=0-3,all\nNVIDIA_REQUIRE_X=cuda>=1 a=b,c<2\nNVIDIA_IMEX_CHANNELS=1", "")
	f.Add("ASCEND_VISIBLE_DEVICES=Ascend910-1\nASCEND_RUNTIME_OPTIONS=VIRTUAL\nDAVIT_DEVICES=", "aa.com/bb=0")
	f.Fuzz(func(t *testing.T, env, annotation string) {
		all, err := Choose(Container{Env: strings.Split(env, "\n"), Annotations: map[string]string{annotationPrefix + "x": annotation}}, fakeHost())
		for _, q := range all {
			// The kind becomes part of a file's name.
			if err == nil && (strings.Count(string(q.Kind), "/") != 1 || len(q.Names) > 2*maxEntries) {
				t.Errorf("took %s", fmt.Sprint(q.Kind, len(q.Names)))
			}
			for _, requirement := range q.Requirements {
				_ = requirement.Check(h100)
			}
		}
	})
}
