package offer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
)

// card returns a device, and a partition for each template. Properties are name=value.
func card(kind, name, model, properties string, templates ...string) []devices.Device {
	node := devices.Access{Nodes: []string{"/dev/" + name}}
	all := []devices.Device{{Kind: kind, Name: name, Model: model, Access: node, Properties: map[string]string{}}}
	for pair := range strings.FieldsSeq(properties) {
		key, value, _ := strings.Cut(pair, "=")
		all[0].Properties[key] = value
	}
	for i, template := range templates {
		partition := &devices.Partition{Parent: name, Template: template, ID: fmt.Sprint(i)}
		all = append(all, devices.Device{Kind: kind, Name: fmt.Sprint(name, ":", i), Access: node, Partition: partition})
	}
	return all
}

func TestResourceNames(t *testing.T) {
	const nvidia, ascend = "nvidia.com/gpu", "ascend.com/npu"
	const cpx = "computePartition=CPX memoryPartition=NPS4"
	partlyMIG := append(card(nvidia, "0", "", ""), card(nvidia, "1", "", "", "1g.10gb+me", "3g.40gb")...)
	for _, c := range []struct {
		devices []devices.Device
		policy  Policy
		want    string
	}{
		{partlyMIG, Policy{}, "nvidia.com/gpu - -"},
		{partlyMIG, Policy{MIG: Mixed}, "nvidia.com/gpu nvidia.com/mig-1g.10gb.me nvidia.com/mig-3g.40gb"},
		{partlyMIG, Policy{MIG: Single}, "- - -"},
		{card(nvidia, "0", "", "", "1g.5gb", "1g.5gb"), Policy{MIG: Single}, "nvidia.com/gpu nvidia.com/gpu"},
		{card(nvidia, "0", "", "", "1g.5gb", "2g.10gb"), Policy{MIG: Single}, "- -"},
		{card(amdKind, "0", "", cpx, "CPX", "CPX"), Policy{}, "amd.com/gpu amd.com/gpu"},
		{card(amdKind, "0", "", cpx, "CPX"), Policy{AMD: Mixed}, "amd.com/cpx_nps4"},
		{card(amdKind, "0", "", ""), Policy{AMD: Mixed}, "amd.com/gpu"},
		{append(card(amdKind, "0", "", ""), card(amdKind, "1", "", cpx, "CPX")...), Policy{}, "- -"},
		{card("intel.com/gpu", "0", "", "kernelDriver=xe", "vf"), Policy{}, "gpu.intel.com/xe"},
		{card("intel.com/gpu", "0", "", ""), Policy{}, "-"},
		{card("intel.com/npu", "0", "", ""), Policy{}, "npu.intel.com/accel"},
		{card("intel.com/gaudi", "0", "", ""), Policy{}, "habana.ai/gaudi"},
		{card(ascend, "0", "Ascend910B3", ""), Policy{}, "huawei.com/Ascend910"},
		{card(ascend, "0", "Ascend950PR", ""), Policy{}, "huawei.com/npu"},
		{card(ascend, "0", "Ascend310P3", "", "vir02", "vir04_3c_ndvpp"), Policy{},
			"huawei.com/Ascend310P-2c huawei.com/Ascend310P-4c.3cpu.ndvpp"},
		{card(ascend, "0", "Ascend910B4", "", "vir10_3c_16g_nm", "vir10_4c_16g_m"), Policy{},
			"huawei.com/Ascend910-10c.3cpu.16g.ndvpp huawei.com/Ascend910-10c.4cpu.16g.dvpp"},
		{card("example.com/xpu", "0", "", "", "half", "a b"), Policy{}, "example.com/xpu-half -"},
	} {
		var got []string
		for _, d := range List(Found{Devices: c.devices}, c.policy) {
			if d.Unit && d.Unnamed != nil {
				got = append(got, d.Resource+"-")
			} else if d.Unit {
				got = append(got, d.Resource)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s under %+v: got %q, want %q", c.devices[0].Kind, c.policy, got, c.want)
		}
	}
}

func TestAnIDIsAUUIDOnlyIfThatIsSafe(t *testing.T) {
	var all []devices.Device
	for i, uuid := range []string{"GPU-1", "twice", "twice", "a::1", "a b", strings.Repeat("x", 57), ""} {
		all = append(all, devices.Device{Kind: "a.com/gpu", Name: fmt.Sprint(i), UUID: uuid})
	}
	for i, d := range List(Found{Devices: all}, Policy{}) {
		if want := map[bool]string{true: "GPU-1", false: d.Ref.Name}[i == 0]; d.ID != want {
			t.Errorf("%q gives %q, want %q", d.Device.UUID, d.ID, want)
		}
	}
}

func TestOnlyWhatADriverEnforcesIsOfferedInParts(t *testing.T) {
	able := card("a.com/gpu", "0", "", "")
	able[0].MemoryBytes = 8<<30 + 1
	able[0].Abilities = []devices.Ability{devices.CanLimit}
	unable := []devices.Device{able[0]}
	unable[0].Abilities = nil
	preloaded := Found{Devices: able}
	preloaded.Rules.Limiter = &rules.Limiter{}
	shares := Policy{MemoryShares: true}
	for name, all := range map[string][]Device{
		"not asked for": List(Found{Devices: able}, Policy{}), "unable": List(Found{Devices: unable}, shares),
		"preloaded": List(preloaded, shares),
	} {
		if d := describe(all[0]); d.AllowMultipleAllocations != nil || d.Capacity[Memory].RequestPolicy != nil {
			t.Errorf("%s: got %v", name, d)
		}
	}
	d := describe(List(Found{Devices: able}, shares)[0])
	if memory := d.Capacity[Memory]; !*d.AllowMultipleAllocations || memory.RequestPolicy.Default.String() != "8Gi" {
		t.Errorf("got %v", d)
	}
}
