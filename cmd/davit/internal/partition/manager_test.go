package partition

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
)

const testKind = "vendor.com/gpu"

// fakeDriver has the devices 0, whose partitions come one by one, and 1, whose partitions come together.
type fakeDriver struct {
	partitions     []devices.Device
	split          map[string]bool
	created, looks int
	hangs          bool
	// calls lists the changes that were asked for.
	calls []string
	// before, if set, runs ahead of each change and can make it fail.
	before func(call string) error
}

func (f *fakeDriver) Kinds() []string { return []string{testKind} }

func (f *fakeDriver) Devices(context.Context, string) (all []devices.Device, _ error) {
	f.looks++
	if f.hangs {
		return nil, errors.New("it gave no answer")
	}
	for _, name := range []string{"0", "1"} {
		abilities := []devices.Ability{devices.CanPartition}
		all = append(all, devices.Device{Kind: testKind, Name: name, Split: f.split[name], Abilities: abilities})
		all = append(all, partitionsOf(name, f.partitions)...)
	}
	return all, nil
}

func (f *fakeDriver) Templates(_ context.Context, parent devices.Device) ([]devices.Template, error) {
	if parent.Name == "1" {
		return []devices.Template{mode}, nil
	}
	return []devices.Template{small, large}, nil
}

func (f *fakeDriver) Measure(context.Context, []devices.Device) ([]devices.Reading, error) {
	return nil, nil
}

func (f *fakeDriver) GuessTemplate(_ context.Context, _ devices.Device, name string) (devices.Template, error) {
	return devices.Template{Name: name}, nil
}

func (f *fakeDriver) call(words ...string) error {
	f.calls = append(f.calls, strings.Join(words, " "))
	if f.before == nil {
		return nil
	}
	return f.before(f.calls[len(f.calls)-1])
}

func (f *fakeDriver) CreatePartitions(_ context.Context, parent devices.Device, template string, count int) error {
	if err := f.call("create", template); err != nil {
		return err
	}
	f.split[parent.Name] = true
	for range count {
		id := strconv.Itoa(f.created)
		f.created++
		partition := &devices.Partition{Parent: parent.Name, Template: template, ID: id}
		device := devices.Device{Kind: testKind, Name: parent.Name + ":" + id, UUID: "part-" + id, Partition: partition}
		f.partitions = append(f.partitions, device)
	}
	return f.call("created")
}

func (f *fakeDriver) DeletePartition(_ context.Context, _, partition devices.Device) error {
	f.partitions = lists.Filter(f.partitions, func(d devices.Device) bool { return d.Name != partition.Name })
	return f.call("delete", partition.Name)
}

func (f *fakeDriver) Rejoin(_ context.Context, parent devices.Device) error {
	f.split[parent.Name] = false
	f.partitions = lists.Filter(f.partitions, func(d devices.Device) bool { return d.Partition.Parent != parent.Name })
	return f.call("rejoin", parent.Name)
}

func (f *fakeDriver) Mend(_ context.Context, parent devices.Device) error {
	return f.call("mend", parent.Name)
}

// fakeHost outlasts its managers, as a machine outlasts the runs of davit.
type fakeHost struct {
	*testing.T
	fakeDriver
	config   *config.Config
	options  Options
	reported []string
}

func newFakeHost(t *testing.T) *fakeHost {
	h := &fakeHost{T: t, config: &config.Config{StateDir: t.TempDir()}}
	h.split = map[string]bool{}
	h.options = Options{Root: t.TempDir(), SpecDir: generate.Dir(t.TempDir())}
	h.options.Report = func(step Step) { h.reported = append(h.reported, step.String()) }
	return h
}

// run returns the manager of a new run. Its prober knows no kind, so renewing a spec removes it.
func (h *fakeHost) run() *Manager {
	m, err := New(&probe.Prober{}, h.config, h.options)
	h.check(err)
	m.driver = &h.fakeDriver
	return m
}

func (h *fakeHost) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *fakeHost) wantError(err error, want string) {
	h.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		h.Fatalf("got the error %v, want %q", err, want)
	}
}

// wantCalls checks the changes since it was last called.
func (h *fakeHost) wantCalls(want string) {
	h.Helper()
	if got := strings.Join(lists.Filter(h.calls, func(c string) bool { return c != "created" }), ", "); got != want {
		h.Fatalf("the driver got %q, want %q", got, want)
	}
	h.calls = nil
}

func (h *fakeHost) create(device, template string, count int) error {
	_, err := h.run().Create(h.Context(), testKind, device, template, count)
	return err
}

func (h *fakeHost) delete(names ...string) error {
	return h.run().Delete(h.Context(), lists.Map(names, func(name string) string { return testKind + "=" + name }))
}

func (h *fakeHost) isDue() bool { return Due(h.config, h.run().allocations, testKind) != "" }

func TestCreateAndDelete(t *testing.T) {
	h := newFakeHost(t)
	spec := filepath.Join(string(h.options.SpecDir), specdir.FileName(testKind, "yaml"))
	h.check(os.WriteFile(spec, []byte("{kind: vendor.com/gpu, devices: [{name: old}]}"), 0o644))
	made, err := h.run().Create(t.Context(), testKind, "0", "1G", 2)
	h.check(err)
	h.wantCalls("create 1g, create 1g")
	if got := fmt.Sprint(idsOf(made)); got != "[0 1]" {
		t.Errorf("it made %s", got)
	}
	if _, err := os.Stat(spec); err == nil || h.isDue() {
		t.Error("the spec was not renewed, or the record is left")
	}
	h.check(h.delete("0:1"))
	h.wantCalls("delete 0:1")
	h.check(h.delete("0:0", "0"))
	h.wantCalls("delete 0:0, rejoin 0")

	h.check(h.create("1", "DPX", 0))
	h.wantError(h.delete("1:2"), "go only all at once")
	h.wantError(h.delete("1:2", "1:9"), "no such device")
	h.check(h.delete("1:2", "1:3"))
	h.wantCalls("create DPX, rejoin 1")
}

func TestADryRunOnlyReports(t *testing.T) {
	h := newFakeHost(t)
	h.options.DryRun = true
	h.check(h.create("1", "DPX", 0))
	h.wantCalls("")
	if got := fmt.Sprint(h.reported); got != "[create 2 × DPX on vendor.com/gpu=1]" {
		t.Errorf("it reported %s", got)
	}
}

func TestAPartitionInUseGoesOnlyByForce(t *testing.T) {
	h := newFakeHost(t)
	h.check(h.create("0", "1g", 1))
	h.partitions[0].Partition.Busy = true
	h.wantError(h.delete("0"), "vendor.com/gpu=0:0 is in use")
	h.options.Force = true
	h.check(h.delete("0"))
	h.wantCalls("create 1g, delete 0:0, rejoin 0")
}

func TestAFailedCreationIsRolledBack(t *testing.T) {
	h := newFakeHost(t)
	h.check(h.create("0", "1g", 1))
	h.before = func(call string) error {
		if call == "create 1g" && h.created == 2 {
			return errors.New("no room")
		}
		return nil
	}
	h.wantError(h.create("0", "1g", 2), "cannot create 1g on vendor.com/gpu=0: no room")
	h.wantCalls("create 1g, create 1g, create 1g, mend 0, delete 0:1")
}

func TestAChangeThatNeverShowsIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHost(t)
		h.before = func(string) error {
			h.partitions = nil
			return nil
		}
		h.wantError(h.create("0", "1g", 1), "does not show it after 5s")
	})
}

func TestApplyGoesOnAfterALayoutThatFails(t *testing.T) {
	h := newFakeHost(t)
	h.config.Layouts = []config.Layout{
		{Kind: "Vendor.com/GPU", Devices: []string{"all", "7"}, Partitions: map[string]int{"1g": 1, "3g": 1}},
	}
	err := h.run().Apply(t.Context())
	h.wantError(err, "vendor.com/gpu=7: no such device")
	h.wantError(err, `vendor.com/gpu=1 has no template "1g"`)
	h.wantCalls("create 3g, create 1g")

	// The last layout for a device counts.
	h.config.Layouts[0].Devices = []string{"all"}
	later := config.Layout{Kind: testKind, Devices: []string{"1"}, Partitions: map[string]int{"DPX": 2}}
	h.config.Layouts = append(h.config.Layouts, later)
	h.check(h.run().Apply(t.Context()))
	h.wantCalls("create DPX")
}
