package hookcall

import (
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/state/allocation"
)

// This file is how a spec tells the hook which devices a container has, without a process or a mount for each.
//
// Each device sets a marker variable, which an image cannot take away. An image can add one, so the kind's hook
// also carries an Offer for each device, and a marker counts only if the container has one of the offer's nodes.

// A container with the device Monitor has every device of a kind, and counts as using none.
// It has MonitorMark among its variables, and no marker.
const (
	Monitor     = "monitor"
	MonitorMark = "DAVIT_MONITOR=1"
)

const markerPrefix = "DAVIT_HAS_"

// Marker returns the variable that a device sets.
func Marker(d allocation.Device) string {
	return markerPrefix + envlist.Hash(d.String()) + "=" + d.String()
}

// IsMarker reports whether a NAME=value pair is one.
func IsMarker(pair string) bool { return strings.HasPrefix(pair, markerPrefix) }

// MarkedIn returns the devices that some variables name.
func MarkedIn(env []string) (marked []allocation.Device) {
	for _, pair := range lists.Filter(env, IsMarker) {
		_, spelled, _ := strings.Cut(pair, "=")
		if device, err := allocation.ParseDevice(spelled); err == nil {
			marked = append(marked, device.With(allocation.Shared))
		}
	}
	return marked
}

// Offer is a device, with the use that a container gets it for.
type Offer struct {
	allocation.Device
	// Nodes are paths in the container. A device that has none is known by its marker alone.
	Nodes []string
	// BringsParent marks a partition that comes with a node of its parent's beside its own Nodes.
	BringsParent bool
}

const bringsParent = "+parent"

// String spells an offer as one argument of the hook: USE DEVICE [+parent] NODE...
func (o Offer) String() string {
	words := []string{string(o.Use), o.Device.String()}
	if o.BringsParent {
		words = append(words, bringsParent)
	}
	// A path with a space could not be read back, and the device would then never count.
	if !slices.ContainsFunc(o.Nodes, func(node string) bool { return strings.Contains(node, " ") }) {
		words = append(words, o.Nodes...)
	}
	return strings.Join(words, " ")
}

// Marked returns the offers whose markers are among some variables.
func Marked(offers []Offer, env []string) []Offer {
	isMarked := map[allocation.Device]bool{}
	for _, device := range MarkedIn(env) {
		isMarked[device] = true
	}
	return lists.Filter(offers, func(offer Offer) bool { return isMarked[offer.With(allocation.Shared)] })
}

func decodeOffers(args []string) (offers []Offer, err error) {
	for _, arg := range args {
		words := strings.Split(arg, " ")
		use := allocation.Use(words[0])
		if len(words) < 2 || !slices.Contains([]allocation.Use{allocation.Shared, allocation.Chosen, allocation.Exclusive}, use) {
			return nil, errArguments
		}
		device, err := allocation.ParseDevice(words[1])
		if err != nil {
			return nil, errArguments
		}
		nodes := lists.Filter(words[2:], func(word string) bool { return word != bringsParent })
		offers = append(offers, Offer{device.With(use), nodes, slices.Contains(words, bringsParent)})
	}
	return offers, nil
}

// Enter is one run of `davit-hook enter`. It records devices that the container's markers and offers do not tell:
// those that were reserved for it, and those of a kind for which it has no hook of Davit's.
type Enter struct {
	// Root holds the host. Empty means "/".
	Root    string
	Devices []allocation.Device
	// Token is that of the container's reservations, if it has any.
	Token string
	// Inside is set for `davit-hook hold`, by which stored specs take exclusive devices. See Apply.Inside.
	Inside bool
}

// Args returns the arguments that a config gives the hook, its name first.
func (e Enter) Args() []string {
	devices := lists.Map(e.Devices, func(d allocation.Device) string { return Offer{Device: d}.String() })
	return append([]string{Program, "enter", "--root=" + e.Root, "--reservation=" + e.Token}, devices...)
}

func decodeEnter(args []string, inside bool) (*Enter, error) {
	e := &Enter{Inside: inside}
	flags := newFlags()
	flags.StringVar(&e.Root, "root", "", "")
	flags.StringVar(&e.Token, "reservation", "", "")
	if flags.Parse(args) != nil {
		return e, errArguments
	}
	args = flags.Args()
	if inside {
		use := allocation.Exclusive
		if e.Token != "" {
			use = allocation.Chosen
		}
		args = lists.Map(args, func(device string) string { return string(use) + " " + device })
	}
	offers, err := decodeOffers(args)
	e.Devices = lists.Map(offers, func(o Offer) allocation.Device { return o.Device })
	return e, err
}
