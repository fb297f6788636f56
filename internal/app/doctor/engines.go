package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

// release says from which version an engine has CDI, and from which it is on by default.
type release struct{ program, hasCDI, onByDefault string }

var releases = map[engines.Engine]release{
	engines.Podman:     {"podman", "4.1", "4.1"},
	engines.Docker:     {"dockerd", "25", "28.2"},
	engines.Containerd: {"containerd", "1.7", "2"},
	engines.CRIO:       {"crio", "1.23", "1.23"},
}

// engine is one that is installed.
type engine struct {
	name engines.Engine
	// version is empty if the program does not say.
	path, version string
	// byCDI and byWrapper say how it can give a device now.
	byCDI, byWrapper bool
}

func (n engine) String() string { return strings.TrimSpace(string(n.name) + " " + n.version) }

func (n engine) before(version string) bool {
	return n.version != "" && text.CompareNatural(n.version, version) < 0
}

func (n engine) ready() bool { return n.byCDI || n.byWrapper }

func (e *examination) checkEngines(ctx context.Context) {
	first := len(e.findings)
	for _, name := range []engines.Engine{engines.Podman, engines.Docker, engines.Containerd, engines.CRIO} {
		n := engine{name: name}
		// A named config may belong to another program than the one on PATH, as with k3s.
		if e.EngineFile == "" {
			n.path = programs.Find(releases[name].program)
		}
		if e.Engine != "" && e.Engine != name || n.path == "" && e.EngineFile == "" {
			continue
		}
		if n.path != "" {
			out, _ := output(ctx, exec.Command(n.path, "--version"))
			n.version = versionPattern.FindString(out)
		}
		e.checkEngine(ctx, &n)
		e.engines = append(e.engines, n)
	}
	if len(e.engines) == 0 {
		e.report(Warning, "no-engine", "engines", "found no "+cmp.Or(string(e.Engine), "podman, Docker, containerd or CRI-O")+" on PATH",
			e.davit("doctor", "--engine", string(cmp.Or(e.Engine, engines.Containerd)), "--engine-config", "FILE").noting("for one that is built into another program"))
	}
	// A host with a working engine often has others that nobody uses for devices.
	if slices.ContainsFunc(e.engines, engine.ready) {
		for i := first; i < len(e.findings); i++ {
			if f := &e.findings[i]; slices.Contains([]string{"engine-too-old", "engine-cdi-off", "engine-spec-dirs"}, f.ID) {
				f.Level = Warning
			}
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
		e.report(Broken, "engine-config", n.String(), err.Error(), command("sudoedit", cmp.Or(e.EngineFile, n.name.DefaultFile())))
		return
	}
	configure := func(flags ...string) Fix {
		if e.EngineFile != "" {
			flags = append(flags, "--config-file", e.EngineFile)
		}
		return e.configure(n.name, flags...).noting(cmp.Or(status.Generated, n.name.AfterChange()))
	}
	if status.CRIDisabled {
		e.report(OK, "engine", n.String(), "its CRI plugin is off, so it has no setting for devices")
		return
	}
	if status.Wrapper != "" {
		if err := checkWrapper(ctx, n.name, status.Wrapper); err != nil {
			e.report(Broken, "wrapper-broken", n.String(), "its containers go through "+status.Wrapper+", which does not work: "+err.Error(),
				configure("--undo").then(configure("--wrapper")), configure("--undo"))
			return
		}
		n.byWrapper = true
	}
	var id, problem string
	var fixes []Fix
	switch r := releases[n.name]; {
	case n.before(r.hasCDI):
		id, problem = "engine-too-old", "it has no CDI, which came with version "+r.hasCDI
	case status.CDI == engines.Off || status.CDI == engines.ByVersion && n.before(r.onByDefault):
		id, problem, fixes = "engine-cdi-off", "CDI is switched off", []Fix{configure()}
	case !status.ReadsSpecs() && !slices.Contains(status.SpecDirs, e.outputDir()):
		id, problem, fixes = "engine-spec-dirs", fmt.Sprintf("it reads specs only from %q", status.SpecDirs), []Fix{configure()}
	default:
		n.byCDI = true
	}
	switch {
	case n.byCDI && n.byWrapper:
		e.report(OK, "engine", n.String(), "it takes CDI devices, and requests by variable")
	case n.byCDI:
		e.report(OK, "engine", n.String(), "it takes CDI devices")
	case n.byWrapper:
		e.report(OK, "engine", n.String(), "it takes requests by variable only: "+problem)
	default:
		e.report(Broken, id, n.String(), problem, append(fixes, configure("--wrapper"))...)
	}
}

func checkWrapper(ctx context.Context, name engines.Engine, wrapper string) error {
	if name != engines.Podman {
		// The wrapper hands this over, so it shows a missing runtime too.
		_, err := output(ctx, exec.Command(wrapper, "--version"))
		return err
	}
	hooks := davitHooks(wrapper)
	for _, hook := range hooks {
		if !programs.IsExecutable(hook.Hook.Path) {
			return fmt.Errorf("%s is missing", hook.Hook.Path)
		}
	}
	if len(hooks) == 0 {
		return errors.New("it holds no hook of Davit's")
	}
	return nil
}

// output runs a program with a deadline. The error holds what it printed.
func output(ctx context.Context, prepared *exec.Cmd) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, prepared.Path, prepared.Args[1:]...)
	cmd.Stdin, cmd.WaitDelay = prepared.Stdin, 5*time.Second
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil && complaints.Len() > 0 {
		err = fmt.Errorf("%.2000s", strings.Join(strings.Fields(complaints.String()), " "))
	}
	return strings.TrimSpace(string(out)), err
}
