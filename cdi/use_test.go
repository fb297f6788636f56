package cdi

import (
	"cmp"
	"fmt"
	"reflect"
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

// The kernel limits one argument, so the rules have no room for something of each device.
func TestEachDevicesNeedTravelsWithItsOffer(t *testing.T) {
	kind := devices.Kind{Name: "vendor.com/gpu", Rules: rules.Rules{Format: rules.Format, Kind: "vendor.com/gpu"}}
	kind.Rules.Needs = []rules.Need{{OneOf: []string{"/dev/control"}, Refusal: "every device needs it"}}
	var all []devices.Device
	for number := range 2048 {
		node := fmt.Sprint("/dev/gpu", number)
		all = append(all, devices.Device{Name: fmt.Sprint(number), Access: devices.Access{Nodes: []string{node}}})
		kind.Rules.Needs = append(kind.Rules.Needs, rules.Need{Node: node, OneOf: []string{node + "-part"}, Refusal: "it is split"})
	}
	spec, err := Make(kind, all, Options{HookPath: "/hook"})
	if err != nil {
		t.Fatal(err)
	}
	if hook, _ := hookcall.ApplyIn(spec.ContainerEdits.Hooks); !reflect.DeepEqual(hook.Rules.Needs, kind.Rules.Needs) {
		t.Errorf("the spec's hook has %d needs", len(hook.Rules.Needs))
	}
	shared, _, _ := Edits(kind, all[7:8], Options{HookPath: "/hook"})
	if hook, _ := hookcall.ApplyIn(shared.Hooks); !reflect.DeepEqual(hook.Rules.Needs, []rules.Need{kind.Rules.Needs[0], kind.Rules.Needs[8]}) {
		t.Errorf("the hook for one device has %.200v", hook.Rules.Needs)
	}
}
