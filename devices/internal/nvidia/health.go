package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
)

// assess gives each working GPU its abilities and health, and its MIG devices the same health.
func (b *backend) assess(all []devices.Device) {
	n := b.nvml
	// Boards leave different links unused, so a link is down only by comparison with GPUs of the same model.
	linksUp, mostUp, switched := map[string]int{}, map[string]int{}, map[string]bool{}
	handles := map[string]handle{}
	for _, gpu := range all {
		if gpu.Partition != nil || gpu.Lost() {
			continue
		}
		if h, err := n.handleOf(gpu); err == nil {
			handles[gpu.Name] = h
			for end, links := range n.activeLinks(h) {
				linksUp[gpu.Name] += len(links)
				switched[gpu.Model] = switched[gpu.Model] || end == toSwitch
			}
			mostUp[gpu.Model] = max(mostUp[gpu.Model], linksUp[gpu.Name])
		}
	}
	var health *devices.Health
	for i := range all {
		gpu := &all[i]
		h, works := handles[gpu.Name]
		if !works {
			if gpu.Partition != nil && !gpu.Lost() {
				gpu.Health = health
			}
			continue
		}
		problems := n.memoryProblems(h)
		// Without switches, a card may simply have no bridge.
		if up, most := linksUp[gpu.Name], mostUp[gpu.Model]; up < most && (up > 0 || switched[gpu.Model]) {
			problems = append(problems, fmt.Sprintf("%d of %d NVLinks are down", most-up, most))
		}
		health = devices.HealthOf(problems)
		gpu.Health, gpu.Abilities = health, b.abilities(*gpu, h)
	}
}

func (n *nvml) memoryProblems(h handle) []string {
	var problems []string
	if count, ok := n.eccErrors.of(h, eccUncorrected, eccSinceLoad); ok && count > 0 {
		problems = append(problems, fmt.Sprintf("%d uncorrectable ECC errors since the driver was loaded", count))
	}
	var corrected, uncorrected, pending, failed uint32
	if n.remappedRows != nil && n.remappedRows(h, &corrected, &uncorrected, &pending, &failed) == success {
		if failed != 0 {
			problems = append(problems, "a faulty memory row could not be remapped")
		} else if pending != 0 {
			problems = append(problems, "a faulty memory row awaits a reset")
		}
	}
	return problems
}

func (b *backend) abilities(gpu devices.Device, h handle) []devices.Ability {
	n := b.nvml
	_, hasLinks := n.linkState.of(h, 0)
	has := map[devices.Ability]bool{
		devices.CanPartition: n.mig != nil && n.migMode != nil && n.migMode(h, new(uint32), new(uint32)) == success,
		devices.CanLink:      hasLinks,
		devices.CanMeasure:   true,
		devices.CanSnapshot:  checkpoints(gpu.DriverVersion) && !b.isWSL(),
	}
	return slices.DeleteFunc([]devices.Ability{devices.CanPartition, devices.CanLink, devices.CanMeasure, devices.CanSnapshot},
		func(a devices.Ability) bool { return !has[a] })
}
