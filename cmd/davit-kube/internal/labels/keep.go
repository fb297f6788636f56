package labels

import (
	"context"
	"maps"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
)

// relabelTime is when labels are written although they have not changed, in case someone has removed them.
const relabelTime = 10 * time.Minute

// Keep returns a function that has the node's labels brought up to date. That happens in the background,
// so that a slow API server delays no answer to the kubelet.
func Keep(ctx context.Context, n *node.Node, write Writer) (relabel func()) {
	due := make(chan struct{}, 1)
	go func() {
		var written Set
		var when time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-due:
			}
			// The labels of the last run stay until it is known what has become of their devices.
			view := n.View()
			wanted := Of(view.Offers(), n.Policy, n.TimeSlicing)
			if !view.IsComplete() || maps.Equal(wanted, written) && time.Since(when) < relabelTime {
				continue
			}
			err := write(ctx, wanted)
			if n.Log("labels", err); err == nil {
				written = wanted
				when = time.Now()
			}
		}
	}()
	return func() {
		select {
		case due <- struct{}{}:
		default: // it has yet to see the last one
		}
	}
}
