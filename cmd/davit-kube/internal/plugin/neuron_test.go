package plugin

import (
	"slices"
	"testing"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
)

func TestADeviceIsFreeAgainWhenTheKubeletNoLongerListsItsPod(t *testing.T) {
	o := &overlap{uses: map[string]use{}, changed: func() {}}
	if err := o.take([]string{"a::1"}, true); err != nil {
		t.Fatal(err)
	}
	want := func(when string, isRefused bool) {
		if refusal := o.refusal("a", false); (refusal != "") != isRefused {
			t.Errorf("%s, the refusal is %q", when, refusal)
		}
	}
	o.follow(nil, time.Now())
	want("while the pod is admitted", true)
	later := time.Now().Add(2 * admissionTime)
	o.follow(map[string]node.Plugged{"a": {Resource: coreResource}}, later)
	want("while it runs", true)
	o.follow(nil, later)
	want("after it", false)
}

func TestPackingFillsTheFullestDevice(t *testing.T) {
	if got := spread(nil, []string{"a::0", "a::1", "a::2", "b::1", "b::2"}, 2, true); !slices.Equal(got, []string{"b::1", "b::2"}) {
		t.Errorf("got %q", got)
	}
}
