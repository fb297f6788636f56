package rootfs

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

// newerDriver is an image's own user-space driver, such as CUDA's forward compatibility package.
type newerDriver struct {
	root pathfd.Root
	rule *rules.Newer
	// names are those in its directory.
	names                []string
	version, hostVersion string
}

// preferNewer puts the image's own driver in the place of the host's libraries, under all their
// names, if it is newer and fits. A mix of the two would not work, so it is taken whole or not at all.
func (in injection) preferNewer(hosts []*library, hostVersion string) []*library {
	const maxNames = 256
	n := newerDriver{root: in.root, rule: in.Rules.Newer, hostVersion: hostVersion}
	names, _ := in.root.List(n.rule.Dir, maxNames)
	for _, name := range text.FilterGlob("lib*.so*", names) {
		// An earlier start may have left symlinks here, on a host whose driver was the newer one.
		if link, _ := in.root.ReadlinkAt(n.rule.Dir, name); !in.stage.holds(link) {
			n.names = append(n.names, name)
		}
	}
	main := strings.ReplaceAll(n.rule.Library, rules.VersionVar, hostVersion)
	hasMain := named(hosts, main) != nil
	if n.rule.Above != "" {
		hasMain = slices.ContainsFunc(hosts, func(l *library) bool { return resolve.Stem(l.Name) == resolve.Stem(main) })
	}
	if !hasMain || !n.findFittingVersion() {
		return hosts
	}
	all, err := n.replace(hosts)
	if err != nil {
		return hosts
	}
	return all
}

// findFittingVersion sets the version, and reports whether it is newer than the host's and works with its module.
func (n *newerDriver) findFittingVersion() bool {
	prefix, suffix, _ := strings.Cut(n.rule.Library, rules.VersionVar)
	found := text.FilterGlob(prefix+"[0-9]*.[0-9]*"+suffix, n.names)
	if len(found) == 0 || n.hostVersion == "" && n.rule.Above == "" {
		return false
	}
	name := found[len(found)-1]
	n.version = strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix)
	fd, _, err := n.root.OpenPlain(n.rule.Dir + "/" + name)
	if err != nil {
		return false
	}
	defer fd.Close()
	var note map[string]json.RawMessage
	var fits []int
	_ = json.Unmarshal(elfinfo.Note(fd, n.rule.Note), &note) // without a note, there is no list either
	if n.rule.Above != "" {
		return text.CompareVersions(versionIn(note, n.rule.NoteKey), n.rule.Above) > 0
	}
	if json.Unmarshal(note[n.rule.NoteKey], &fits) != nil {
		return major(n.version) > major(n.hostVersion)
	}
	return slices.Contains(fits, major(n.hostVersion)) && text.CompareVersions(n.version, n.hostVersion) > 0
}

// versionIn returns "" if the note has none. Vendors do not keep to one letter case in its keys.
func versionIn(note map[string]json.RawMessage, key string) (version string) {
	for name, value := range note {
		if strings.EqualFold(name, key) {
			_ = json.Unmarshal(value, &version) // anything but a string is no version
		}
	}
	return version
}

func major(version string) int {
	first, _, _ := strings.Cut(version, ".")
	n, _ := strconv.Atoi(first)
	return n
}

var errIncomplete = errors.New("the image's driver is incomplete")

// replace returns the host's libraries with the image's in their places.
func (n *newerDriver) replace(hosts []*library) ([]*library, error) {
	own, err := n.libraries()
	if err != nil {
		return nil, err
	}
	all := slices.Clone(hosts)
	for _, l := range own {
		// The native libraries come before the 32-bit ones of the same names.
		host := named(all, l.SONAME)
		if host == nil || host.Machine != l.Machine {
			all = append(all, l)
			continue
		}
		if n.hostVersion != "" && strings.HasSuffix(host.Name, n.hostVersion) && !strings.HasSuffix(l.Name, n.version) {
			return nil, errIncomplete
		}
		l.RealPath = host.RealPath
		l.addAliases(host.Names()...)
		all[slices.Index(all, host)] = l
	}
	return all, nil
}

// libraries returns one library for each SONAME in the directory, under the highest of its names.
func (n *newerDriver) libraries() ([]*library, error) {
	var all []*library
	for _, name := range slices.Backward(n.names) {
		file := n.rule.Dir + "/" + name
		info, err := readLibrary(n.root, file)
		if errors.Is(err, elfinfo.ErrTruncated) || pathfd.IsAbsent(err) && !strings.HasSuffix(name, ".so") {
			return nil, errIncomplete
		}
		if err != nil || info.Machine != elfinfo.Native() || elfinfo.IsCLibrary(cmp.Or(info.SONAME, name)) {
			continue
		}
		soname := cmp.Or(info.SONAME, name)
		if known := named(all, soname); known != nil {
			if strings.HasSuffix(name, ".so") {
				known.addAliases(name)
			}
			continue
		}
		l := &library{open: func() (pathfd.FD, error) {
			fd, _, err := n.root.OpenPlain(file)
			return fd, err
		}}
		l.Name = name
		l.SONAME = soname
		l.Machine = info.Machine
		l.addAliases(soname)
		all = append(all, l)
	}
	if named(all, strings.ReplaceAll(n.rule.Library, rules.VersionVar, n.version)) == nil {
		return nil, errIncomplete
	}
	return all, nil
}

func (l *library) addAliases(names ...string) {
	for _, name := range names {
		if !slices.Contains(l.Names(), name) {
			l.Aliases = append(l.Aliases, name)
		}
	}
}
