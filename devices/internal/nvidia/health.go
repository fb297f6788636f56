package nvidia

import "fmt"

// linkProblems compares a GPU with the others of its model, because boards leave different links unused.
func linkProblems(gpu *card, all []*card) []string {
	most := 0
	switched := false
	for _, other := range all {
		if other.Model == gpu.Model {
			most = max(most, other.linksUp())
			switched = switched || len(other.links[toSwitch]) > 0
		}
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
	return problems
}
