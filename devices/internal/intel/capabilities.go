package intel

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/lists"
)

// addCapabilities adds the properties that tell a program what a card or tile can run.
func (z *levelZero) addCapabilities(properties map[string]string, object handle) {
	if p, ok := z.kernels.of(object); ok {
		properties["fp16"] = strconv.FormatBool(p.Flags&flagFP16 != 0)
		properties["fp64"] = strconv.FormatBool(p.Flags&flagFP64 != 0)
	}
	if caches := z.caches.of(object); len(caches) > 0 {
		properties["cacheBytes"] = strings.Join(lists.Map(caches, func(c cacheProperties) string { return fmt.Sprint(c.Size) }), ",")
	}
	if groups := z.queueGroups.of(object); len(groups) > 0 {
		properties["queueGroups"] = strings.Join(lists.Map(groups, queueGroupProperties.String), ",")
	}
}

// String spells a group as what its queues take, and their number: compute+copy:4.
func (g queueGroupProperties) String() string {
	names := map[uint32]string{queueCompute: "compute", queueCopy: "copy", queueCompute | queueCopy: "compute+copy"}
	return fmt.Sprint(cmp.Or(names[g.Flags&(queueCompute|queueCopy)], "other"), ":", g.Queues)
}
