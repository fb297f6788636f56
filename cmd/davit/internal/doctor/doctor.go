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

// examination is one run of the checks. Later checks use what earlier ones have found.
type examination struct {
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
	// Wrong roots are the command line's mistake, so they are checked apart from the config.
	o.Probe.Config = &config.Config{}
	if _, err := probe.New(o.Probe); err != nil {
		return Report{}, err
	}
	root, _ := filepath.Abs(o.Probe.Root) // probe.New has done the same
	who, err := findAccount(o.User)
	if err != nil {
		return Report{}, err
	}
	e := &examination{Options: o, system: hostfs.FS(root)}
	e.checkDrivers(ctx)
	e.checkKernel()
	e.checkSpecs()
	e.checkOwnSpecs()
	e.checkService(ctx)
	e.checkEngines(ctx)
	e.checkSpecVersions()
	e.checkCgroups()
	e.checkHookFiles()
	e.checkSELinux(who)
	e.checkRootless(who)
	if o.Run {
		e.runContainers(ctx)
	}
	slices.SortStableFunc(e.findings, func(a, b Finding) int { return a.Level.rank() - b.Level.rank() })
	return Report{Version: reportVersion, Findings: e.findings}, nil
}

func (e *examination) report(level Level, id, subject, message string, fixes ...Fix) {
	e.findings = append(e.findings, Finding{Level: level, ID: id, Subject: subject, Message: message, Fixes: fixes})
}

// davit is a fix that runs Davit as root. It leaves out --verbose, and for `davit configure`
// also --root, because an engine's config is not below the driver's root.
func (e *examination) davit(args ...string) Fix {
	flags := lists.Filter(e.GlobalFlags, func(flag string) bool {
		return flag != "--verbose=true" && (args[0] != "configure" || !strings.HasPrefix(flag, "--root="))
	})
	return sudo(slices.Concat([]string{"davit"}, flags, args)...)
}

func (e *examination) generate(flags ...string) Fix {
	if dir := e.outputDir(); dir != specdir.Dynamic {
		flags = append(flags, "--output-dir", dir)
	}
	return e.davit(append([]string{"generate"}, flags...)...)
}

func (e *examination) outputDir() string { return e.SpecDirs[len(e.SpecDirs)-1] }

// firstOf names the first of many, so that a host with 64 nodes still gets a short report.
func firstOf(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
