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
func (in injection) preferNewer(hosts resolve.Libraries, hostVersion string) resolve.Libraries {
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
	hasMain := hosts.Named(main) != nil
	if n.rule.Above != "" {
		hasMain = slices.ContainsFunc(hosts, func(l *resolve.Library) bool { return resolve.Stem(l.Name) == resolve.Stem(main) })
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
	fd, err := n.root.OpenPlain(n.rule.Dir + "/" + name)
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
func (n *newerDriver) replace(hosts resolve.Libraries) (resolve.Libraries, error) {
	own, err := n.libraries()
	if err != nil {
		return nil, err
	}
	all := slices.Clone(hosts)
	for _, l := range own {
		host := all.Named(l.SONAME)
		if host == nil || host.Machine != l.Machine {
			all = append(all, l)
			continue
		}
		if n.hostVersion != "" && strings.HasSuffix(host.Name, n.hostVersion) && !strings.HasSuffix(l.Name, n.version) {
			return nil, errIncomplete
		}
		l.RealPath = host.RealPath
		addAliases(l, host.Names()...)
		all[slices.Index(all, host)] = l
	}
	return all, nil
}

// libraries returns one library for each SONAME in the directory, under the highest of its names.
func (n *newerDriver) libraries() (resolve.Libraries, error) {
	var all resolve.Libraries
	for _, name := range slices.Backward(n.names) {
		file := n.rule.Dir + "/" + name
		info, err := resolve.ReadLibrary(n.root, file)
		if errors.Is(err, elfinfo.ErrTruncated) || pathfd.IsAbsent(err) && !strings.HasSuffix(name, ".so") {
			return nil, errIncomplete
		}
		if err != nil || info.Machine != elfinfo.Native() || elfinfo.IsCLibrary(cmp.Or(info.SONAME, name)) {
			continue
		}
		soname := cmp.Or(info.SONAME, name)
		if known := all.Named(soname); known != nil {
			if strings.HasSuffix(name, ".so") {
				addAliases(known, name)
			}
			continue
		}
		l := &resolve.Library{Name: name, SONAME: soname, Machine: info.Machine}
		l.Open = func() (pathfd.FD, error) { return n.root.OpenPlain(file) }
		addAliases(l, soname)
		all = append(all, l)
	}
	if all.Named(strings.ReplaceAll(n.rule.Library, rules.VersionVar, n.version)) == nil {
		return nil, errIncomplete
	}
	return all, nil
}

func addAliases(l *resolve.Library, names ...string) {
	for _, name := range names {
		if !slices.Contains(l.Names(), name) {
			l.Aliases = append(l.Aliases, name)
		}
	}
}
