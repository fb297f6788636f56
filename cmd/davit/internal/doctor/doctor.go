// Package doctor owns the checks that find out why a container does not see a device, and the shell
// command that fixes each finding. It changes nothing on the host.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Options say what to examine.
type Options struct {
	// Probe names the host. The doctor loads its ConfigFile itself, to report a mistake as a finding.
	Probe probe.Options
	// SpecDirs are in rising priority. Davit writes to the last.
	SpecDirs []string
	// Engine, if set, is the only one examined, and EngineFile is its config.
	Engine     engines.Engine
	EngineFile string
	// User, if set, is examined as the user of a rootless engine.
	User string
	// Run starts a container for each kind.
	Run bool
	// GlobalFlags are those of Davit's command line, for the fixes that call it on the same host.
	GlobalFlags []string
}

// host is this machine, whose paths specs and hook files name. Drivers may be below another root.
const host = hostfs.FS("/")

// checker holds the state of one run of the checks. Later checks use what earlier ones have found.
type checker struct {
	Options
	findings []Finding

	system    hostfs.FS
	inventory devices.Inventory
	// probed is false if a mistake in the config kept every back end from running.
	probed bool
	// specs are the valid ones.
	specs   []specdir.File
	engines []engine
	// rootlessFlags are what podman needs to pass the user's groups on.
	rootlessFlags []string
}

// Examine runs every check. It fails only for options that name something that does not exist.
func Examine(ctx context.Context, o Options) (Report, error) {
	if _, err := os.Stat(o.EngineFile); o.EngineFile != "" && err != nil {
		return Report{}, fmt.Errorf("%w; check --engine-config", err)
	}
	// A bad --root is an error of the command, not a finding. Check it with an empty config,
	// so that a mistake in the real config cannot fail here.
	o.Probe.Config = &config.Config{}
	if _, err := probe.New(o.Probe); err != nil {
		return Report{}, err
	}
	root, _ := filepath.Abs(o.Probe.Root) // probe.New has done the same
	who, err := findAccount(o.User)
	if err != nil {
		return Report{}, err
	}
	c := &checker{Options: o, system: hostfs.FS(root)}
	// Asking the engines for their versions, and parsing the specs as they do, each take as long as asking the drivers.
	found := c.findEngines(ctx)
	specDirs := inBackground(func() []specDir { return lists.Map(o.SpecDirs, readSpecDir) })
	c.checkDrivers(ctx)
	c.checkKernel()
	c.checkSpecs(specDirs())
	c.checkOwnSpecs()
	c.checkService(ctx)
	c.checkEngines(ctx, found)
	c.checkSpecVersions()
	c.checkCgroups()
	c.checkHookFiles()
	c.checkSELinux(who)
	c.checkRootless(who)
	if o.Run {
		c.runContainers(ctx)
	}
	slices.SortStableFunc(c.findings, func(a, b Finding) int { return a.Level.rank() - b.Level.rank() })
	return Report{Version: reportVersion, Findings: c.findings}, nil
}

// inBackground starts work, and returns the function that waits for its result.
func inBackground[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}

func (c *checker) report(level Level, id, subject, message string, fixes ...Fix) {
	c.findings = append(c.findings, Finding{Level: level, ID: id, Subject: subject, Message: message, Fixes: fixes})
}

// davit is a fix that runs Davit as root. It leaves out --verbose, and for `davit configure`
// also --root, because an engine's config is not below the driver's root.
func (c *checker) davit(args ...string) Fix {
	flags := lists.Filter(c.GlobalFlags, func(flag string) bool {
		return flag != "--verbose=true" && (args[0] != "configure" || !strings.HasPrefix(flag, "--root="))
	})
	return sudo(slices.Concat([]string{"davit"}, flags, args)...)
}

func (c *checker) generate(flags ...string) Fix {
	return c.davit(slices.Concat([]string{"generate"}, flags, c.outputDirFlag())...)
}

func (c *checker) outputDirFlag() []string {
	if c.outputDir() == specdir.Dynamic {
		return nil
	}
	return []string{"--output-dir", c.outputDir()}
}

func (c *checker) outputDir() string { return c.SpecDirs[len(c.SpecDirs)-1] }

// firstOf names the first of many, so that a host with 64 nodes still gets a short report.
func firstOf(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
