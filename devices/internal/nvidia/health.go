package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// recoveryActions is indexed by nvmlDeviceGpuRecoveryAction_t.
var recoveryActions = []string{
	"", needsReset, "it needs a reboot of the host", "its traffic to other GPUs must be stopped",
	"it needs a reset once its work has ended",
}

const needsReset = "it needs a reset"

// checkHealth gives each GPU that is not lost its Health. It reads all links first, since GPUs are compared by them.
func (n *nvml) checkHealth(all []*card) {
	reachable := lists.Filter(all, func(gpu *card) bool { return !gpu.Lost() })
	for _, gpu := range reachable {
		gpu.links = n.activeLinks(gpu.handle)
	}
	for _, gpu := range reachable {
		gpu.Health = devices.HealthOf(n.problems(gpu, all))
	}
}

// problems returns what keeps a GPU from being healthy.
func (n *nvml) problems(gpu *card, all []*card) []string {
	return slices.Concat(n.recoveryProblems(gpu.handle), n.memoryProblems(gpu.handle),
		linkProblems(gpu, all), n.fabricProblems(gpu.fabric))
}

func (n *nvml) recoveryProblems(h handle) []string {
	action := n.fieldsOf(h, 0, fieldRecoveryAction)[fieldRecoveryAction]
	switch {
	case action >= uint64(len(recoveryActions)):
		return []string{fmt.Sprintf("it needs the recovery action %d; see `nvidia-smi -q`", action)}
	case action > 0:
		return []string{recoveryActions[action]}
	// Such a GPU keeps its handle and its name. Older drivers tell only by refusing to read it.
	case n.memory.status(h) == resetRequired || n.milliwatts.status(h) == resetRequired:
		return []string{needsReset}
	default:
		return nil
	}
}

// linkProblems compares a GPU with the others of its model, because boards leave different links unused.
func linkProblems(gpu *card, all []*card) []string {
	most := 0
	switched := false
	hasSplitPeer := false
	for _, other := range all {
		if other.Model == gpu.Model {
			most = max(most, other.linksUp())
			switched = switched || len(other.links[toSwitch]) > 0
			hasSplitPeer = hasSplitPeer || other.Split
		}
	}
	// On an A100, MIG mode takes a GPU's links down, and so the other end of each direct one.
	if gpu.Split && gpu.linksUp() == 0 || hasSplitPeer && !switched {
		return nil
	}
	// Without switches, a card with no link at all may simply have no bridge.
	if up := gpu.linksUp(); up < most && (up > 0 || switched) {
		return []string{fmt.Sprintf("%d of %d NVLinks are down", most-up, most)}
	}
	return nil
}

func (gpu *card) linksUp() (count int) {
	for _, links := range gpu.links {
		count += len(links)
	}
	return count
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
	if pending, _ := n.retirementPending.of(h); pending != 0 {
		problems = append(problems, "a faulty memory page awaits a reset")
	}
	return problems
}
