// Package envlist handles variables that list all of a container's devices.
//
// When two devices set one variable, engines keep the last value. So each such device also sets
// a marker variable of its own. From the markers, the right value can be built or a wrong one noticed.
package envlist

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// A marker reads DAVIT_LIST_<id>=VARIABLE=value, or DAVIT_RANK_<id>=VARIABLE=order[.part].
const (
	listPrefix = "DAVIT_LIST_"
	rankPrefix = "DAVIT_RANK_"
)

// An image can set a marker too, but no mount. So each such device also has a token: a small tmpfs
// in TokenDir, whose name starts with setsToken if the device sets a variable.
const (
	TokenDir    = "lists"
	TokenOption = "size=4k"
	setsToken   = "sets-"
)

// Marker returns the variable that stands for one item of the device with this qualified name.
func Marker(device string, item devices.ListItem) string {
	id := markerID(device, item.Variable)
	if !item.Ranked {
		return listPrefix + id + "=" + item.Variable + "=" + item.Value
	}
	marker := rankPrefix + id + "=" + item.Variable + "=" + strconv.Itoa(item.Order)
	if item.Part != nil {
		marker += "." + strconv.Itoa(*item.Part)
	}
	return marker
}

func markerID(device, variable string) string { return Hash(device + " " + variable) }

// Markers returns those of all of a device's items.
func Markers(device devices.Device) []string {
	qualified := device.QualifiedName()
	return lists.Map(device.ListItems, func(item devices.ListItem) string { return Marker(qualified, item) })
}

// IsMarker reports whether a NAME=value pair is one.
func IsMarker(pair string) bool {
	return strings.HasPrefix(pair, listPrefix) || strings.HasPrefix(pair, rankPrefix)
}

// Token returns the name of the mount that stands for a device with these markers.
func Token(markers []string) string {
	if len(Merge(markers)) > 0 {
		return setsToken + Hash(strings.Join(markers, "\n"))
	}
	return Hash(strings.Join(markers, "\n"))
}

// TokenOf returns the token that a mount is, if it is one.
func TokenOf(destination string, options []string) (token string, is bool) {
	return path.Base(destination), path.Base(path.Dir(destination)) == TokenDir && slices.Contains(options, TokenOption)
}

// NeedMerging reports whether the devices with these tokens need a list that no one of them sets.
func NeedMerging(tokens []string) bool {
	sets := func(token string) bool { return strings.HasPrefix(token, setsToken) }
	return len(tokens) > 1 && slices.ContainsFunc(tokens, sets)
}

// Hash spells any text as a part of a variable's name.
func Hash(s string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s)) // a hash takes every write
	return fmt.Sprintf("%016X", h.Sum64())
}

// Merge returns the NAME=value pairs that the markers in env call for, ordered by name.
func Merge(env []string) []string {
	listed := map[string][]string{}
	ranked := map[string][]string{}
	seen := map[string]bool{}
	for _, pair := range env {
		name, marker, _ := strings.Cut(pair, "=")
		variable, entry, ok := strings.Cut(marker, "=")
		if !IsMarker(name) || !ok || variable == "" || IsMarker(variable) || seen[marker] {
			continue
		}
		seen[marker] = true
		if strings.HasPrefix(name, listPrefix) {
			listed[variable] = append(listed[variable], entry)
		} else {
			ranked[variable] = append(ranked[variable], entry)
		}
	}
	for variable, entries := range ranked {
		if slices.ContainsFunc(entries, func(entry string) bool { return strings.Contains(entry, ".") }) {
			listed[variable] = rank(entries)
		}
	}
	var merged []string
	for _, variable := range slices.Sorted(maps.Keys(listed)) {
		merged = append(merged, variable+"="+strings.Join(listed[variable], ","))
	}
	return merged
}

// rank renumbers devices from 0. A whole device covers its own parts.
func rank(entries []string) []string {
	slices.SortFunc(entries, text.CompareNatural)
	var out []string
	positions := map[string]string{}
	for _, entry := range entries {
		order, part, isPart := strings.Cut(entry, ".")
		position := cmp.Or(positions[order], strconv.Itoa(len(positions)))
		positions[order] = position
		if !isPart {
			out = append(out, position)
		} else if _, hasWhole := slices.BinarySearchFunc(entries, order, text.CompareNatural); !hasWhole {
			out = append(out, position+"."+part)
		}
	}
	return out
}

// Fix is what a user does about a list that was not merged.
const Fix = "use the precreate hook or davit-runtime, which merge it, or ask for one device or `all`"

// Check fails if a variable of env does not list what the markers call for.
func Check(env []string) error { return CheckLists(env, Merge(env)) }

// CheckLists fails unless env has each of the merged lists, in any order of its entries.
func CheckLists(env, merged []string) error {
	for _, pair := range merged {
		variable, want, _ := strings.Cut(pair, "=")
		if got, _ := Lookup(env, variable); !slices.Equal(sortedEntries(got), sortedEntries(want)) {
			return fmt.Errorf("the devices asked for need %s, but the container has %q; %s", pair, got, Fix)
		}
	}
	return nil
}

// CheckNoneHidden fails if a list names some of a container's devices of one kind, and has no entry for another.
// The devices are qualified names.
func CheckNoneHidden(env, devices []string) error {
	isSet := lists.Set(lists.Map(lists.Filter(env, IsMarker), func(pair string) string {
		name, _, _ := strings.Cut(pair, "=")
		return name
	}))
	for _, pair := range Merge(env) {
		variable, _, _ := strings.Cut(pair, "=")
		hidden := lists.Filter(devices, func(device string) bool { return !isSet[listPrefix+markerID(device, variable)] })
		if len(hidden) > 0 && len(hidden) < len(devices) {
			return fmt.Errorf("%s would hide %s, which has no entry for it; "+
				"name that variable as list_env in Davit's config, or give the device to another container", variable, hidden[0])
		}
	}
	return nil
}

func sortedEntries(list string) []string {
	return slices.Compact(slices.Sorted(strings.SplitSeq(list, ",")))
}

// Pairs spells variables as NAME=value, ordered by name.
func Pairs(variables map[string]string) []string {
	names := slices.Sorted(maps.Keys(variables))
	return lists.Map(names, func(name string) string { return name + "=" + variables[name] })
}

// Lookup returns the last value of a variable, as runtimes take it. No variable has the name "".
func Lookup(env []string, name string) (string, bool) {
	for _, pair := range slices.Backward(env) {
		if name != "" && len(pair) > len(name) && pair[len(name)] == '=' && strings.HasPrefix(pair, name) {
			return pair[len(name)+1:], true
		}
	}
	return "", false
}

// With returns env with each pair set in place, or at the end.
func With(env, pairs []string) []string {
	latest := map[string]string{}
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		latest[name] = pair
	}
	var out []string
	placed := map[string]bool{}
	for _, pair := range slices.Concat(env, pairs) {
		name, _, _ := strings.Cut(pair, "=")
		if final, changed := latest[name]; !changed {
			out = append(out, pair)
		} else if !placed[name] {
			out = append(out, final)
			placed[name] = true
		}
	}
	return out
}
