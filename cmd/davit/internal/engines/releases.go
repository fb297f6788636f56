package engines

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

// Release is what an engine does from one version on, until its next Release.
type Release struct {
	Engine Engine
	// Since is empty for an engine's oldest versions.
	Since string
	CDI   CDISupport
	GPUs  GPUsFlag
	// StaticOnly engines read only /etc/cdi, unless their config lists other directories.
	StaticOnly bool
	// NoRestart engines do not start a container with a CDI device again after a reboot or their own restart.
	NoRestart bool
	// Validates says that dockerd can check a config without starting.
	Validates bool
	// NewestSpec is the newest CDI version that it reads, where that is known.
	NewestSpec string
	// NewestConfig is the newest version of containerd's config that it reads.
	NewestConfig int64
	// ImportsReplace says that the CRI section of one of containerd's imports replaces all earlier ones.
	ImportsReplace bool
	// Runtime is the OCI runtime of a CRI-O whose config names none.
	Runtime string
}

// CDISupport says whether an engine takes CDI devices.
type CDISupport int

// The kinds of support.
const (
	NoCDI CDISupport = iota
	CDIOffByDefault
	CDIOnByDefault
)

// GPUsFlag says how an engine serves --gpus for NVIDIA's devices.
type GPUsFlag int

// The ways to serve it.
const (
	NoGPUsFlag GPUsFlag = iota
	GPUsIgnored
	// GPUsByHook runs nvidia-container-runtime-hook, if the daemon found that on PATH when it started.
	GPUsByHook
	// GPUsByCDIOrHook first tries CDI names, if the daemon found nvidia-cdi-hook.
	GPUsByCDIOrHook
	GPUsByCDI
)

// releases is the one table of what each version does, oldest first. A test keeps docs/versions.md equal to it.
var releases = []Release{
	{Engine: Podman, GPUs: GPUsIgnored},
	{Engine: Podman, Since: "4.1", CDI: CDIOnByDefault, GPUs: GPUsIgnored, NewestSpec: "0.5.0"},
	{Engine: Podman, Since: "4.4", CDI: CDIOnByDefault, GPUs: GPUsIgnored},
	{Engine: Podman, Since: "5.0", CDI: CDIOnByDefault, GPUs: GPUsByCDI},
	{Engine: Podman, Since: "5.5", CDI: CDIOnByDefault, GPUs: GPUsByCDI, StaticOnly: true},
	{Engine: Podman, Since: "5.6", CDI: CDIOnByDefault, GPUs: GPUsByCDI},

	{Engine: Docker, GPUs: GPUsByHook},
	{Engine: Docker, Since: "25.0", CDI: CDIOffByDefault, GPUs: GPUsByHook, NoRestart: true, Validates: true},
	{Engine: Docker, Since: "28.2", CDI: CDIOnByDefault, GPUs: GPUsByHook, Validates: true},
	{Engine: Docker, Since: "29.2", CDI: CDIOnByDefault, GPUs: GPUsByCDIOrHook, Validates: true},

	{Engine: Containerd, NewestConfig: 2, ImportsReplace: true},
	{Engine: Containerd, Since: "1.7", CDI: CDIOffByDefault, NewestConfig: 2, ImportsReplace: true},
	{Engine: Containerd, Since: "2.0", CDI: CDIOnByDefault, NewestConfig: 3},
	{Engine: Containerd, Since: "2.3", CDI: CDIOnByDefault, NewestConfig: 4},

	{Engine: CRIO, Runtime: "runc"},
	{Engine: CRIO, Since: "1.24", CDI: CDIOnByDefault, Runtime: "runc"},
	{Engine: CRIO, Since: "1.31", CDI: CDIOnByDefault, Runtime: "crun"},
}

func (e Engine) releases() []Release {
	return lists.Filter(releases, func(r Release) bool { return r.Engine == e })
}

// CDISince returns the engine's first version that has CDI.
func (e Engine) CDISince() string {
	first, _ := lists.Find(e.releases(), func(r Release) bool { return r.CDI != NoCDI })
	return first.Since
}

// Installed is an engine as this host has it.
type Installed struct {
	Engine Engine
	// Path is empty if its program is not known, and Version also if that states none.
	Path, Version string
}

// Find asks the engine's program for its version. file is its config, or empty for the default one.
func Find(ctx context.Context, engine Engine, file string) Installed {
	found := Installed{Engine: engine}
	// Many programs have a containerd built in, so a named config may not be that of the one on PATH.
	if engine == Containerd && file != "" {
		return found
	}
	versionPattern := regexp.MustCompile(`\d+\.\d+(\.\d+)?`)
	if found.Path = programs.Find(knownEngines[engine].program); found.Path != "" {
		out, _ := programs.Output(ctx, nil, found.Path, "--version")
		found.Version = versionPattern.FindString(out)
	}
	return found
}

func (i Installed) String() string { return strings.TrimSpace(string(i.Engine) + " " + i.Version) }

// Release returns what this version does. An unknown version is taken for the newest.
func (i Installed) Release() Release {
	for _, r := range slices.Backward(i.Engine.releases()) {
		if i.Version == "" || text.CompareNatural(i.Version, r.Since) >= 0 {
			return r
		}
	}
	return Release{}
}

// Caveat says what a user of CDI should know about this version, or is empty.
func (i Installed) Caveat() string {
	switch r := i.Release(); {
	case r.NoRestart:
		return "before Docker 28.2, a container with a CDI device is not started again after a reboot or a restart " +
			"of Docker; give one with a restart policy its devices through the wrapper"
	case r.GPUs == GPUsIgnored:
		return "this version ignores --gpus, so ask with --device"
	}
	return ""
}
