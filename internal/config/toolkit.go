package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
)

// This file reads the settings of NVIDIA's container toolkit. They hold below Davit's own, where Davit replaces it.

const (
	toolkitFile = "nvidia-container-runtime/config.toml"
	toolkitKind = "nvidia.com/gpu"
)

// Toolkit has every setting of the toolkit's 1.20. Davit needs none of those that it does not read.
type Toolkit struct {
	DisableRequire        bool   `toml:"disable-require"`
	SwarmResource         string `toml:"swarm-resource"`
	UnprivilegedVariables *bool  `toml:"accept-nvidia-visible-devices-envvar-when-unprivileged"`
	VolumeMounts          bool   `toml:"accept-nvidia-visible-devices-as-volume-mounts"`
	Capabilities          string `toml:"supported-driver-capabilities"`

	CLI struct {
		Root        string   `toml:"root"`
		Path        string   `toml:"path"`
		Environment []string `toml:"environment"`
		Debug       string   `toml:"debug"`
		LDCache     string   `toml:"ldcache"`
		LoadKmods   bool     `toml:"load-kmods"`
		NoPivot     bool     `toml:"no-pivot"`
		NoCgroups   bool     `toml:"no-cgroups"`
		User        string   `toml:"user"`
		LDConfig    string   `toml:"ldconfig"`
	} `toml:"nvidia-container-cli"`
	CTK struct {
		Path string `toml:"path"`
	} `toml:"nvidia-ctk"`
	Hook struct {
		Path              string `toml:"path"`
		SkipModeDetection bool   `toml:"skip-mode-detection"`
	} `toml:"nvidia-container-runtime-hook"`
	Runtime struct {
		Debug    string       `toml:"debug"`
		LogLevel string       `toml:"log-level"`
		Runtimes []string     `toml:"runtimes"`
		Mode     string       `toml:"mode"`
		Modes    toolkitModes `toml:"modes"`
	} `toml:"nvidia-container-runtime"`
	Features map[string]bool `toml:"features"`
}

type toolkitModes struct {
	CDI struct {
		SpecDirs           []string `toml:"spec-dirs"`
		DefaultKind        string   `toml:"default-kind"`
		AnnotationPrefixes []string `toml:"annotation-prefixes"`
	} `toml:"cdi"`
	JIT struct {
		FeatureFlags []string `toml:"nvcdi-feature-flags"`
		DisableHooks []string `toml:"nvcdi-disable-hooks"`
	} `toml:"jit-cdi"`
	CSV struct {
		MountSpecPath string `toml:"mount-spec-path"`
		CompatRoot    string `toml:"compat-container-root"`
	} `toml:"csv"`
	Legacy struct {
		CompatMode string `toml:"cuda-compat-mode"`
	} `toml:"legacy"`
}

// ToolkitPath returns the file with the toolkit's settings. The variables that move it count only for the programs
// that take DAVIT_CONFIG too, because a hook's environment may be the image's, or an unprivileged user's.
func ToolkitPath() string {
	if name := programs.Name(); slices.Contains([]string{"nvidia-ctk", "davit", programs.Wrapper, programs.ToolkitWrapper},
		strings.TrimSuffix(name, filepath.Ext(name))) {
		if named := os.Getenv("NVIDIA_CTK_CONFIG_FILE_PATH"); named != "" {
			return named
		}
		users := filepath.Join(os.Getenv("XDG_CONFIG_HOME"), toolkitFile)
		if _, err := os.Stat(users); err == nil && filepath.IsAbs(users) {
			return users
		}
	}
	return "/etc/" + toolkitFile
}

// ParseToolkit passes over keys that it does not know, as the toolkit does.
func ParseToolkit(data []byte) (t Toolkit, err error) {
	err = toml.Unmarshal(data, &t)
	if mistake, hasLine := errors.AsType[*toml.DecodeError](err); hasLine {
		line, _ := mistake.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return t, err
}

// readToolkit returns no settings where Davit does not replace the toolkit. It returns the text beside an error.
func readToolkit() (_ Toolkit, text []byte, _ error) {
	if !programs.ReplacesToolkit() {
		return Toolkit{}, nil, nil
	}
	text, err := files.ReadText(ToolkitPath(), maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Toolkit{}, nil, nil
	} else if err != nil {
		return Toolkit{}, nil, err
	}
	t, err := ParseToolkit(text)
	if err != nil {
		return Toolkit{}, text, fmt.Errorf("%s: %w; correct it", ToolkitPath(), err)
	}
	return t, text, nil
}

// addToolkit fills in what Davit's own files leave unsaid.
func (c *Config) addToolkit() {
	t, _, err := readToolkit()
	if err == nil {
		err = t.checkHonoured()
	}
	r := &c.Requests
	r.Blocked = err
	if r.AllowVariables == nil && !isOn(t.UnprivilegedVariables) {
		r.AllowVariables = new(false)
		r.AllowPrivilegedVariables = cmp.Or(r.AllowPrivilegedVariables, new(true))
	}
	if t.VolumeMounts {
		r.AllowMounts = cmp.Or(r.AllowMounts, new(true))
	}
	r.SkipsRequirements = t.DisableRequire
	r.IgnoresChannels = t.Features["ignore-imex-channel-requests"]
	r.AnnotationPrefixes = t.Runtime.Modes.CDI.AnnotationPrefixes
	if t.Runtime.Mode == "cdi" {
		r.SpecDirs = t.Runtime.Modes.CDI.SpecDirs
		r.DefaultKind = t.Runtime.Modes.CDI.DefaultKind
	}
	r.SwarmVariables = strings.FieldsFunc(t.SwarmResource, func(c rune) bool { return c == ',' || c == ' ' })
	if root := filepath.Clean("/" + t.CLI.Root); root != "/" {
		kind := c.Kinds[toolkitKind]
		kind.DriverRoot = cmp.Or(kind.DriverRoot, root)
		kind.Origin = cmp.Or(kind.Origin, Origin{ToolkitPath(), 1})
		c.Kinds[toolkitKind] = kind
	}
}

// checkHonoured fails for a setting that would give containers less than Davit does.
func (t Toolkit) checkHonoured() error {
	const usualLists = "/etc/nvidia-container-runtime/host-files-for-container.d"
	withheld := lists.Filter(strings.Fields("compat32 compute display graphics utility video"), func(capability string) bool {
		return !slices.Contains([]string{"", "all"}, t.Capabilities) && !strings.Contains(t.Capabilities, capability)
	})
	switch {
	case len(withheld) > 0:
		return fmt.Errorf("supported-driver-capabilities in %s withholds %s, and Davit gives the whole driver; "+
			"remove that setting, and narrow the driver with exclude_files in Davit's config", ToolkitPath(), withheld[0])
	case !slices.Contains([]string{"", "auto", "cdi", "jit-cdi", "legacy", "csv"}, t.Runtime.Mode):
		return fmt.Errorf("%s has the unknown mode %.40q; set it to auto", ToolkitPath(), t.Runtime.Mode)
	case filepath.Clean(cmp.Or(t.Runtime.Modes.CSV.MountSpecPath, usualLists)) != usualLists:
		return fmt.Errorf("mount-spec-path in %s names other lists than Davit reads; "+
			"move them to %s, and remove that setting", ToolkitPath(), usualLists)
	}
	return nil
}

// toolkitRuntime returns the first of the toolkit's runtimes that the host has, or "" if it names none.
func toolkitRuntime() (string, error) {
	t, text, err := readToolkit()
	if err != nil && (text == nil || strings.Contains(string(text), "runtimes")) {
		return "", err
	}
	installed, _ := lists.Find(t.Runtime.Runtimes, func(name string) bool { return programs.Find(name) != "" })
	// If none is there, the first one is what the caller reports as missing.
	return cmp.Or(append([]string{installed}, t.Runtime.Runtimes...)...), nil
}
