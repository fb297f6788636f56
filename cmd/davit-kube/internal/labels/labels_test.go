package labels

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"pgregory.net/rapid"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
)

// a100s returns a GPU for each entry, split into the MIG devices that it lists.
func a100s(layouts ...string) (all []devices.Device) {
	for index, layout := range layouts {
		gpu := devices.Device{
			Kind: "nvidia.com/gpu", Name: fmt.Sprint(index), Model: "NVIDIA A100-SXM4-40GB", MemoryBytes: 40 << 30,
			DriverVersion: "550.163.01", Access: devices.Access{Nodes: []string{"/dev/nvidia"}}, Split: layout != "",
			Properties: map[string]string{"computeCapability": "8.0", "cudaVersion": "12.4"},
		}
		all = append(all, gpu)
		for i, template := range strings.Fields(layout) {
			all = append(all, devices.Device{
				Kind: gpu.Kind, Name: fmt.Sprint(index, ":", i), MemoryBytes: 4864 << 20, Access: gpu.Access,
				Partition: &devices.Partition{Parent: gpu.Name, Template: template, ID: fmt.Sprint(i)},
			})
		}
	}
	return all
}

func TestTheCliqueIsThatOfAllGPUs(t *testing.T) {
	for second, want := range map[string]string{"7": "c.7", "8": ""} {
		var all []offer.Device
		for _, clique := range []string{"7", second} {
			gpu := devices.Device{Properties: map[string]string{"fabricCluster": "c", "fabricClique": clique}}
			all = append(all, offer.Device{Ref: offer.Ref{Kind: "nvidia.com/gpu"}, Device: gpu})
		}
		if got := Of(all, offer.Policy{}, offer.TimeSlicing{})["nvidia.com/gpu.clique"]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNVIDIALabels(t *testing.T) {
	four := map[string]int{"nvidia.com/gpu": 4}
	for _, c := range []struct {
		devices []devices.Device
		mig     offer.Strategy
		slicing offer.TimeSlicing
		want    string
	}{
		{a100s("", ""), "", offer.TimeSlicing{}, `gpu.product=NVIDIA-A100-SXM4-40GB gpu.count=2 gpu.memory=40960
			gpu.family=ampere gpu.compute.major=8 gpu.compute.minor=0 gpu.replicas=1 gpu.sharing-strategy=none
			cuda.driver-version.full=550.163.01 cuda.driver.rev=01 cuda.runtime-version.major=12 mig.strategy=`},
		{a100s(""), "", offer.TimeSlicing{Replicas: four},
			"gpu.product=NVIDIA-A100-SXM4-40GB-SHARED gpu.count=1 gpu.replicas=4 gpu.sharing-strategy=time-slicing"},
		{a100s(""), "", offer.TimeSlicing{Replicas: four, Rename: true}, "gpu.product=NVIDIA-A100-SXM4-40GB gpu.replicas=4"},
		{a100s("1g.5gb 1g.5gb", "1g.5gb"), offer.Single, offer.TimeSlicing{},
			"gpu.product=NVIDIA-A100-SXM4-40GB-MIG-1g.5gb gpu.count=3 gpu.memory=4864 mig.strategy=single"},
		{a100s("1g.5gb", ""), offer.Single, offer.TimeSlicing{}, "gpu.product=NVIDIA-A100-SXM4-40GB-MIG-INVALID gpu.count=0"},
		{a100s("1g.5gb 1g.5gb", ""), offer.Mixed, offer.TimeSlicing{}, `gpu.product=NVIDIA-A100-SXM4-40GB gpu.count=2
			mig-1g.5gb.count=2 mig-1g.5gb.memory=4864 mig-1g.5gb.product=NVIDIA-A100-SXM4-40GB-MIG-1g.5gb`},
	} {
		policy := offer.Policy{MIG: c.mig}
		got := Of(offer.List(offer.Found{Devices: c.devices}, policy), policy, c.slicing)
		for pair := range strings.FieldsSeq(c.want) {
			if key, want, _ := strings.Cut("nvidia.com/"+pair, "="); got[key] != want {
				t.Errorf("%s is %q, want %q, in %v", key, got[key], want, got)
			}
		}
	}
}

func TestNeutralLabelsAreOfTheDiscreteCard(t *testing.T) {
	list := func(d devices.Device) []offer.Device {
		return offer.List(offer.Found{Devices: []devices.Device{d}}, offer.Policy{})
	}
	all := append(list(devices.Device{
		Kind: "amd.com/gpu", Name: "0", MemoryBytes: 64 << 30, Properties: map[string]string{"integrated": "true"},
	}), list(devices.Device{Kind: "intel.com/gpu", Name: "0", Model: "Intel(R) Arc(TM) B60", MemoryBytes: 24 << 30})...)
	const want = "map[davit.dev/amd.com-gpu.present:true davit.dev/gpu.count:1 davit.dev/gpu.memory:24576 " +
		"davit.dev/gpu.product:IntelR-ArcTM-B60 davit.dev/gpu.replicas:1 davit.dev/gpu.sharing-strategy:none " +
		"davit.dev/gpu.vendor:intel.com davit.dev/intel.com-gpu.present:true]"
	if got := fmt.Sprint(Of(all, offer.Policy{}, offer.TimeSlicing{})); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnyTextGivesValidLabels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := a100s("x")
		all[0].Model = rapid.StringMatching(`[a-z ._-]{60,70}[ -~]*`).Draw(t, "model") + rapid.String().Draw(t, "more")
		all[0].DriverVersion = rapid.String().Draw(t, "version")
		all[1].Partition.Template = rapid.String().Draw(t, "template")
		policy := offer.Policy{MIG: offer.Mixed}
		for key, value := range Of(offer.List(offer.Found{Devices: all}, policy), policy, offer.TimeSlicing{}) {
			if problems := append(content.IsLabelKey(key), content.IsLabelValue(value)...); len(problems) > 0 {
				t.Errorf("%q=%q: %v", key, value, problems)
			}
		}
	})
}
