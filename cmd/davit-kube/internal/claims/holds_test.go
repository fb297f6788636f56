package claims

import (
	"testing"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

func TestSharesFitUpToTheDevicesMemory(t *testing.T) {
	of := func(bytes uint64) Grant {
		return Grant{Device: offer.Ref{Name: "gpu", Whole: "gpu"}, MemoryBytes: bytes}
	}
	const whole = 0
	for _, c := range []struct {
		held  []uint64
		asked uint64
		fits  bool
	}{
		{nil, whole, true}, {[]uint64{3, 3}, 4, true}, {[]uint64{3, 3}, 5, false},
		{[]uint64{1}, whole, false}, {[]uint64{whole}, 1, false},
	} {
		var holds Holds
		for _, bytes := range c.held {
			holds = append(holds, Hold{Grant: of(bytes), present: true})
		}
		if _, isAgainst := holds.Against(of(c.asked), 10); isAgainst == c.fits {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
