package probe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// warnings collects the settings that have no effect.
type warnings struct {
	config *config.Config
	all    []devices.Warning
}

func (w *warnings) add(origin config.Origin, message string) {
	w.all = append(w.all, devices.Warning{File: origin.File, Line: origin.Line, Message: message})
}

// unmatched names each of a key's patterns that matches nothing.
func (w *warnings) unmatched(key string, patterns []string, noun string, matches func(pattern string) bool) {
	for _, pattern := range patterns {
		if !matches(pattern) {
			w.add(w.config.Origins[pattern], fmt.Sprintf("%q in %s matches no %s, so it has no effect", pattern, key, noun))
		}
	}
}

// checkKind compares the config with what a back end found, before anything is hidden or excluded.
// Libraries, programs and files are left to the hook, which stops a start that lacks one.
func (w *warnings) checkKind(found devices.Found, s source) {
	hasNode := func(pattern string) bool { return len(s.Host.Dev.Nodes(pattern)) > 0 }
	if block := s.ownBlock(); block != nil {
		w.unmatched("nodes", block.Nodes, "device node", hasNode)
		if block.UsesSysfs() && len(found.Devices) == 0 {
			w.add(block.Origin, "no device matches all that the block of "+s.Kind+" asks for, so it has no effect")
		}
		if len(found.Devices) > 0 {
			w.unmatched("writable_dirs", block.WritableDirs, "directory", func(pattern string) bool {
				return len(s.Host.Driver.Glob(pattern)) > 0
			})
		}
	}
	// One config may serve hosts with different cards.
	if len(found.Devices) == 0 {
		return
	}
	adjust := w.config.Kind(s.Kind)
	for _, additions := range []config.Additions{s.additions, adjust.Additions} {
		w.unmatched("shared_nodes", additions.SharedNodes, "device node", hasNode)
		for _, name := range slices.Sorted(maps.Keys(additions.OptionalNodes)) {
			w.unmatched("optional_nodes", additions.OptionalNodes[name], "device node", hasNode)
		}
	}
	if adjust.HostLibraries != nil && !slices.Contains(takeHostLibraries, s.Kind) {
		w.add(adjust.Origin, "host_libraries has no effect on "+s.Kind)
	}
	if _, hasXids := s.backend().(host.LogReader); len(adjust.IgnoreXids) > 0 && !hasXids {
		w.add(adjust.Origin, "ignore_xids has no effect on "+s.Kind)
	}
	if adjust.KeepDriver != nil && *adjust.KeepDriver && !kept.CanKeep(found.Kind.Rules) {
		w.add(adjust.Origin, "keep_driver has no effect on "+s.Kind+", whose files are not tied to a kernel module's version")
	}
	w.checkMemoryLimit(found, adjust)
	w.checkRemovals(found, adjust)
	w.checkFiles(found.Kind, s, adjust)
}

func (w *warnings) checkMemoryLimit(found devices.Found, adjust config.KindSettings) {
	if adjust.MemoryRule() != nil && len(able(found.Devices, devices.CanLimit)) == 0 {
		w.add(adjust.Origin, fmt.Sprintf("no device of %s has the ability %q, so its memory limit refuses every container; "+
			"start one to see why, or remove the limit", found.Kind.Name, devices.CanLimit))
	}
}

func (w *warnings) checkRemovals(found devices.Found, adjust config.KindSettings) {
	accesses := []devices.Access{found.Kind.Shared}
	for _, optional := range found.Kind.Optional {
		accesses = append(accesses, optional.Access)
	}
	var names, nodes, variables []string
	for _, device := range found.Devices {
		names = append(names, device.Names()...)
		accesses = append(accesses, device.Access)
	}
	for _, access := range accesses {
		nodes = append(nodes, access.Nodes...)
		variables = slices.AppendSeq(variables, maps.Keys(access.Env))
	}
	kind := found.Kind.Name
	namesDevice := func(pattern string) bool { return slices.ContainsFunc(names, devicename.Parse(pattern).Matches) }
	w.unmatched("hide", adjust.Hide, "device of "+kind, namesDevice)
	w.unmatched("exclusive_devices", adjust.ExclusiveDevices, "device of "+kind, namesDevice)
	w.unmatched("exclude_nodes", adjust.ExcludeNodes, "node of "+kind, matchesOneOf(nodes))
	w.unmatched("exclude_env", adjust.ExcludeEnv, "variable of "+kind, matchesOneOf(variables))
}

// checkFiles compares the settings about the driver's files with those that the kind takes.
func (w *warnings) checkFiles(kind devices.Kind, s source, adjust config.KindSettings) {
	if len(adjust.ExcludeFiles)+len(adjust.DriverDirs) == 0 {
		return
	}
	// A driver that does not resolve without the exclusions gives no list to compare them with.
	driver, err := kept.Resolve(kind.LocalRules(), resolve.Options{With32Bit: true})
	if err != nil {
		return
	}
	driver.Close()
	paths := lists.Map(driver.All(), func(f *resolve.File) string { return f.Source })
	w.unmatched("exclude_files", adjust.ExcludeFiles, "file of "+kind.Name, matchesOneOf(paths))

	if loader, ok := s.backend().(host.LibraryLoader); ok {
		paths = append(paths, lists.Map(loader.Libraries(), s.Host.Configured)...)
	} else if s.Declared != nil || s.Provider != nil {
		paths = nil // these name each file in full
	}
	holdsOne := func(dir string) bool {
		return slices.ContainsFunc(paths, func(file string) bool { return strings.HasPrefix(file, dir+"/") })
	}
	w.unmatched("driver_dirs", adjust.DriverDirs, "directory with a file of "+kind.Name, func(pattern string) bool {
		return slices.ContainsFunc(s.Host.Driver.Glob(pattern), holdsOne)
	})
}

func matchesOneOf(subjects []string) func(pattern string) bool {
	return func(pattern string) bool {
		return slices.ContainsFunc(subjects, func(subject string) bool { return text.MatchAnyGlob([]string{pattern}, subject) })
	}
}
