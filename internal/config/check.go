package config

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"tags.cncf.io/container-device-interface/pkg/parser"

	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// checker normalizes and checks one file's values, and keeps the first mistake.
type checker struct {
	doc     *document
	origins map[string]Origin
	// patternOrigins becomes the config's Origins.
	patternOrigins map[string]Origin
	err            error
}

// key is the path to a value.
type key []string

func (k key) with(elements ...string) key { return slices.Concat(k, elements) }

// origin returns the line of the key or, for one that is missing, of its block.
func (c *checker) origin(at key) Origin {
	for ; len(at) > 0; at = at[:len(at)-1] {
		if origin, ok := c.origins[originKey(at)]; ok {
			return origin
		}
	}
	return Origin{c.doc.file, 1}
}

func (c *checker) failf(at key, format string, args ...any) {
	if c.err == nil {
		c.err = c.origin(at).Errorf(format, args...)
	}
}

func (c *checker) config(config *Config) error {
	c.origins = c.doc.origins()
	c.patternOrigins = map[string]Origin{}
	config.Origins = c.patternOrigins
	if v := config.Version; v != nil && (*v < 1 || *v > formatVersion) {
		c.failf(key{"version"}, "this Davit reads config version %d, not %d; upgrade Davit or write version = %[1]d",
			formatVersion, *v)
	}
	c.path(key{"state_dir"}, &config.StateDir)
	c.path(key{"requests", "log_file"}, &config.Requests.LogFile)
	c.path(key{"specs", "hook_path"}, &config.Specs.HookPath)
	c.path(key{"specs", "plain_dir"}, &config.Specs.PlainDir)
	for i := range config.Specs.PlainLibraryDirs {
		at, dir := key{"specs", "plain_library_dirs", strconv.Itoa(i)}, &config.Specs.PlainLibraryDirs[i]
		if c.path(at, dir); *dir == "" {
			c.failf(at, "an entry is empty; name a directory such as /usr/lib")
		}
	}
	if name, err := config.Specs.Normalize(); err != nil {
		c.failf(key{"specs", name}, "%s %v", name, err)
	}
	config.Runtime.Program = strings.TrimSpace(config.Runtime.Program)
	for i := range config.Declared {
		c.declared(key{"declared", strconv.Itoa(i)}, &config.Declared[i])
	}
	for i := range config.Providers {
		provider := &config.Providers[i]
		at := key{"provider", strconv.Itoa(i)}
		provider.Origin = c.kindName(at.with("kind"), &provider.Kind)
		c.path(at.with("library"), &provider.Library)
		if provider.Library == "" {
			c.failf(at.with("library"), `[[provider]] needs a library, like library = "/usr/lib/libaccelerator.so"`)
		}
		c.additions(at, &provider.Additions)
		c.providerAbilities(at, provider)
	}
	for i := range config.Layouts {
		c.layout(key{"layout", strconv.Itoa(i)}, &config.Layouts[i])
	}
	// Two tables may spell one kind differently.
	asWritten := config.Kinds
	config.Kinds = nil
	for _, name := range slices.Sorted(maps.Keys(asWritten)) {
		kind := asWritten[name]
		c.kind(key{"kind", string(name)}, &kind)
		merge(&config.Kinds, map[devicename.Kind]KindSettings{devicename.KindOf(string(name)): kind})
	}
	return c.err
}

func (c *checker) kind(at key, kind *KindSettings) {
	kind.Origin = c.kindName(at, new(at[1]))
	c.path(at.with("driver_root"), &kind.DriverRoot)
	c.path(at.with("dev_root"), &kind.DevRoot)
	c.path(at.with("host_driver_root"), &kind.HostDriverRoot)
	c.path(at.with("host_dev_root"), &kind.HostDevRoot)
	c.pathPatterns(at.with("driver_dirs"), kind.DriverDirs)
	c.additions(at, &kind.Additions)
	c.patterns(at.with("hide"), kind.Hide)
	c.patterns(at.with("exclusive_devices"), kind.ExclusiveDevices)
	c.patterns(at.with("exclude_files"), kind.ExcludeFiles)
	c.patterns(at.with("exclude_nodes"), kind.ExcludeNodes)
	c.patterns(at.with("exclude_env"), kind.ExcludeEnv)
	for _, xid := range kind.IgnoreXids {
		if xid < 1 {
			c.failf(at.with("ignore_xids"), "%d is no Xid; take the number from `davit list`, such as 109", xid)
		}
	}
}

func (c *checker) additions(at key, a *Additions) {
	c.pathPatterns(at.with("shared_nodes"), a.SharedNodes)
	c.pathPatterns(at.with("libraries"), a.Libraries)
	c.pathPatterns(at.with("programs"), a.Programs)
	c.pathPatterns(at.with("files"), a.Files)
	for _, name := range slices.Sorted(maps.Keys(a.OptionalNodes)) {
		at := at.with("optional_nodes", name)
		if parser.ValidateDeviceName(name) != nil || name == "all" {
			c.failf(at, `%q cannot name nodes; use letters, digits and dashes, and not "all"`, name)
		}
		c.pathPatterns(at, a.OptionalNodes[name])
	}
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		c.variable(at.with("env", name), name)
		if strings.ContainsRune(a.Env[name], 0) {
			c.failf(at.with("env", name), "the value of %s has a NUL character; remove it", name)
		}
	}
	c.optionalVariable(at.with("request_env"), &a.RequestEnv)
}

func (c *checker) optionalVariable(at key, name *string) {
	*name = strings.TrimSpace(*name)
	if *name != "" {
		c.variable(at, *name)
	}
}

func (c *checker) variable(at key, name string) {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == '=' || r > '~' }) {
		c.failf(at, "%q is not a variable's name; use letters, digits and underscores", name)
	}
}

// kindName returns where the kind is written.
func (c *checker) kindName(at key, kind *string) Origin {
	*kind = strings.TrimSpace(*kind)
	// A dot in the class needs CDI 0.6.0, which is newer than the specs' default version.
	if _, class, _ := strings.Cut(*kind, "/"); devicename.CheckKind(*kind) != nil || strings.Contains(class, ".") {
		c.failf(at, `%q is not a kind; write vendor/class in letters, digits and dashes, like kind = "vendor.com/gpu"`,
			*kind)
	}
	return c.origin(at)
}

// path takes an absolute path, or none.
func (c *checker) path(at key, p *string) {
	*p = strings.TrimSpace(*p)
	if *p == "" {
		return
	}
	if !path.IsAbs(*p) || strings.ContainsAny(*p, "\x00\n") {
		c.failf(at, "%q is not an absolute path; write it in full, starting with /", *p)
	}
	*p = path.Clean(*p)
}

func (c *checker) patterns(at key, patterns []string) {
	for i := range patterns {
		patterns[i] = strings.TrimSpace(patterns[i])
		if patterns[i] == "" || !text.IsValidGlob(patterns[i]) {
			c.failf(at.with(strconv.Itoa(i)), `%q is not a valid pattern; use *, ? and closed ranges like [0-9]`,
				patterns[i])
		}
		// Shells negate with !, and Go with ^.
		patterns[i] = strings.ReplaceAll(patterns[i], "[!", "[^")
		c.patternOrigins[patterns[i]] = c.origin(at.with(strconv.Itoa(i)))
	}
}

func (c *checker) pathPatterns(at key, patterns []string) {
	c.patterns(at, patterns)
	for i := range patterns {
		c.path(at.with(strconv.Itoa(i)), &patterns[i])
		c.patternOrigins[patterns[i]] = c.origin(at.with(strconv.Itoa(i)))
		if patterns[i] == "/" {
			c.failf(at.with(strconv.Itoa(i)), "the whole root cannot go into a container; name what the driver needs")
		}
	}
}
