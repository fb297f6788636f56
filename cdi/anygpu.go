package cdi

import (
	"cmp"
	"fmt"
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
}

// GPUsOf returns those of one kind's devices that get a number: the members of `all`, and the lost ones,
// so that a loss renumbers no other GPU.
func GPUsOf(ofKind []devices.Device) []GPU {
	integrated := map[string]bool{}
	for _, device := range ofKind {
		integrated[device.Name] = device.Properties[devices.Integrated] == "true" ||
			device.Partition != nil && integrated[device.Partition.Parent]
	}
	return lists.Map(membersWithLost(ofKind), func(d devices.Device) GPU { return GPU{d.Name, integrated[d.Name]} })
}

// GPUSource is a kind with GPUs.
type GPUSource struct {
	Spec *specs.Spec
	GPUs []GPU
}

// MakeAnyGPU returns the spec of davit.dev/gpu, or nil if it would have no name. The sources are ordered by kind.
// If there is a problem, every name is refused with it: a GPU may be missing, so neither `all` nor any number would
// mean what it did before. Refusing takes a hook, so without a HookPath the spec lacks those names.
func MakeAnyGPU(sources []GPUSource, problem string, options Options) *specs.Spec {
	m := anyGPUMaker{&specs.Spec{Version: cmp.Or(options.Version, DefaultVersion), Kind: devices.AnyGPUKind}, options.HookPath}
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
	if len(m.spec.Devices) == 0 {
		return nil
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

type anyGPUMaker struct {
	spec     *specs.Spec
	hookPath string
}

func (m anyGPUMaker) add(name string, edits ...specs.ContainerEdits) {
	m.spec.Devices = append(m.spec.Devices, specs.Device{Name: name, ContainerEdits: join(edits)})
}

func (m anyGPUMaker) refuse(name, reason string) {
	if m.hookPath != "" {
		hook := hookcall.Hook(m.hookPath, hookcall.RefusalArgs(devices.AnyGPUKind+"="+name+" is refused: "+reason))
		m.add(name, specs.ContainerEdits{Hooks: []*specs.Hook{hook}})
	}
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
		edits, isUsable := entries[gpu.qualifiedName()]
		if isUsable {
			everything = append(everything, which)
		}
		switch {
		case number >= maxNumbered:
		case isUsable:
			m.add(name, count, which, offeringOnly(driverOf(gpu.spec), hooks[gpu.spec], edits), edits)
		default:
			m.refuse(name, fmt.Sprintf("it is %s, which is lost; see `davit doctor`", gpu.qualifiedName()))
		}
	}
	for _, source := range sources {
		if edits, hasAny := entries[source.Spec.Kind+"="+All]; hasAny {
			everything = append(everything, driverOf(source.Spec), edits)
		}
	}
	if len(gpus) > 0 {
		m.add(All, everything...)
	} else {
		m.refuse(All, "this host has no GPU; ask for "+devices.AnyGPUKind+"="+specdir.OptionalGPU+" to start without one")
	}
	m.add(specdir.OptionalGPU, everything...)
}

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
