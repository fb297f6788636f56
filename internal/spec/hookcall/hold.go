package hookcall

import (
	"fmt"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/holds"
)

// A container with the device Monitor has every device of a kind, holds none, and does not make one look busy.
// It has MonitorMark among its variables.
const (
	Monitor     = "monitor"
	MonitorMark = "DAVIT_MONITOR=1"
)

const tokenFlag = "--reservation="

// Hold is one run of `davit-hook hold`, which takes exclusive devices for the container.
type Hold struct {
	Devices []holds.Device
	// Token is that of the reservation that has kept them, if they were asked for as free ones.
	Token string
}

// Args returns the arguments that a spec gives the hook, its name first.
func (h Hold) Args() []string {
	args := []string{Program, "hold"}
	if h.Token != "" {
		args = append(args, tokenFlag+h.Token)
	}
	return append(args, lists.Map(h.Devices, holds.Device.String)...)
}

func decodeHold(args []string) (*Hold, error) {
	h := &Hold{}
	for _, arg := range args {
		if token, isToken := strings.CutPrefix(arg, tokenFlag); isToken {
			h.Token = token
			continue
		}
		device, err := holds.ParseDevice(arg)
		if err != nil {
			return h, fmt.Errorf("%w: %w; hold takes the arguments that `davit generate` writes into a spec", ErrUsage, err)
		}
		h.Devices = append(h.Devices, device)
	}
	return h, nil
}
