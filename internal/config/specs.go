package config

import (
	"cmp"
	"fmt"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/text"
)

// OldestCDIVersion is the first that allows a device's name to start with a digit.
const OldestCDIVersion = "0.5.0"

// Specs is the shape of the CDI specs, from [specs] or from flags. What is not set is nil or empty.
type Specs struct {
	Format     string `toml:"format" json:"format,omitempty"`
	CDIVersion string `toml:"cdi_version" json:"cdiVersion,omitempty"`
	HookPath   string `toml:"hook_path" json:"hookPath,omitempty"`
	Plain      *bool  `toml:"plain" json:"plain,omitempty"`
	BindNodes  *bool  `toml:"bind_nodes" json:"bindNodes,omitempty"`
	// PlainDir gets a second set of specs, which are plain. It has no flag.
	PlainDir string `toml:"plain_dir" json:"-"`
	// PlainLibraryDirs replace the directories of the image in which plain specs mount each library.
	// They have no flag.
	PlainLibraryDirs []string `toml:"plain_library_dirs" json:"-"`
}

// With returns s, overridden by whatever later sets.
func (s Specs) With(later Specs) Specs {
	merge(&s, later)
	return s
}

// IsPlain reports whether specs have ordinary mounts in place of the hook.
func (s Specs) IsPlain() bool { return s.Plain != nil && *s.Plain }

// Normalize puts the values into their usual spelling. For a wrong one it returns its key,
// and an error that continues a sentence about the key or its flag.
func (s *Specs) Normalize() (key string, err error) {
	s.Format = strings.ToLower(strings.TrimSpace(s.Format))
	if s.Format != "" && s.Format != "json" && s.Format != "yaml" {
		return "format", fmt.Errorf("takes json or yaml, not %q", s.Format)
	}
	s.CDIVersion = strings.TrimPrefix(strings.TrimSpace(s.CDIVersion), "v")
	version := cmp.Or(s.CDIVersion, OldestCDIVersion)
	released := specs.ValidateVersion(&specs.Spec{Version: version}) == nil
	if !released || text.CompareNatural(version, OldestCDIVersion) < 0 {
		return "cdi_version", fmt.Errorf("takes a released version from %s to %s, not %q",
			OldestCDIVersion, specs.CurrentVersion, version)
	}
	return "", nil
}
