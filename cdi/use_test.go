package cdi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// describeUse lists, for each name of a spec, the devices that the hook would enter, or why it is refused.
func describeUse(t *testing.T, kind devices.Kind, options Options) (lines []string) {
	t.Helper()
	kind.Name = "vendor.com/gpu"
	kind.Rules.Kind = kind.Name
	kind.Rules.Format = rules.LimitFormat
	nodes := func(paths ...string) devices.Access { return devices.Access{Nodes: paths} }
	spec, err := Make(kind, []devices.Device{
		{Name: "0", Access: nodes("/dev/a"), Split: true},
		{Name: "0:0", Access: nodes("/dev/a", "/dev/a7"), Partition: &devices.Partition{Parent: "0", ID: "7"}},
		{Name: "1", Access: nodes("/dev/b"), Exclusive: true},
	}, options)
	if err != nil {
		t.Fatal(err)
	}
	hook, _ := hookcall.ApplyIn(spec.ContainerEdits.Hooks)
	for _, device := range spec.Devices {
		entered := hookcall.Marked(cmp.Or(hook, &hookcall.Apply{}).Offers, device.ContainerEdits.Env)
		refusal, _, _ := strings.Cut(hookcall.RefusalIn(device.ContainerEdits), ",")
		lines = append(lines, fmt.Sprint(device.Name, entered, refusal))
	}
	return lines
}

func TestTheHookLearnsWhichDevicesAContainerHas(t *testing.T) {
	const partition, exclusive = "shared vendor.com/gpu=0:0,0,7 +parent /dev/a7", "exclusive vendor.com/gpu=1 /dev/b"
	want := []string{
		"0[shared vendor.com/gpu=0 /dev/a]", "0:0[" + partition + "]", "1[" + exclusive + "]",
		"all[" + partition + " " + exclusive + "]", "monitor[]",
	}
	if got := describeUse(t, devices.Kind{}, Options{HookPath: "/hook"}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAPlainSpecRefusesWhatItCannotEnforce(t *testing.T) {
	const exclusive = "[]vendor.com/gpu=1 is exclusive"
	got := describeUse(t, devices.Kind{}, Options{Plain: &Plain{}})
	if !slices.Equal(got, []string{"0[]", "0:0[]", "1" + exclusive, "all" + exclusive, "monitor[]"}) {
		t.Errorf("got %q", got)
	}
	limited := devices.Kind{Rules: rules.Rules{MemoryLimit: &rules.MemoryLimit{DefaultBytes: 1 << 30}}}
	for _, line := range describeUse(t, limited, Options{Plain: &Plain{}}) {
		if !strings.HasSuffix(line, "has a memory limit") {
			t.Errorf("got %q", line)
		}
	}
}
