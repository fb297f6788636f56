// Package labels describes a node's devices in labels for selectors: under the names of NVIDIA's feature discovery,
// and under names that are the same for every vendor.
package labels

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// Set has the value of each label.
type Set map[string]string

var unfit = regexp.MustCompile(`[^A-Za-z0-9_. -]`)

// set spells a driver's text as NVIDIA's discovery does. It leaves out what is empty, and
// whatever else Kubernetes would refuse, since one bad label would cost them all.
func (s Set) set(key, text string) {
	value := strings.Join(strings.Fields(unfit.ReplaceAllString(text, "")), "-")
	value = strings.Trim(value[:min(len(value), content.LabelValueMaxLength)], "-_.")
	if value != "" && len(content.IsLabelKey(key)) == 0 {
		s[key] = value
	}
}

// Of returns the labels of a node with these devices, whatever their health.
func Of(all []offer.Device, policy offer.Policy, slicing offer.TimeSlicing) Set {
	s := Set{}
	all = lists.Filter(all, func(d offer.Device) bool { return !d.Device.Lost() })
	byClass := map[string][]offer.Device{}
	for _, d := range lists.Filter(all, isWhole) {
		_, class, _ := strings.Cut(d.Ref.Kind, "/")
		byClass[class] = append(byClass[class], d)
		s.set("davit.dev/"+rules.Slug(d.Ref.Kind)+".present", "true")
	}
	for class, ofClass := range byClass {
		s.addNeutral("davit.dev/"+class, mainModel(ofClass), slicing)
	}
	if gpus := lists.Filter(all, func(d offer.Device) bool { return d.Ref.Kind == hookcall.NVIDIAKind }); len(gpus) > 0 {
		s.addNVIDIA(gpus, cmp.Or(policy.MIG, offer.None), slicing)
	}
	return s
}

func isWhole(d offer.Device) bool { return d.Device.Partition == nil }

// mainModel returns the devices of the model that a node is chosen for: discrete before integrated, then by memory.
func mainModel(all []offer.Device) []offer.Device {
	candidates := slices.DeleteFunc(slices.Clone(all), offer.Device.IsIntegrated)
	if len(candidates) == 0 {
		candidates = all
	}
	main := slices.MaxFunc(candidates, func(a, b offer.Device) int {
		return cmp.Compare(a.Device.MemoryBytes, b.Device.MemoryBytes)
	})
	return lists.Filter(all, func(d offer.Device) bool {
		return d.Ref.Kind == main.Ref.Kind && d.Device.Model == main.Device.Model
	})
}

// addAmounts sets what both sorts of label say of some devices that are alike. Memory is in MiB.
func (s Set) addAmounts(prefix string, alike []offer.Device, replicas int) {
	s.set(prefix+".count", strconv.Itoa(len(alike)))
	if memory := alike[0].Device.MemoryBytes >> 20; memory > 0 {
		s.set(prefix+".memory", strconv.FormatUint(memory, 10))
	}
	s.set(prefix+".replicas", strconv.Itoa(replicas))
	strategy := "none"
	if replicas > 1 {
		strategy = "time-slicing"
	}
	s.set(prefix+".sharing-strategy", strategy)
}

func (s Set) addNeutral(prefix string, alike []offer.Device, slicing offer.TimeSlicing) {
	d := alike[0].Device
	vendor, _, _ := strings.Cut(d.Kind, "/")
	s.set(prefix+".vendor", vendor)
	s.set(prefix+".product", d.Model)
	s.set(prefix+".family", cmp.Or(familyOf(d), d.Properties["target"]))
	s.set(prefix+".driver-version", d.DriverVersion)
	s.addAmounts(prefix, alike, slicing.ReplicasOf(alike[0].Resource))
}
