package node

import (
	"errors"
	"testing"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
	"github.com/davit-project/davit/devices"
)

const kind = "vendor.com/gpu"

func oneGPU() KindState {
	gpu := devices.Device{Kind: kind, Name: "0", Access: devices.Access{Nodes: []string{"/dev/gpu0"}}}
	return KindState{Found: offer.Found{Devices: []devices.Device{gpu}}}
}

func unprobed() *Node {
	return &Node{Changed: make(chan struct{}, 1), kinds: View{kind: {}}}
}

func TestDevicesAreWithdrawnAtTheThirdFailureInARow(t *testing.T) {
	n := unprobed()
	failure := KindState{Err: errors.New("it hangs")}
	for i, step := range []struct {
		answer    KindState
		isOffered bool
	}{
		{oneGPU(), true}, {failure, true}, {failure, true},
		{oneGPU(), true}, {failure, true}, {failure, true}, {failure, false},
		{oneGPU(), true},
	} {
		n.Record(kind, step.answer)
		if withheld := n.View().Offers()[0].Withheld; (withheld == "") != step.isOffered {
			t.Errorf("after answer %d the reason to withhold it is %q", i, withheld)
		}
	}
}

func TestAViewDoesNotChange(t *testing.T) {
	n := unprobed()
	before := n.View()
	n.Record(kind, oneGPU())
	if now := n.View(); len(now.Offers()) != 1 || !now.IsComplete() {
		t.Errorf("the node has %+v", now)
	}
	if before.IsComplete() {
		t.Error("a view has changed after it was taken")
	}
}
