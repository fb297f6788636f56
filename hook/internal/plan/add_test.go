package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	library "tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text/devicename"
)

// specDir returns a directory with Davit's spec for a kind, whose device 0 has these edits.
func specDir(t *testing.T, kind string, edits specs.ContainerEdits) string {
	dir := t.TempDir()
	spec, err := json.Marshal(specs.Spec{Kind: kind, Devices: []specs.Device{{Name: "0", ContainerEdits: edits}}})
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, specdir.FileName(kind, "json")), spec, 0o644)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func asking(user ocispec.User, env ...string) *ocispec.Spec {
	return &ocispec.Spec{Process: &ocispec.Process{User: user, Env: append(env, "DAVIT_DEVICES=vendor.com/gpu=0")}}
}

// serve does what the precreate hook does.
func serve(container *ocispec.Spec, args ...string) (*ocispec.Spec, error) {
	before, _ := json.Marshal(container)
	parsed, parseErr := oci.Parse(before)
	o, err := ParseFlags(append([]string{"--config=/dev/null"}, args...))
	if err := cmp.Or(parseErr, err); err != nil {
		return nil, err
	}
	o.EditsConfig = true
	planned, err := Make(parsed, o)
	if err != nil {
		return nil, err
	}
	after, err := oci.Edit(before, parsed, &planned.Edits)
	if err != nil || after == nil {
		return container, err
	}
	var served ocispec.Spec
	return &served, json.Unmarshal(after, &served)
}

func TestEditsAreThoseOfTheCDILibrary(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(fifo, 0o640); err != nil {
		t.Fatal(err)
	}
	mode := new(os.FileMode(0o600))
	cases := map[string]specs.ContainerEdits{
		"only a variable": {Env: []string{"CARD=0"}},
		"groups":          {Env: []string{"CARD=0"}, AdditionalGIDs: []uint32{44, 0, 5, 44, 9}},
	}
	for name, node := range map[string]specs.DeviceNode{
		"by path":               {Path: "/dev/zero"},
		"an owner":              {Path: "/dev/zero", UID: new(uint32(7)), GID: new(uint32(0))},
		"a mode and access":     {Path: "/dev/zero", FileMode: mode, Permissions: "r"},
		"no access":             {Path: "/dev/zero", Permissions: "none"},
		"numbers without node":  {Path: "/dev/absent", Type: "b", Major: 240, Minor: 3, FileMode: mode},
		"numbers beside a node": {Path: "/dev/zero", Type: "c", Major: 240, Minor: 3},
		"numbers without type":  {Path: "/dev/zero", Major: 240, Minor: 3},
		"a FIFO":                {Path: fifo},
		"the wrong type":        {Path: "/dev/zero", Type: "b"},
		"a missing node":        {Path: "/dev/absent"},
		"a directory":           {Path: "/dev"},
	} {
		cases[name] = specs.ContainerEdits{DeviceNodes: []*specs.DeviceNode{&node}}
	}
	describe := func(container *ocispec.Spec) string {
		linux := cmp.Or(container.Linux, &ocispec.Linux{})
		allowed := cmp.Or(linux.Resources, &ocispec.LinuxResources{}).Devices
		description, _ := json.Marshal([]any{container.Process, linux.Devices, append(allowed, ocispec.LinuxDeviceCgroup{})})
		return string(description)
	}
	for name, edits := range cases {
		for _, user := range []ocispec.User{{}, {UID: 1000, GID: 100, AdditionalGids: []uint32{9}}} {
			got, err := serve(asking(user), "--spec-dir", specDir(t, "vendor.com/gpu", edits))
			want := asking(user)
			wantErr := (&library.ContainerEdits{ContainerEdits: &edits}).Apply(want)
			if (err == nil) != (wantErr == nil) {
				t.Errorf("%s: got %v, and the library %v", name, err, wantErr)
			} else if err == nil && describe(got) != describe(want) {
				t.Errorf("%s:\n got %s\nwant %s", name, describe(got), describe(want))
			}
		}
	}
}

func TestADeviceOfOnlyVariablesNeedsPermissionUnlessGranted(t *testing.T) {
	dir := specDir(t, "vendor.com/gpu", specs.ContainerEdits{Env: []string{"CARD=0"}})
	const inPod = "KUBERNETES_SERVICE_HOST=x"
	if _, err := serve(asking(ocispec.User{}, inPod), "--spec-dir", dir); err == nil {
		t.Error("a pod got a device past the scheduler")
	}
	if _, err := serve(asking(ocispec.User{}, inPod, "CARD=0"), "--spec-dir", dir); err != nil {
		t.Errorf("a device that the engine has granted: %v", err)
	}
}

func TestALaterSpecDirWins(t *testing.T) {
	first := specDir(t, "vendor.com/gpu", specs.ContainerEdits{Env: []string{"FROM=first"}})
	last := specDir(t, "vendor.com/gpu", specs.ContainerEdits{Env: []string{"FROM=last"}})
	got, err := serve(asking(ocispec.User{}), "--spec-dir", first, "--spec-dir", last)
	if err != nil || !slices.Contains(got.Process.Env, "FROM=last") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDavitsOwnSpecIsFoundForAKindWithCapitalLetters(t *testing.T) {
	const kind = "Vendor.com/GPU"
	spec, err := cdi.Make(
		devices.Kind{Name: kind, Rules: rules.Rules{Format: rules.Format, Kind: kind, SysRoot: "/host"}},
		[]devices.Device{{Name: "0", Access: devices.Access{Nodes: []string{"/dev/zero"}}}},
		cdi.Options{HookPath: "/hook"})
	dir := t.TempDir()
	content, _ := json.Marshal(spec)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, specdir.FileName(kind, "json")), content, 0o644)); err != nil {
		t.Fatal(err)
	}
	p := newPlanner(&oci.Container{}, Options{SpecDirs: []string{dir}})
	all, err := p.requireSpecs(devicename.KindOf(kind))
	if err != nil || !all[0].IsOwn() || p.driverOf(all[0]).Rules.SysRoot != "/host" {
		t.Errorf("got %v, %v", all, err)
	}
}
