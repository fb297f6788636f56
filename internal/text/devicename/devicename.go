// Package devicename compares a device's name, as a user typed it or a vendor's tool printed it, with Davit's names.
package devicename

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// ManagementSuffix follows an RDMA card's name to name its nodes for management datagrams.
const ManagementSuffix = "-mad"

// Name is a typed name. Letter case never matters.
type Name struct {
	typed string
	// spellings are the names that it stands for, and start is that of the UUIDs that it may be short for.
	spellings []string
	start     string
}

// The start of a UUID needs this many digits, so that GPU-1 is not taken for one.
const (
	leastDigitsWithPrefix = 4
	leastDigitsAlone      = 8
)

// Parse works out what a name may stand for.
func Parse(typed string) Name {
	// Drivers before 470 named a MIG device MIG-GPU-UUID/1/0, and CDI allows no slash.
	name := strings.ReplaceAll(strings.ToLower(typed), "/", "_")
	n := Name{typed: typed, spellings: []string{name}}
	if address, ok := text.ParsePCIAddress(name); ok {
		n.spellings = append(n.spellings, address)
	}
	prefix, digits := cutPrefix(name)
	count := countDigits(digits)
	switch {
	case prefix == "" && count >= leastDigitsAlone:
		n.start = digits
		n.spellings = append(n.spellings, otherSpellings(digits)...)
	case prefix == "0x" && count >= leastDigitsWithPrefix:
		// AMD's tools print the ID as a number, without its leading zeros.
		n.start = "gpu-" + digits
		n.spellings = append(n.spellings, fmt.Sprintf("gpu-%016s", digits))
	case prefix != "" && count >= leastDigitsWithPrefix:
		n.start = name
	}
	return n
}

// cutPrefix splits off what vendors put in front of a UUID.
func cutPrefix(name string) (prefix, rest string) {
	for _, prefix := range [...]string{"gpu-", "mig-", "0x"} {
		if len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			return prefix, name[len(prefix):]
		}
	}
	return "", name
}

// countDigits returns 0 for anything but hexadecimal digits and dashes.
func countDigits(s string) int {
	if strings.Trim(s, "0123456789abcdef-") != "" {
		return 0
	}
	return len(s) - strings.Count(s, "-")
}

// otherSpellings are for the tools that make up a UUID of their own from the driver's.
func otherSpellings(uuid string) []string {
	groups := strings.Split(uuid, "-")
	if !slices.Equal(lists.Map(groups, countDigits), []int{8, 4, 4, 4, 12}) {
		return nil
	}
	// xpu-smi prints the bytes from last to first.
	var reversed []byte
	for _, pair := range slices.Backward(slices.Collect(slices.Chunk([]byte(strings.Join(groups, "")), 2))) {
		reversed = append(reversed, pair...)
	}
	spellings := []string{
		fmt.Sprintf("%s-%s-%s-%s-%s", reversed[:8], reversed[8:12], reversed[12:16], reversed[16:20], reversed[20:]),
	}
	// amd-smi spreads a whole card's ID over the x's of xxff????-0000-1000-80xx-xxxxxxxxxxxx.
	if isAMD, _ := path.Match("??ff????-0000-1000-80*", uuid); isAMD {
		spellings = append(spellings, "gpu-"+groups[0][:2]+groups[3][2:]+groups[4])
	}
	return spellings
}

// Is reports whether own is the same name.
func (n Name) Is(own string) bool {
	return slices.ContainsFunc(n.spellings, func(spelling string) bool { return strings.EqualFold(spelling, own) })
}

// Starts reports whether own is a UUID that starts with the name.
func (n Name) Starts(own string) bool {
	if prefix, _ := cutPrefix(n.start); prefix == "" {
		_, own = cutPrefix(own)
	}
	return n.start != "" && len(own) >= len(n.start) && strings.EqualFold(own[:len(n.start)], n.start)
}

// Matches is for a name in the config, which may also be a pattern.
func (n Name) Matches(own string) bool {
	matches, _ := path.Match(strings.ToLower(n.typed), strings.ToLower(own))
	return matches || n.Is(own) || n.Starts(own)
}

// IsUUID reports whether the name is marked as a UUID, and has too much of one to be guessed.
func (n Name) IsUUID() bool {
	// The usual recipe for Docker Swarm keeps the first eight digits, or seven with another awk.
	const leastDigits = 7
	prefix, digits := cutPrefix(n.start)
	return prefix != "" && countDigits(digits) >= leastDigits
}

// ErrUnknown means that a name stands for none of those offered.
var ErrUnknown = errors.New("no such device")

// Among returns the first of the names that is the same as n, or else the only UUID that starts with it.
func (n Name) Among(names []string) (string, error) {
	if same, found := lists.Find(names, n.Is); found {
		return same, nil
	}
	started := slices.Compact(slices.Sorted(slices.Values(lists.Filter(names, n.Starts))))
	switch len(started) {
	case 0:
		return "", ErrUnknown
	case 1:
		return started[0], nil
	default:
		return "", fmt.Errorf("%.80q is the start of both %s and %s; write more of it", n.typed, started[0], started[1])
	}
}
