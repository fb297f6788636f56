package generate

import (
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/files"
)

// recordFile says what each kind's spec was last written from.
const recordFile = ".davit-specs"

type record struct {
	Version int               `json:"version"`
	Kinds   map[string]origin `json:"kinds"`
}

// origin is what one spec was written from.
type origin struct {
	// Flags are used again by a command that renews the spec in passing, as a change of partitions does.
	Flags config.Specs `json:"flags"`
	// NodeNumbers is empty for a spec from a recording.
	NodeNumbers string `json:"nodeNumbers,omitempty"`
	// GPUs are the kind's devices that davit.dev/gpu numbers.
	GPUs []cdi.GPU `json:"gpus,omitempty"`
	// Partial is that of the kind. OnlyRefuses marks the spec of a kind that has no driver, or only hidden devices.
	Partial     bool `json:"partial,omitempty"`
	OnlyRefuses bool `json:"onlyRefuses,omitempty"`
	// Cordoned has the entries of a last good spec whose place a cordon has taken while the driver fails.
	Cordoned []specs.Device `json:"cordoned,omitempty"`
	// Problems are those of the kinds from which the spec of davit.dev/gpu is made.
	Problems map[string]string `json:"problems,omitempty"`
}

var recordFormat = files.Versioned[record]{
	Newest:    1,
	Mode:      specMode,
	IfDamaged: "run `davit generate` with the flags that the specs should have",
}

// origins never returns a nil map.
func (d Dir) origins() (map[string]origin, error) {
	var r record
	if err := recordFormat.Read(d.path(recordFile), &r); err != nil || r.Kinds == nil {
		return map[string]origin{}, err
	}
	return r.Kinds, nil
}

// Flags returns the flags that the spec of a kind was written with. It fails for a damaged record.
func (d Dir) Flags(kind string) (config.Specs, error) {
	origins, err := d.origins()
	return origins[kind].Flags, err
}
