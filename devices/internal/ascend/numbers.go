package ascend

import (
	"strconv"
	"strings"
)

// A chip is named by the number of its node, /dev/davinciN. That is its physical ID, but on the 950 its logic ID.
// On every chip the node's minor is the physical ID.

// nodeMinors returns the physical ID of each chip that has a node, by that node's number.
func (b *backend) nodeMinors() map[int]int {
	minors := map[int]int{}
	for _, name := range b.host.Dev.Nodes(nodePrefix + "[0-9]*") {
		node, _ := b.host.Dev.Node(name)
		if number, err := strconv.Atoi(strings.TrimPrefix(name, nodePrefix)); err == nil && !node.Block {
			minors[number] = int(node.Minor)
		}
	}
	return minors
}

// numberOf returns the number of a chip's node, or the one that a missing node would have, and notes its physical ID.
func (b *backend) numberOf(physical, logic int) (number int, ok bool) {
	byLogicID := b.dcmi != nil && b.dcmi.flat
	for number, minor := range b.physicalIDs {
		if minor == physical {
			return number, true
		}
		byLogicID = byLogicID || minor != number
	}
	number = physical
	if byLogicID {
		number = logic
	}
	if _, taken := b.physicalIDs[number]; taken {
		return 0, false
	}
	b.physicalIDs[number] = physical
	return number, true
}

// byNumber keys a library's chips by their numbers, in place of their physical IDs.
func byNumber[T any](b *backend, chips map[int]T, logicID func(T) int) map[int]T {
	numbered := map[int]T{}
	for physical, chip := range chips {
		if number, ok := b.numberOf(physical, logicID(chip)); ok {
			numbered[number] = chip
		}
	}
	return numbered
}
