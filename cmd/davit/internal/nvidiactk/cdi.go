package nvidiactk

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
)

// list prints the names that an engine would find, by the library that engines use.
func (c Command) list(args []string) error {
	var dirs []string
	flags := c.newFlags()
	flags.Func("spec-dir", "", func(dir string) error {
		dirs = append(dirs, dir)
		return nil
	})
	if err := parse(flags, args); err != nil {
		return err
	}
	if dirs == nil {
		dirs = specdir.Default()
	}
	cache, err := library.NewCache(library.WithSpecDirs(dirs...), library.WithAutoRefresh(false))
	if err != nil {
		return err
	}
	failures := cache.GetErrors()
	for _, path := range slices.Sorted(maps.Keys(failures)) {
		c.notef("%s: %v; run `davit doctor`", path, failures[path][0])
	}
	names := cache.ListDevices()
	c.notef("Found %d CDI devices", len(names))
	for _, name := range names {
		fmt.Fprintln(c.Stdout, name)
	}
	return nil
}

// generate prints Davit's spec for NVIDIA's GPUs, or writes it to the file that a script goes on to use.
func (c Command) generate(args []string) error {
	flags := c.newFlags("nvidia-cdi-hook-path", "nvidia-ctk-path", "ldconfig-path", "library-search-path",
		"config-search-path", "feature-flag", "feature-flags",
		"enable-hook", "enable-hooks", "disable-hook", "disable-hooks")
	output := flags.String("output", os.Getenv("NVIDIA_CTK_CDI_OUTPUT_FILE_PATH"), "")
	format := flags.String("format", "", "")
	const table = `under [kind."` + hookcall.NVIDIAKind + `"] in Davit's config`
	for _, name := range []string{"mode", "discovery-mode"} {
		onlyWith(flags, name, "Davit has no such mode; `davit list` shows what it finds", "auto", "nvml", "wsl")
	}
	onlyWith(flags, "device-name-strategy", "Davit names each device by index and by UUID", "index", "uuid")
	onlyWith(flags, "vendor", "the kind is always "+hookcall.NVIDIAKind, "nvidia.com")
	onlyWith(flags, "class", "the kind is always "+hookcall.NVIDIAKind, "gpu")
	onlyWith(flags, "driver-root", "set driver_root "+table, "", "/")
	onlyWith(flags, "dev-root", "use `davit --root DIR generate`", "", "/")
	onlyWith(flags, "device-id", "set hide "+table, "all")
	if err := parse(flags, args); err != nil {
		return err
	}
	*format = cmp.Or(strings.ToLower(*format), "yaml")
	// A spec is read in the syntax that its extension names. Like the toolkit, this adds a missing one.
	if extension := filepath.Ext(*output); extension == ".json" || extension == ".yaml" {
		*format = extension[1:]
	} else if *output != "" {
		*output += "." + *format
	}
	var spec bytes.Buffer
	if err := c.davit(&spec, "generate", "--kind", hookcall.NVIDIAKind, "--stdout", "--format", *format); err != nil {
		return err
	}
	if spec.Len() == 0 {
		return fmt.Errorf("this host has no %s; run `davit doctor`", hookcall.NVIDIAKind)
	}
	if *output == "" {
		_, err := spec.WriteTo(c.Stdout)
		return err
	}
	if err := files.Write(*output, spec.Bytes(), 0o644); err != nil {
		return err
	}
	holdsOutput := func(dir string) bool { return files.Same(dir, filepath.Dir(*output)) }
	if !slices.ContainsFunc(specdir.Default(), holdsOutput) {
		return nil
	}
	// From now on Davit keeps that file up to date.
	return c.davit(c.Stderr, "generate", "--kind", hookcall.NVIDIAKind)
}
