package request

import (
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// This file has the ways to ask that only NVIDIA's toolkit has.

const (
	// MountsDir is where a mount of /dev/null asks for the device that it is named for.
	MountsDir = "/var/run/nvidia-container-devices"
	// CLISource is that of a request by nvidia-container-cli.
	CLISource = "--device"
)

// withoutAlias takes the toolkit's own name for NVIDIA's kind.
func withoutAlias(entry string) string {
	if name, isAlias := strings.CutPrefix(entry, "runtime.nvidia.com/gpu="); isAlias {
		return hookcall.NVIDIAKind + "=" + name
	}
	return entry
}

func (r *reader) nvidiaEntries(d dialect) (source string, entries []string) {
	isSet := func(variable string) bool {
		_, found := envlist.Lookup(r.Env, variable)
		return found
	}
	source, entries = d.variable, r.list(d.variable)
	if swarms := lists.Filter(r.host.SwarmVariables, isSet); len(swarms) > 0 {
		source, entries = swarms[0], slices.Concat(lists.Map(swarms, r.list)...)
	} else if !isSet(d.variable) && r.variable("CUDA_VERSION") != "" && r.variable(d.requirePrefix+"CUDA") == "" {
		// CUDA's images from before the variable have only their version.
		source, entries = "CUDA_VERSION", []string{All}
	}
	return source, r.inDefaultKind(entries)
}

func (r *reader) inDefaultKind(entries []string) []string {
	return lists.Map(entries, func(entry string) string {
		if r.host.DefaultKind == "" || strings.Contains(entry, "=") || isKeyword(entry, "void") {
			return entry
		}
		return r.host.DefaultKind + "=" + entry
	})
}

// readMounts reads what kind and NVIDIA's device plugin mount. An image's volume is never a mount of /dev/null.
// As in the toolkit, an annotation overrides them.
func (r *reader) readMounts() {
	if len(r.all) > 0 || slices.Contains(r.Mounted, "void") {
		return
	}
	var entries []string
	for _, name := range r.bounded(MountsDir, r.Mounted) {
		qualified, isQualified := strings.CutPrefix(name, "cdi/")
		switch {
		case strings.HasPrefix(name, "imex/"):
		case isQualified && !strings.Contains(name, "="):
			entries = append(entries, path.Dir(qualified)+"="+path.Base(qualified))
		default:
			entries = append(entries, qualified)
		}
	}
	r.readDialect(dialectOf(hookcall.NVIDIAKind), MountsDir, r.inDefaultKind(entries), Operator)
}

// channels returns the names of the IMEX channels that the container asks for.
func (r *reader) channels(d dialect) (names []string) {
	if d.channelPrefix == "" || r.host.IgnoresChannels {
		return nil
	}
	for _, name := range r.Mounted {
		if channel, isChannel := strings.CutPrefix(name, "imex/"); isChannel {
			names = append(names, d.channelPrefix+channel)
		}
	}
	asked := r.expandRanges(d.channelsVariable, r.list(d.channelsVariable))
	isWord := func(entry string) bool { return isKeyword(entry, All, "none", "void") }
	if len(names) > 0 || r.host.Strict || slices.ContainsFunc(asked, isWord) {
		return names
	}
	return lists.Map(asked, func(channel string) string { return d.channelPrefix + channel })
}

// readCLI takes no other kind, because a setuid program may pass an unprivileged user's words on.
func (r *reader) readCLI() {
	d := dialectOf(hookcall.NVIDIAKind)
	d.takesAnyKind = false
	r.host.Strict = false
	r.readDialect(d, CLISource, r.list(d.variable), Operator)
}

// FurtherNodes returns the request for nodes such as gds, beside NVIDIA's devices that Docker has given by CDI.
// From 29.2 that is what --gpus does, with which these variables have always gone.
func FurtherNodes(c Container, h Host) (q Request, isAsked bool) {
	d := dialectOf(hookcall.NVIDIAKind)
	if !c.IsDockers || h.Strict || h.InScheduledPod || !slices.Contains(c.Granted, d.kind) {
		return q, false
	}
	r := &reader{Container: c, host: h}
	q = Request{Kind: d.kind, Source: gpusFlag, Origin: Operator, AddsFurtherNodes: true, NoDriver: true, Names: r.channels(d)}
	q.Optional = lists.Map(r.switchedOn(d), func(s nodeSwitch) string { return s.name })
	return q, len(q.Names)+len(q.Optional) > 0
}
