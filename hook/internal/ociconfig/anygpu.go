package ociconfig

import (
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// anyGPU returns the qualified names that a name of davit.dev/gpu stands for.
func (p *planner) anyGPU(name string) ([]string, error) {
	// Devices that are to work together are of one kind, so free ones are of the first GPU's.
	if request.IsFree(name) {
		first, err := p.anyGPU("0")
		for i, member := range first {
			kind, _, _ := strings.Cut(member, "=")
			first[i] = kind + "=" + name
		}
		return first, err
	}
	if p.anyGPUSpecs == nil {
		all, err := p.options.SpecDirs.Specs(devices.AnyGPUKind)
		if err != nil {
			return nil, err
		} else if len(all) == 0 {
			return nil, p.options.SpecDirs.UnknownKind(devices.AnyGPUKind)
		}
		p.anyGPUSpecs = all
	}
	_, device, err := p.anyGPUSpecs.Device(name)
	if err != nil {
		return nil, err
	}
	return specdir.GPUsBehind(device)
}
