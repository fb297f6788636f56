package devices

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
)

func TestSafeName(t *testing.T) {
	for text, want := range map[string]string{
		"GPU-1a:2.b_c": "GPU-1a:2.b_c", "MIG-x/1/0": "MIG-x_1_0", "!a\nb!": "a_b", "größe": "gr__e",
		"-_-": "", "": "",
	} {
		if got := SafeName(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestFind(t *testing.T) {
	bus := &PCI{Address: "0000:3b:00.0"}
	all := []Device{
		{Kind: "a.com/gpu", Name: "0", UUID: "GPU/ab", PCI: bus},
		{Kind: "a.com/gpu", Name: "0:1", PCI: bus, Aliases: []string{"v1"}},
		{Kind: "b.com/npu", Name: "1"},
	}
	for name, want := range map[string]string{"0": "0", "gpu_AB": "0", "0000:3B:00.0": "0", "v1": "0:1", "1": ""} {
		got, err := Find(all, "A.com/GPU", name)
		if got.Name != want || errors.Is(err, ErrNoSuchDevice) != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got.Name, err, want)
		}
	}
	if got := (Inventory{Devices: all}).OfKind("b.com/npu"); len(got) != 1 || got[0].QualifiedName() != "b.com/npu=1" {
		t.Errorf("got %v", got)
	}
}

func TestStates(t *testing.T) {
	node := Access{Nodes: []string{"/dev/a"}}
	measures := []Ability{CanMeasure}
	faulty := HealthOf([]string{"x"})
	gone := &Health{State: Lost, Problems: []string{"gone"}}
	for name, c := range map[string]struct {
		device          Device
		usable, healthy bool
		needs           string
	}{
		"health unknown":  {Device{Access: node, Abilities: measures}, true, true, "<nil>"},
		"healthy":         {Device{Access: node, Health: HealthOf(nil)}, true, true, `lacks the ability "metrics"`},
		"unhealthy":       {Device{Access: node, Abilities: measures, Health: faulty}, true, false, "<nil>"},
		"lost":            {Device{Access: node, Abilities: measures, Health: gone}, false, false, "is lost: gone"},
		"nothing to give": {Device{}, false, true, "lacks"},
		"only a variable": {Device{Access: Access{Env: map[string]string{"A": "1"}}}, true, true, "lacks"},
	} {
		d := c.device
		needs := fmt.Sprint(d.Needs(CanMeasure))
		if d.Usable() != c.usable || d.Healthy() != c.healthy || !strings.Contains(needs, c.needs) {
			t.Errorf("%s: usable %v, healthy %v, needs %s", name, d.Usable(), d.Healthy(), needs)
		}
	}
}

func TestFailureKeepsItsCause(t *testing.T) {
	for err, want := range map[error]Failure{
		errors.New("reboot"):                    {"k", "reboot", ""},
		fmt.Errorf("old; %w", UpgradePending):   {"k", "old; reboot to finish the upgrade", UpgradePending},
		fmt.Errorf("none; %w", DriverNotLoaded): {"k", "none; load its kernel module, or reboot", DriverNotLoaded},
	} {
		if got := FailureOf("k", err); got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}

func TestLocalRules(t *testing.T) {
	kind := Kind{Rules: rules.Rules{Root: "/host"}, Roots: Roots{System: "/s", Driver: "/d", Dev: "/n"}}
	if r := kind.LocalRules(); r.SysRoot != "/s" || r.Root != "/d" || r.DevRoot != "/n" {
		t.Errorf("got %+v", r)
	}
}
