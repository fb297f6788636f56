package probe

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/amd"
	"github.com/davit-project/davit/devices/internal/ascend"
	"github.com/davit-project/davit/devices/internal/declared"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/internal/intel"
	"github.com/davit-project/davit/devices/internal/nvidia"
	"github.com/davit-project/davit/devices/internal/provider"
	"github.com/davit-project/davit/devices/internal/rdma"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text/devicename"
)

// builtIn is the one place outside a vendor's directory that names its back end.
var builtIn = map[string]func(host.Host) devices.Backend{
	amd.Kind:      amd.New,
	ascend.Kind:   ascend.New,
	intel.GPUKind: intel.NewGPU,
	intel.NPUKind: intel.NewNPU,
	nvidia.Kind:   nvidia.New,
}

// Register adds a back end of the program's own, which then counts as built in: it runs in a child process
// with a deadline, and the config can adjust its kind. A child is a run of the same program, so call Register
// before ServeIfChild, in main or in an init function.
//
// newBackend gets the directories in which to look for the host's files. It is called in the parent too, and often,
// so it must leave loading a library to Discover. The kind's name is taken in lower case.
// Register panics for a name that is not a CDI kind, or that is taken.
func Register(kind string, newBackend func(devices.Roots) devices.Backend) {
	parsed, err := devicename.ParseKind(kind)
	if err != nil {
		panic("probe.Register: " + err.Error())
	}
	known := BuiltIn()
	if slices.ContainsFunc(slices.Concat(known.Fixed, known.Replaceable, []string{devices.AnyGPUKind}), parsed.Is) {
		panic("probe.Register: " + kind + " is taken")
	}
	builtIn[string(parsed)] = func(h host.Host) devices.Backend { return newBackend(rootsOf(h)) }
}

func rootsOf(h host.Host) devices.Roots {
	return devices.Roots{System: string(h.System), Driver: string(h.Driver), Dev: string(h.Dev)}
}

// unregistered stands in for a back end that the parent registered only after ServeIfChild.
type unregistered struct{}

func (unregistered) Discover() (devices.Found, error) {
	return devices.Found{}, errors.New("the child process does not know its back end; call probe.Register before probe.ServeIfChild")
}

// takeHostLibraries are the kinds whose back ends read the setting host_libraries.
var takeHostLibraries = []string{amd.Kind, intel.GPUKind, intel.NPUKind}

// BuiltIn names the kinds that need no config.
func BuiltIn() config.BuiltIn {
	rows := slices.Concat(declared.Table, declared.General)
	return config.BuiltIn{
		Fixed:       slices.Sorted(maps.Keys(builtIn)),
		Replaceable: append(lists.Map(rows, func(row config.Declared) string { return row.Kind }), devices.RDMAKind),
	}
}

// rank decides between kinds that find the same node. A kind leaves alone what one of a lower rank claims.
type rank int

const (
	// chosen kinds have a vendor's back end, or a block of the config.
	chosen rank = iota
	tabled
	general
)

// source says which back end serves a kind. It travels to the child process.
type source struct {
	Kind     string
	Host     host.Host
	Declared *config.Declared
	Provider *config.Provider
	// Before are the sources of a lower rank, including those that are switched off.
	Before []source
	rank   rank
	// onHost names Host's roots as the hook will see them. Only the parent needs that.
	onHost devices.Roots
	// additions are those of the block that defines the kind.
	additions config.Additions
}

// sources returns those of all kinds, ordered by kind.
func sources(options Options) []source {
	c := options.Config
	var all []source
	for kind := range builtIn {
		all = append(all, source{Kind: kind})
	}
	for _, block := range c.Providers {
		all = append(all, source{Kind: block.Kind, Provider: &block, additions: block.Additions})
	}
	all = slices.Concat(all, declare(c.Declared, chosen), declare(declared.Table, tabled),
		declare(declared.General, general), []source{{Kind: devices.RDMAKind, rank: general}})
	all = slices.DeleteFunc(all, func(s source) bool { return s.rank != chosen && c.Defines(s.Kind) })
	slices.SortFunc(all, func(a, b source) int { return strings.Compare(a.Kind, b.Kind) })
	for i := range all {
		all[i].locate(options)
	}
	located := slices.Clone(all)
	for i, s := range located {
		all[i].Before = lists.Filter(located, func(other source) bool { return other.rank < s.rank })
	}
	return all
}

func declare(blocks []config.Declared, r rank) []source {
	return lists.Map(blocks, func(block config.Declared) source {
		return source{Kind: block.Kind, Declared: &block, rank: r, additions: block.Additions}
	})
}

// ownBlock returns the [[declared]] block of the config that defines the kind, if there is one.
func (s source) ownBlock() *config.Declared {
	if s.rank != chosen {
		return nil
	}
	return s.Declared
}

func (s source) isAbsent() bool {
	checker, ok := s.backend().(devices.AbsenceChecker)
	return ok && checker.Absent()
}

func (s source) backend() devices.Backend {
	h := s.Host
	for _, other := range s.Before {
		if claimer, ok := other.backend().(host.Claimer); ok {
			h.Before = append(h.Before, claimer)
		}
	}
	switch {
	case s.Provider != nil:
		return provider.New(h, *s.Provider)
	case s.Declared != nil:
		return declared.New(h, *s.Declared)
	case s.Kind == devices.RDMAKind:
		return rdma.New(h)
	case builtIn[s.Kind] == nil:
		return unregistered{}
	}
	return builtIn[s.Kind](h)
}
