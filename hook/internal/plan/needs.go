package plan

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

// CheckNeeds refuses a container that would start, and then be unable to use a device of the driver's kind.
// It comes after Enter.
func (s Start) CheckNeeds(driver *hookcall.Apply) error {
	return s.checkNeeds(driver, func(_ hookcall.Offer, need rules.Need) bool {
		// Enter may have deleted a leftover partition, and so have made the device whole and renewed its spec.
		p := newPlanner(s.Config, s.Options)
		all, _ := p.specsOf(driver.Kind())
		own, _ := lists.Find(all, specdir.File.IsOwn)
		now := p.driverOf(own)
		return now != nil && !slices.ContainsFunc(now.Rules.Needs, func(n rules.Need) bool { return n.Node == need.Node })
	})
}

// checkNeeds is for the drivers that the plan adds. It leaves a device with a leftover partition to their hooks.
func (p *planner) checkNeeds() error {
	start := Start{Config: p.Container, Added: p.plan.Edits}
	for _, driver := range p.plan.Calls() {
		err := start.checkNeeds(driver, func(offer hookcall.Offer, _ rules.Need) bool {
			return slices.ContainsFunc(allocation.Open(driver.Rules.SysRoot, procs.Host).Leftovers(),
				func(left allocation.Partition) bool { return left.ParentKey().Is(offer.Device) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNeeds asks isOutdated before it refuses a start for the need of a single device.
func (s Start) checkNeeds(driver *hookcall.Apply, isOutdated func(hookcall.Offer, rules.Need) bool) error {
	if len(driver.Rules.Needs) == 0 && !driver.Rules.CheckLists || s.Config == nil {
		return nil
	}
	given := s.given([]*hookcall.Apply{driver})
	for _, offer := range given {
		for _, need := range driver.Rules.Needs {
			switch {
			case need.Node != "" && (offer.Part != "" || !slices.Contains(offer.Nodes, need.Node)):
			case need.Purposes != nil && !s.Config.Asking().Wants(driver.Kind(), need.Purposes):
			case s.hasOneOf(need.OneOf):
			case need.Node != "" && isOutdated(offer, need):
			default:
				return fmt.Errorf("%s cannot be used: %s", offer.QualifiedName(), need.Refusal)
			}
		}
	}
	return envlist.CheckNoneHidden(s.env(), lists.Map(given, hookcall.Offer.QualifiedName))
}

func (s Start) hasOneOf(nodes []string) bool {
	has := s.nodePaths(nodes)
	return slices.ContainsFunc(nodes, func(node string) bool { return has[node] })
}
