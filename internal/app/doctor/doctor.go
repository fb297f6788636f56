// Package doctor finds out why a container does not see a device, and says what fixes it.
// It changes nothing on the host.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Options say what to examine.
type Options struct {
	// Probe names the host. Its Config is loaded from ConfigFile.
	Probe      probe.Options
	ConfigFile string
	// SpecDirs are in rising priority. Davit writes to the last.
	SpecDirs []string
	// Engine, if set, is the only one examined, and EngineFile is its config.
	Engine     engines.Engine
	EngineFile string
	// User, if set, is examined as the user of a rootless engine.
	User string
	// Run starts a container for each kind.
	Run bool
	// Davit is how a fix calls Davit on this host, global flags included.
	Davit []string
	// HookPath is the davit-hook of this installation.
	HookPath string
}

type examination struct {
	Options
	findings []Finding

	system    hostfs.FS
	inventory devices.Inventory
	// probed is false where a broken config kept every back end from running.
	probed  bool
	specs   []specdir.File
	engines []engine
	// rootlessFlags are what podman needs to pass the user's groups on.
	rootlessFlags []string
}

// Examine runs every check. It fails only for a User that does not exist.
func Examine(ctx context.Context, o Options) (Report, error) {
	who, err := findAccount(o.User)
	if err != nil {
		return Report{}, err
	}
	e := &examination{Options: o, system: hostfs.FS(o.Probe.Root)}
	e.checkDrivers(ctx)
	e.checkKernel()
	e.checkSpecs()
	e.checkOwnSpecs()
	e.checkEngines(ctx)
	e.checkSpecVersions()
	e.checkCgroups()
	e.checkSELinux()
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

// davit is a fix that runs Davit as root.
func (e *examination) davit(args ...string) Fix { return sudo(slices.Concat(e.Davit, args)...) }

// configure is a fix for an engine, whose config is not below the driver's root.
func (e *examination) configure(engine engines.Engine, flags ...string) Fix {
	davit := slices.DeleteFunc(slices.Clone(e.Davit), func(arg string) bool { return strings.HasPrefix(arg, "--root=") })
	return sudo(slices.Concat(davit, []string{"configure", string(engine)}, flags)...)
}

func (e *examination) generate(flags ...string) Fix {
	if dir := e.outputDir(); dir != specdir.Dynamic {
		flags = append(flags, "--output-dir", dir)
	}
	return e.davit(append([]string{"generate"}, flags...)...)
}

func (e *examination) outputDir() string { return e.SpecDirs[len(e.SpecDirs)-1] }

// some names the first of many, so that a host with 64 nodes still gets a short report.
func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
