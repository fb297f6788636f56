package cdi

import (
	"cmp"
	"slices"
	"strconv"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// maxNumbered keeps the spec small, since each number may carry a driver's rules.
const maxNumbered = 256

// GPU is a device that gets a number in davit.dev/gpu.
type GPU struct {
	Name       string `json:"name"`
	Integrated bool   `json:"integrated,omitempty"`
	Cordoned   bool   `json:"cordoned,omitempty"`
}

// GPUsOf returns those of one kind's devices that get a number: the members of `all`, and the lost and cordoned ones,
// so that a loss renumbers no other GPU.
func GPUsOf(ofKind []devices.Device) []GPU {
	integrated := map[string]bool{}
	for _, device := range ofKind {
		integrated[device.Name] = device.Properties[devices.Integrated] == "true" ||
			device.Partition != nil && integrated[device.Partition.Parent]
	}
	return lists.Map(membersWithLost(ofKind), func(d devices.Device) GPU { return GPU{d.Name, integrated[d.Name], d.CordonedByOperator()} })
}

// GPUSource is a kind with GPUs.
type GPUSource struct {
	Spec *specs.Spec
	GPUs []GPU
}

// MakeAnyGPU returns the spec of davit.dev/gpu. The sources are ordered by kind.
// If there is a problem, every name is refused with it: a GPU may be missing, so neither `all` nor any number would
// mean what it did before.
func MakeAnyGPU(sources []GPUSource, problem string, options Options) *specs.Spec {
	m := anyGPUMaker{&specs.Spec{Version: cmp.Or(options.Version, DefaultVersion), Kind: devices.AnyGPUKind}}
	gpus := numbered(sources)
	if problem != "" {
		for number := range min(len(gpus)+1, maxNumbered) {
			m.refuse(strconv.Itoa(number), problem)
		}
		m.refuse(All, problem)
		m.refuse(specdir.OptionalGPU, problem)
	} else {
		m.addGPUs(sources, gpus)
	}
	return m.spec
}

// member is a GPU with its kind's spec.
type member struct {
	GPU
	spec *specs.Spec
}

func (m member) qualifiedName() string { return m.spec.Kind + "=" + m.Name }

// rank puts discrete cards first, and last the render nodes that no vendor's back end knows.
func (m member) rank() int {
	switch {
	case m.spec.Kind == devices.RenderKind:
		return 2
	case m.Integrated:
		return 1
	default:
		return 0
	}
}

func numbered(sources []GPUSource) []member {
	var gpus []member
	for _, source := range sources {
		for _, gpu := range source.GPUs {
			gpus = append(gpus, member{gpu, source.Spec})
		}
	}
	slices.SortStableFunc(gpus, func(a, b member) int { return a.rank() - b.rank() })
	return gpus
}

type anyGPUMaker struct{ spec *specs.Spec }

func (m anyGPUMaker) add(name string, edits ...specs.ContainerEdits) {
	m.spec.Devices = append(m.spec.Devices, specs.Device{Name: name, ContainerEdits: join(edits)})
}

func (m anyGPUMaker) refuse(name, reason string) {
	m.add(name, hookcall.Refusal(devices.AnyGPUKind+"="+name+" is refused: "+reason))
}

func (m anyGPUMaker) addGPUs(sources []GPUSource, gpus []member) {
	// Engines parse every spec at each start. So a host's only driver stands once, and not with each name.
	driverOf := func(spec *specs.Spec) specs.ContainerEdits { return spec.ContainerEdits }
	if len(sources) == 1 {
		m.spec.ContainerEdits = sources[0].Spec.ContainerEdits
		driverOf = func(*specs.Spec) specs.ContainerEdits { return specs.ContainerEdits{} }
	}
	entries := map[string]specs.ContainerEdits{}
	hooks := map[*specs.Spec]*hookcall.Apply{}
	for _, source := range sources {
		if hook, err := hookcall.ApplyIn(driverOf(source.Spec).Hooks); err == nil {
			hooks[source.Spec] = hook
		}
		for _, device := range source.Spec.Devices {
			entries[source.Spec.Kind+"="+device.Name] = device.ContainerEdits
		}
	}
	count := variable(specdir.GPUCountVariable, strconv.Itoa(len(gpus)))
	everything := []specs.ContainerEdits{count}
	for number, gpu := range gpus {
		name := strconv.Itoa(number)
		which := variable(specdir.GPUVariablePrefix+name, gpu.qualifiedName())
		edits, isInSpec := entries[gpu.qualifiedName()]
		reason := hookcall.RefusalIn(edits)
		isUsable := isInSpec && reason == ""
		if isUsable {
			everything = append(everything, which)
		}
		switch {
		case number >= maxNumbered:
		case isUsable:
			m.add(name, count, which, offeringOnly(driverOf(gpu.spec), hooks[gpu.spec], edits), edits)
		default:
			m.refuse(name, cmp.Or(reason, gpu.qualifiedName()+" is not in its kind's spec; see `davit doctor`"))
		}
	}
	for _, source := range sources {
		// A kind's `all` may be a refusal, and then refuses this one too, unless the operator has cordoned all of it.
		if edits, hasAny := entries[source.Spec.Kind+"="+All]; hasAny && slices.ContainsFunc(source.GPUs, isUncordoned) {
			everything = append(everything, driverOf(source.Spec), edits)
		}
	}
	if slices.ContainsFunc(gpus, func(m member) bool { return !m.Cordoned }) {
		m.add(All, everything...)
	} else {
		m.refuse(All, "this host has no GPU in service; ask for "+devices.AnyGPUKind+"="+specdir.OptionalGPU+" to start without one")
	}
	m.add(specdir.OptionalGPU, everything...)
}

func isUncordoned(gpu GPU) bool { return !gpu.Cordoned }

func variable(name, value string) specs.ContainerEdits {
	return specs.ContainerEdits{Env: []string{name + "=" + value}}
}

// join concatenates the sorts of edit that Davit's specs have.
func join(all []specs.ContainerEdits) (joined specs.ContainerEdits) {
	for _, edits := range all {
		joined.Env = append(joined.Env, edits.Env...)
		joined.DeviceNodes = append(joined.DeviceNodes, edits.DeviceNodes...)
		joined.Mounts = append(joined.Mounts, edits.Mounts...)
		joined.Hooks = append(joined.Hooks, edits.Hooks...)
		joined.AdditionalGIDs = append(joined.AdditionalGIDs, edits.AdditionalGIDs...)
	}
	return joined
}
