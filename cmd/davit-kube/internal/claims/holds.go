package claims

import (
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/internal/lists"
)

// Hold is a device that a prepared claim has, wholly or in part.
type Hold struct {
	Grant
	Claim Claim
	// present says that the node still has the device.
	present bool
}

// Holds are those of all claims.
type Holds []Hold

// Holds leaves out access for monitoring. find looks a device up on the node.
func (s *Store) Holds(find func(name string) (offer.Device, bool)) (all Holds) {
	for _, claim := range s.All() {
		for _, grant := range lists.Filter(claim.Grants, func(g Grant) bool { return !g.Admin }) {
			_, present := find(grant.Device.Name)
			all = append(all, Hold{grant, claim, present})
		}
	}
	return all
}

// Overlapping returns a hold on another device with the same hardware, which the scheduler cannot know of.
func (all Holds) Overlapping(device offer.Ref) (Hold, bool) {
	return lists.Find(all, func(h Hold) bool { return h.Device.Overlaps(device, h.present) })
}

// Against returns a hold that leaves no room for a grant of a device with so much memory.
func (all Holds) Against(grant Grant, memoryBytes uint64) (Hold, bool) {
	taken := grant.MemoryBytes
	for _, h := range all {
		if h.Device.Name != grant.Device.Name {
			continue
		}
		taken += h.MemoryBytes
		if h.MemoryBytes == 0 || grant.MemoryBytes == 0 || taken > memoryBytes {
			return h, true
		}
	}
	return all.Overlapping(grant.Device)
}
