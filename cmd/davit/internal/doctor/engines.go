package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/programs"
)

// engine is a container engine, and what the checks have found out about it.
type engine struct {
	engines.Installed
	// byCDI, byWrapper and byGPUs say how it can give a device now.
	byCDI, byWrapper, byGPUs bool
	// offeredAs is the runtime to ask for, where the wrapper is not the default.
	offeredAs string
}

func (n engine) ready() bool { return n.byCDI || n.byWrapper || n.byGPUs }

// findEngines asks each engine for its version.
func (c *checker) findEngines(ctx context.Context) (answers []func() engines.Installed) {
	for _, name := range []engines.Engine{engines.Podman, engines.Docker, engines.Containerd, engines.CRIO} {
		if c.Engine == "" || c.Engine == name {
			answers = append(answers, inBackground(func() engines.Installed { return engines.Find(ctx, name, c.EngineFile) }))
		}
	}
	return answers
}

func (c *checker) checkEngines(ctx context.Context, found []func() engines.Installed) {
	for _, installed := range found {
		n := engine{Installed: installed()}
		if n.Path == "" && c.EngineFile == "" {
			continue
		}
		c.checkEngine(ctx, &n)
		c.engines = append(c.engines, n)
	}
	if len(c.engines) == 0 {
		sought := cmp.Or(string(c.Engine), "podman, Docker, containerd or CRI-O")
		fix := c.davit("doctor", "--engine", string(cmp.Or(c.Engine, engines.Containerd)), "--engine-config", "FILE")
		c.report(Warning, "no-engine", "engines", "found no "+sought+" on PATH",
			fix.withNote("for one that is built into another program"))
	}
	// If one engine works, another without CDI is only a warning: it is probably not used for devices.
	withoutCDI := []string{"engine-too-old", "engine-cdi-off", "engine-spec-dirs"}
	for i, finding := range c.findings {
		if slices.Contains(withoutCDI, finding.ID) && slices.ContainsFunc(c.engines, engine.ready) {
			c.findings[i].Level = Warning
		}
	}
}

func (c *checker) checkEngine(ctx context.Context, n *engine) {
	status, err := engines.Inspect(n.Installed, c.EngineFile)
	if errors.Is(err, fs.ErrPermission) {
		c.report(Warning, "engine-config", n.String(), "its settings were not checked: "+err.Error(), c.davit("doctor"))
		return
	} else if err != nil {
		c.report(Broken, "engine-config", n.String(), err.Error(),
			command("sudoedit", cmp.Or(c.EngineFile, n.Engine.DefaultFile())))
		return
	}
	configure := func(flags ...string) Fix {
		args := slices.Concat([]string{"configure", string(n.Engine)}, flags, valueFlag("--config-file", c.EngineFile))
		return c.davit(args...).withNote(cmp.Or(status.Generated, n.Engine.AfterChange()))
	}
	if status.CRIDisabled {
		c.report(OK, "engine", n.String(), "its CRI plugin is off, so it has no setting for devices")
		return
	}
	if status.Ignored != "" {
		c.report(Warning, "engine-config", n.String(), status.Ignored,
			command("sudoedit", cmp.Or(c.EngineFile, n.Engine.DefaultFile())))
	}
	if status.Wrapper != "" {
		addAgain := configure("--wrapper")
		if status.OfferedAs != "" {
			addAgain = configure("--add-runtime", status.OfferedAs)
		}
		if err := checkWrapper(ctx, n.Engine, status.Wrapper); err != nil {
			fixes := []Fix{configure("--undo").then(addAgain), configure("--undo")}
			if n.Engine != engines.Podman && programs.Find(status.Wrapper) != "" {
				edit := command("sudoedit", "/etc/davit/config.toml").withNote("set program under [runtime]")
				fixes = slices.Insert(fixes, 0, edit)
			}
			c.report(Broken, "wrapper-broken", n.String(),
				"its containers go through "+status.Wrapper+", which does not work: "+err.Error(), fixes...)
			return
		}
		n.byWrapper = true
		n.offeredAs = status.OfferedAs
	}
	id, problem := c.cdiProblem(*n, status)
	n.byCDI = problem == ""
	c.checkGPUsFlag(n)
	requests := "requests by variable"
	if n.offeredAs != "" {
		requests += " under the runtime " + n.offeredAs
	}
	caveat := ""
	if n.Caveat() != "" {
		caveat = "; " + n.Caveat()
	}
	switch {
	case n.byCDI && n.byWrapper:
		c.report(OK, "engine", n.String(), "it takes CDI devices, and "+requests+caveat)
	case n.byCDI:
		c.report(OK, "engine", n.String(), "it takes CDI devices"+caveat)
	case n.byWrapper:
		c.report(OK, "engine", n.String(), "it takes only "+requests+": "+problem)
	case n.Release().CDI == engines.NoCDI:
		c.report(Broken, id, n.String(), problem, configure("--wrapper"))
	default:
		c.report(Broken, id, n.String(), problem, configure(), configure("--wrapper"))
	}
}

// cdiProblem says why an engine would not find Davit's specs. It returns empty strings if it would.
func (c *checker) cdiProblem(n engine, status engines.Status) (id, problem string) {
	switch {
	case n.Release().CDI == engines.NoCDI:
		return "engine-too-old", "it has no CDI, which came with version " + n.Engine.CDISince()
	case !status.CDIOn:
		return "engine-cdi-off", "CDI is switched off"
	case !status.ReadsSpecs() && !slices.Contains(status.SpecDirs, c.outputDir()):
		return "engine-spec-dirs", fmt.Sprintf("it reads specs only from %q", status.SpecDirs)
	}
	return "", ""
}

func checkWrapper(ctx context.Context, name engines.Engine, wrapper string) error {
	if name != engines.Podman {
		// The wrapper passes this flag on to the real runtime, so it shows a missing runtime too.
		_, err := programs.Output(ctx, nil, wrapper, "--version")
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
