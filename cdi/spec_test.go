package cdi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	library "tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

func gpu(name string, change ...func(*devices.Device)) devices.Device {
	d := devices.Device{Kind: "vendor.com/gpu", Name: name, Access: devices.Access{Nodes: []string{"/dev/gpu" + name}}}
	for _, apply := range change {
		apply(&d)
	}
	return d
}

func lost(d *devices.Device)  { d.Health = &devices.Health{State: devices.Lost} }
func split(d *devices.Device) { d.Split = true }
func onBus(d *devices.Device) { d.PCI = &devices.PCI{Address: "0000:3b:00.0"} }
func part(d *devices.Device)  { d.Partition = &devices.Partition{Parent: d.Name[:1]} }
func listed(d *devices.Device) {
	d.ListItems = []devices.ListItem{{Variable: "VISIBLE", Value: d.Name}}
}

func alias(names ...string) func(*devices.Device) {
	return func(d *devices.Device) { d.Aliases = names }
}

func testKind() devices.Kind {
	return devices.Kind{
		Name:   "vendor.com/gpu",
		Shared: devices.Access{Nodes: []string{"/dev/ctl"}, Env: map[string]string{"B": "2", "A": "1"}},
		Rules:  rules.Rules{Format: rules.Format, Kind: "vendor.com/gpu"},
	}
}

func mustMake(t *testing.T, kind devices.Kind, options Options, all ...devices.Device) *specs.Spec {
	t.Helper()
	options.HookPath = "/usr/bin/davit-hook"
	spec, err := Make(kind, all, options)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

// nodesByName spells a spec as "NAME=NODE,NODE ...", without the nodes' common prefix.
func nodesByName(spec *specs.Spec) string {
	if spec == nil {
		return "no spec"
	}
	var entries []string
	for _, device := range spec.Devices {
		if device.Name == "monitor" {
			continue // TestExclusiveDevices has it
		}
		var nodes []string
		for _, node := range device.ContainerEdits.DeviceNodes {
			nodes = append(nodes, strings.TrimPrefix(node.Path, "/dev/gpu"))
		}
		if hookcall.RefusalIn(device.ContainerEdits) != "" {
			nodes = []string{"refused"}
		}
		entries = append(entries, device.Name+"="+strings.Join(nodes, ","))
	}
	return strings.Join(entries, " ")
}

func cordoned(d *devices.Device) { d.Cordon = &devices.Cordon{} }

func TestNames(t *testing.T) {
	type list = []devices.Device
	for name, c := range map[string]struct {
		all  list
		want string
	}{
		"no device":                             {nil, "no spec"},
		"only a lost one":                       {list{gpu("0", lost)}, "0=refused all=refused"},
		"one is lost":                           {list{gpu("0", lost), gpu("1")}, "1=1 0=refused all=refused"},
		"a lost one is cordoned":                {list{gpu("0", lost, cordoned), gpu("1")}, "1=1 0=refused all=1"},
		"the only one is cordoned":              {list{gpu("0", cordoned)}, "0=refused all=refused"},
		"a lost one's address is another's now": {list{gpu("0", lost, onBus), gpu("1", onBus)}, "1=1 0000:3b:00.0=1 0=refused all=refused"},
		"a lost part of a whole device":         {list{gpu("0"), gpu("0:0", part, lost)}, "0=0 0:0=refused all=0"},
		"split":                                 {list{gpu("0", split), gpu("0:0", part), gpu("1")}, "0=0 0:0=0:0 1=1 all=0:0,1"},
		"fixed parts":                           {list{gpu("0"), gpu("0:0", part)}, "0=0 0:0=0:0 all=0"},
		"split but empty":                       {list{gpu("0", split)}, "0=0"},
		"an address goes to the whole device": {
			list{gpu("0", onBus), gpu("0:0", part, onBus)}, "0=0 0000:3b:00.0=0 0:0=0:0 all=0",
		},
		"a partition's own alias":   {list{gpu("0"), gpu("0:0", part, alias("v"))}, "0=0 0:0=0:0 v=0:0 all=0"},
		"a shared alias is dropped": {list{gpu("0", alias("x")), gpu("1", alias("x"))}, "0=0 1=1 all=0,1"},
		"a repeated alias":          {list{gpu("0", alias("x", "y", "x"))}, "0=0 x=0 y=0 all=0"},
		"taken and invalid aliases": {list{gpu("0", alias("all", "1", "a b")), gpu("1")}, "0=0 1=1 all=0,1"},
	} {
		if got := nodesByName(mustMake(t, testKind(), Options{}, c.all...)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOptionalNodesAreNotInAll(t *testing.T) {
	kind := testKind()
	kind.Optional = []devices.Optional{{Name: "switch", Access: devices.Access{Nodes: []string{"/dev/gpuS"}}}}
	if got := nodesByName(mustMake(t, kind, Options{}, gpu("0", alias("switch")))); got != "0=0 all=0 switch=S" {
		t.Errorf("got %q", got)
	}
}

func TestOptions(t *testing.T) {
	moved := gpu("0")
	moved.Model = "X"
	moved.ContainerPaths = map[string]string{"/dev/gpu0": "/dev/inside"}
	groups := map[string]uint32{"/dev/gpu0": 44}
	plain := &Plain{
		Mounts:      []*specs.Mount{{HostPath: "/lib/a.so", ContainerPath: "/lib/a.so"}},
		NodeAliases: map[string][]string{"/dev/gpu0": {"/dev/by-path/0"}},
	}
	for name, c := range map[string]struct {
		options      Options
		want, absent string
	}{
		"default version":  {Options{}, `"cdiVersion":"0.5.0"`, "annotations"},
		"node":             {Options{}, `{"path":"/dev/inside","hostPath":"/dev/gpu0","fileMode":438}`, "bind"},
		"sorted variables": {Options{}, `"env":["A=1","B=2"]`, "additionalGids"},
		"hook":             {Options{}, `"hookName":"createRuntime","path":"/usr/bin/davit-hook"`, "/lib/a.so"},
		"annotations":      {Options{Version: "0.6.0", NodeGroups: groups}, `{"model":"X","name":"0"}`, "Gids"},
		"groups":           {Options{Version: "0.7.0", NodeGroups: groups}, `"additionalGids":[44]`, "uuid"},
		"bound nodes":      {Options{BindNodes: true}, `"/dev/inside","options":["bind","nosuid"]`, `"path":"/dev/i`},
		"plain mounts":     {Options{Plain: plain}, `"containerPath":"/lib/a.so"`, "hooks"},
		"plain aliases":    {Options{Plain: plain}, `{"path":"/dev/by-path/0","hostPath":"/dev/gpu0"`, "tmpfs"},
	} {
		got, _ := json.Marshal(mustMake(t, testKind(), c.options, moved))
		if !strings.Contains(string(got), c.want) || strings.Contains(string(got), c.absent) {
			t.Errorf("%s: want %s and no %s in %s", name, c.want, c.absent, got)
		}
	}
}

func TestListVariables(t *testing.T) {
	both := []devices.Device{gpu("0", listed), gpu("1", listed)}
	all := mustMake(t, testKind(), Options{}, both...).Devices[2].ContainerEdits
	if !slices.Contains(all.Env, "VISIBLE=0,1") || len(all.Mounts) != 1 {
		t.Errorf("all has %q and %d mounts", all.Env, len(all.Mounts))
	}
	// Without the hook, two single devices would silently leave the container with the last one's list.
	if got := nodesByName(mustMake(t, testKind(), Options{Plain: &Plain{}}, both...)); got != "all=0,1" {
		t.Errorf("a plain spec has %q", got)
	}
}

func TestInvalidInput(t *testing.T) {
	type input struct {
		kind    devices.Kind
		all     []devices.Device
		options Options
	}
	for want, spoil := range map[string]func(*input){
		"not a kind like":       func(in *input) { in.kind.Name = "gpu" },
		"two devices are named": func(in *input) { in.all = append(in.all, gpu("0")) },
		"invalid character":     func(in *input) { in.all[0].Name = "a b" },
		"invalid version":       func(in *input) { in.options.Version = "9.9.9" },
		"driver rules":          func(in *input) { in.kind.Rules.Root = "relative" },
	} {
		in := input{testKind(), []devices.Device{gpu("0")}, Options{HookPath: "/hook"}}
		spoil(&in)
		if _, err := Make(in.kind, in.all, in.options); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheLibraryReadsWhatEncodeWrites(t *testing.T) {
	spec := mustMake(t, testKind(), Options{}, gpu("0", onBus, listed))
	for format, start := range map[Format]string{JSON: "{\n", YAML: "---\n"} {
		data, err := Encode(spec, format)
		file := filepath.Join(t.TempDir(), "spec."+string(format))
		if err := errors.Join(err, os.WriteFile(file, data, 0o644)); err != nil {
			t.Fatal(err)
		}
		read, err := library.ReadSpec(file, 0)
		if err != nil || !reflect.DeepEqual(read.Spec, spec) || !strings.HasPrefix(string(data), start) {
			t.Errorf("%v, from\n%s", err, data)
		}
	}
}

func TestEditsGiveExactlyTheDevicesThatAreNamed(t *testing.T) {
	const name = "vendor.com/gpu"
	kind := devices.Kind{Name: name, Rules: rules.Rules{Format: rules.Format, Kind: name}}
	// `all` would leave this one out, and a spec would add a hook for it.
	part := devices.Device{Kind: name, Name: "0:1", Exclusive: true, Partition: &devices.Partition{Parent: "0"}}
	part.Nodes = []string{"/dev/part1"}
	shared, own, err := Edits(kind, []devices.Device{part}, Options{HookPath: "/hook"})
	if err != nil || len(shared.Hooks) != 1 || len(own.Hooks) != 0 || len(own.DeviceNodes) != 1 {
		t.Errorf("got %+v, %+v, %v", shared, own, err)
	}
	lost := devices.Device{Kind: name, Name: "1", Health: &devices.Health{State: devices.Lost}}
	if _, _, err := Edits(kind, []devices.Device{part, lost}, Options{HookPath: "/hook"}); err == nil {
		t.Error("a lost device is left out without a word")
	}
}
