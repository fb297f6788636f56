package resolve

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
)

// RunningVersion returns the version of the loaded driver, or "" if the rules know of none.
func RunningVersion(r rules.Rules) (string, error) {
	if r.Version == nil {
		return "", nil
	}
	file := path.Join(r.SysRoot, r.Version.File)
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("the driver is not loaded (%w); %w", err, devices.DriverNotLoaded)
	}
	version := strings.TrimSpace(string(data))
	if version == "" || strings.ContainsAny(version, "/\n\x00") || version[0] == '.' {
		return "", fmt.Errorf("%s holds %.40q, which is not a version; reload the driver", file, version)
	}
	return version, nil
}

// checkVersions refuses a driver whose libraries are not those of the running module.
func (s *searcher) checkVersions() error {
	if s.rules.Version == nil || s.rules.Version.Witness == "" {
		return nil
	}
	witness := s.rules.Version.Witness
	switch installed := s.installedVersions(witness); {
	case len(installed) == 0:
		return fmt.Errorf("driver %s is running, but %s is not installed; "+
			"install the driver's libraries, then run `davit generate`", s.Version, s.withVersion(witness))
	case !slices.Contains(installed, s.Version):
		return fmt.Errorf("driver %s is running, but the installed libraries are version %s; %w",
			s.Version, strings.Join(installed, " and "), devices.UpgradePending)
	}
	for _, companion := range s.rules.Companions {
		installed := s.installedVersions(companion)
		if len(installed) > 0 && !slices.Contains(installed, s.Version) && !s.isLeftOut(s.withVersion(companion)) {
			return fmt.Errorf("driver %s is running, but the host has only %s; "+
				"finish installing one version of the driver's packages, and then reboot",
				s.Version, strings.ReplaceAll(companion, rules.VersionVar, strings.Join(installed, " and ")))
		}
	}
	return nil
}

// installedVersions returns the running version of a library such as libx.so.{version}, or else those that there are.
func (s *searcher) installedVersions(library string) []string {
	dirs := s.existingDirs(s.rules.Libraries...)
	if slices.ContainsFunc(dirs, func(dir string) bool { return s.exists(dir + "/" + s.withVersion(library)) }) {
		return []string{s.Version}
	}
	prefix, suffix, _ := strings.Cut(library, rules.VersionVar)
	var installed []string
	for _, dir := range dirs {
		for _, name := range text.FilterGlob(prefix+"*.*"+suffix, s.list(dir)) {
			// An upgrade may leave a symlink behind that leads nowhere.
			if s.exists(dir + "/" + name) {
				installed = append(installed, strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix))
			}
		}
	}
	slices.Sort(installed)
	return slices.Compact(installed)
}

// isEssential reports whether a library of this name may not be passed over where the host has it.
func (s *searcher) isEssential(name string) bool {
	names := func(library string) bool {
		prefix, suffix, _ := strings.Cut(library, rules.VersionVar)
		return strings.HasPrefix(name, prefix) && name == prefix+s.Version+suffix
	}
	return s.rules.Version != nil && names(s.rules.Version.Witness) || slices.ContainsFunc(s.rules.Companions, names)
}

func (s *searcher) withVersion(name string) string {
	return strings.ReplaceAll(name, rules.VersionVar, s.Version)
}
