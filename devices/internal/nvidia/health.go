package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// problem is something wrong with a GPU. Its remedy is empty if NVIDIA names none.
type problem struct {
	what   string
	remedy devices.Remedy
}

// recoveryActions is indexed by nvmlDeviceGpuRecoveryAction_t. Those without a remedy end without a reset.
var recoveryActions = []problem{
	{},
	needsReset,
	{"it needs a reboot of the host", devices.Reboot},
	{what: "its traffic to other GPUs must be stopped"},
	{"it needs a reset once its work has ended", devices.Reset},
	{what: "its IMEX domain must be recovered"},
	{"it needs a reset of its PCIe bus", devices.Reset},
	{"it needs a reboot of the whole system", devices.Reboot},
}

var needsReset = problem{"it needs a reset", devices.Reset}

func recoveryAction(action uint64) problem {
	if action >= uint64(len(recoveryActions)) {
		return problem{what: fmt.Sprintf("it needs the recovery action %d; see `nvidia-smi -q`", action)}
	}
	return recoveryActions[action]
}

// checkHealth gives each GPU that is not lost its Health. It reads all links first, since GPUs are compared by them.
func (n *nvml) checkHealth(all []*card) {
	reachable := lists.Filter(all, func(gpu *card) bool { return !gpu.Lost() })
	for _, gpu := range reachable {
		gpu.links = n.activeLinks(gpu.handle)
	}
	for _, gpu := range reachable {
		gpu.Health = devices.HealthOf(nil)
		problems := slices.Concat(n.recoveryProblems(gpu.handle), n.memoryProblems(gpu.handle),
			linkProblems(gpu, all), n.fabricProblems(gpu.fabric))
		for _, p := range problems {
			gpu.Health = devices.MergeHealth(gpu.Health, host.Unhealthy(p.what, p.remedy))
		}
	}
}

func (n *nvml) recoveryProblems(h handle) []problem {
	if action := n.fieldsOf(h, 0, fieldRecoveryAction)[fieldRecoveryAction]; action > 0 {
		return []problem{recoveryAction(action)}
	}
	// Such a GPU keeps its handle and its name. Older drivers tell only by refusing to read it.
	if n.memory.status(h) == resetRequired || n.milliwatts.status(h) == resetRequired {
		return []problem{needsReset}
	}
	return nil
}

// linkProblems compares a GPU's links to switches with those of the others of its model, because boards leave
// different links unused. Direct links are unequal by design: half of a V100 mesh has 4, 4, 5 and 5.
func linkProblems(gpu *card, all []*card) []problem {
	most := 0
	for _, other := range all {
		if other.Model == gpu.Model {
			most = max(most, len(other.links[toSwitch]))
		}
	}
	// On an A100, MIG mode takes a GPU's links down.
	if up := len(gpu.links[toSwitch]); up < most && (up > 0 || !gpu.Split) {
		return []problem{{fmt.Sprintf("%d of %d NVLinks are down", most-up, most), devices.Reset}}
	}
	return nil
}

func (n *nvml) memoryProblems(h handle) []problem {
	var problems []problem
	if count, ok := n.eccErrors.of(h, eccUncorrected, eccSinceLoad); ok && count > 0 {
		what := fmt.Sprintf("%d uncorrectable ECC errors since the driver was loaded", count)
		problems = append(problems, problem{what, devices.Reset})
	}
	var corrected, uncorrected, pending, failed uint32
	if n.remappedRows != nil && n.remappedRows(h, &corrected, &uncorrected, &pending, &failed) == success {
		if failed != 0 {
			problems = append(problems, problem{"a faulty memory row could not be remapped", devices.Repair})
		} else if pending != 0 {
			problems = append(problems, problem{"a faulty memory row awaits a reset", devices.Reset})
		}
	}
	if pending, _ := n.retirementPending.of(h); pending != 0 {
		problems = append(problems, problem{"a faulty memory page awaits a reset", devices.Reset})
	}
	return problems
}
