package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

// engine is a container engine, and what the checks have found out about it.
type engine struct {
	name engines.Engine
	// cdiSince is the first version that has CDI, and onSince the first in which it is on by default.
	program, cdiSince, onSince string
	// version is empty if the program does not say.
	path, version string
	// byCDI and byWrapper say how it can give a device now.
	byCDI, byWrapper bool
}

var knownEngines = []engine{
	{name: engines.Podman, program: "podman", cdiSince: "4.1", onSince: "4.1"},
	{name: engines.Docker, program: "dockerd", cdiSince: "25", onSince: "28.2"},
	{name: engines.Containerd, program: "containerd", cdiSince: "1.7", onSince: "2"},
	{name: engines.CRIO, program: "crio", cdiSince: "1.23", onSince: "1.23"},
}

func (n engine) String() string { return strings.TrimSpace(string(n.name) + " " + n.version) }

func (n engine) before(version string) bool {
	return n.version != "" && text.CompareNatural(n.version, version) < 0
}

func (n engine) ready() bool { return n.byCDI || n.byWrapper }

func (e *examination) checkEngines(ctx context.Context) {
	for _, n := range knownEngines {
		// A named config may belong to another program than the one on PATH, as with k3s.
		if e.EngineFile == "" {
			n.path = programs.Find(n.program)
		}
		if e.Engine != "" && e.Engine != n.name || n.path == "" && e.EngineFile == "" {
			continue
		}
		if n.path != "" {
			out, _ := output(ctx, nil, n.path, "--version")
			n.version = versionPattern.FindString(out)
		}
		e.checkEngine(ctx, &n)
		e.engines = append(e.engines, n)
	}
	if len(e.engines) == 0 {
		sought := cmp.Or(string(e.Engine), "podman, Docker, containerd or CRI-O")
		fix := e.davit("doctor", "--engine", string(cmp.Or(e.Engine, engines.Containerd)), "--engine-config", "FILE")
		e.report(Warning, "no-engine", "engines", "found no "+sought+" on PATH",
			fix.withNote("for one that is built into another program"))
	}
	// A host with a working engine often has others that nobody uses for devices.
	withoutCDI := []string{"engine-too-old", "engine-cdi-off", "engine-spec-dirs"}
	for i, finding := range e.findings {
		if slices.Contains(withoutCDI, finding.ID) && slices.ContainsFunc(e.engines, engine.ready) {
			e.findings[i].Level = Warning
		}
	}
}

var versionPattern = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

func (e *examination) checkEngine(ctx context.Context, n *engine) {
	status, err := engines.Inspect(n.name, e.EngineFile)
	if errors.Is(err, fs.ErrPermission) {
		e.report(Warning, "engine-config", n.String(), "its settings were not checked: "+err.Error(), e.davit("doctor"))
		return
	} else if err != nil {
		e.report(Broken, "engine-config", n.String(), err.Error(),
			command("sudoedit", cmp.Or(e.EngineFile, n.name.DefaultFile())))
		return
	}
	configure := func(flags ...string) Fix {
		args := slices.Concat([]string{"configure", string(n.name)}, flags, valueFlag("--config-file", e.EngineFile))
		return e.davit(args...).withNote(cmp.Or(status.Generated, n.name.AfterChange()))
	}
	if status.CRIDisabled {
		e.report(OK, "engine", n.String(), "its CRI plugin is off, so it has no setting for devices")
		return
	}
	if status.Wrapper != "" {
		if err := checkWrapper(ctx, n.name, status.Wrapper); err != nil {
			e.report(Broken, "wrapper-broken", n.String(),
				"its containers go through "+status.Wrapper+", which does not work: "+err.Error(),
				configure("--undo").then(configure("--wrapper")), configure("--undo"))
			return
		}
		n.byWrapper = true
	}
	id, problem := e.cdiProblem(*n, status)
	n.byCDI = problem == ""
	switch {
	case n.byCDI && n.byWrapper:
		e.report(OK, "engine", n.String(), "it takes CDI devices, and requests by variable")
	case n.byCDI:
		e.report(OK, "engine", n.String(), "it takes CDI devices")
	case n.byWrapper:
		e.report(OK, "engine", n.String(), "it takes requests by variable only: "+problem)
	case n.before(n.cdiSince):
		e.report(Broken, id, n.String(), problem, configure("--wrapper"))
	default:
		e.report(Broken, id, n.String(), problem, configure(), configure("--wrapper"))
	}
}

// cdiProblem says why an engine would not find Davit's specs. It returns empty strings if it would.
func (e *examination) cdiProblem(n engine, status engines.Status) (id, problem string) {
	switch {
	case n.before(n.cdiSince):
		return "engine-too-old", "it has no CDI, which came with version " + n.cdiSince
	case status.CDIOff || !status.CDIOn && n.before(n.onSince):
		return "engine-cdi-off", "CDI is switched off"
	case !status.ReadsSpecs() && !slices.Contains(status.SpecDirs, e.outputDir()):
		return "engine-spec-dirs", fmt.Sprintf("it reads specs only from %q", status.SpecDirs)
	}
	return "", ""
}

func checkWrapper(ctx context.Context, name engines.Engine, wrapper string) error {
	if name != engines.Podman {
		// The wrapper passes this flag on to the real runtime, so it shows a missing runtime too.
		_, err := output(ctx, nil, wrapper, "--version")
		return err
	}
	hooks := davitHooks(wrapper)
	if len(hooks) == 0 {
		return errors.New("it holds no hook of Davit's")
	}
	if hook, found := lists.Find(hooks, hookFile.isMissing); found {
		return fmt.Errorf("%s is missing", hook.Hook.Path)
	}
	return nil
}

// output runs a program with a deadline. The error holds what it printed.
func output(ctx context.Context, stdin io.Reader, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = stdin
	cmd.WaitDelay = 5 * time.Second
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil && complaints.Len() > 0 {
		err = fmt.Errorf("%.2000s", strings.Join(strings.Fields(complaints.String()), " "))
	}
	return strings.TrimSpace(string(out)), err
}
