package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/app/partition"
	"github.com/davit-project/davit/internal/app/watch"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
)

const (
	// longestBootDelay is how long engines wait at boot for a driver that is not up.
	longestBootDelay = 20 * time.Second
	// longestRun ends a run that hangs outside the probes, which have a deadline of their own.
	longestRun = 10 * time.Minute
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:  "watch",
		Usage: "run generate now and after every change of devices, drivers, config or other tools' specs",
		Description: "This is what davit.service runs. A burst of changes leads to one run, and a run that fails is repeated\n" +
			"after 1, 2, 4 seconds and so on, up to 5 minutes. At its start it first runs `partition apply`.",
		Flags: append(specFlags(),
			&cli.StringSliceFlag{Name: "event-file", Usage: "also run when `FILE` is touched, as the udev rules do", TakesFile: true},
			&cli.StringSliceFlag{Name: "tree", Usage: "also run when a name appears or goes below `DIR`, such as a driver's folder in /proc", TakesFile: true},
		),
		Action: runWatch,
	}
}

func runWatch(c *cli.Context) error {
	// Each run is a new process: it starts with a fresh config, and after an upgrade with the new program.
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if _, err := specOptions(c); err != nil {
		return err
	}
	globals, generate := givenFlags(c, globalFlags()), append([]string{"generate"}, givenFlags(c, specFlags())...)
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	run := func(args ...string) bool {
		ctx, cancel := context.WithTimeout(ctx, longestRun)
		defer cancel()
		cmd := exec.CommandContext(ctx, self, slices.Concat(globals, args)...)
		cmd.Stdout, cmd.Stderr = c.App.Writer, c.App.ErrWriter
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		cmd.WaitDelay = 5 * time.Second
		err := cmd.Run()
		if err != nil && ctx.Err() != context.Canceled {
			notef(c, "%s failed (%v), and will be tried again", strings.Join(args, " "), err)
		}
		return err == nil
	}
	ready := sync.OnceFunc(func() {
		if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
			notef(c, "cannot tell systemd that the specs are ready: %v", err)
		}
	})
	defer time.AfterFunc(longestBootDelay, ready).Stop()
	apply, laidOut := append([]string{"partition", "apply"}, generate[1:]...), false
	watch.Loop(ctx, func() string { return hostState(c) }, func() bool {
		// A layout that cannot be applied must not cost the other devices their specs.
		applied := laidOut || !hasLayouts(c) || run(apply...)
		done := run(generate...)
		if done {
			ready()
		}
		// Layouts are applied once, so that a later change by hand stays.
		laidOut = laidOut || applied && done && layoutKindsAreUp(c)
		return applied && done
	})
	return nil
}

// hasLayouts reports whether `partition apply` has work. A broken config is for generate to report.
func hasLayouts(c *cli.Context) bool {
	conf, err := config.Load(c.String("config"))
	return err == nil && (len(conf.Layouts) > 0 || partition.HasState(conf.StateDir))
}

// layoutKindsAreUp is false while a kind with a layout has no spec: at boot its driver may come late.
func layoutKindsAreUp(c *cli.Context) bool {
	conf, err := config.Load(c.String("config"))
	files, _ := specdir.ReadAll(c.String("output-dir"))
	return err == nil && !slices.ContainsFunc(conf.Layouts, func(layout config.Layout) bool {
		return !slices.ContainsFunc(files, func(f specdir.File) bool { return f.Spec != nil && strings.EqualFold(f.Spec.Kind, layout.Kind) })
	})
}

// givenFlags spells out those of the flags that are set, for passing on.
func givenFlags(c *cli.Context, flags []cli.Flag) (args []string) {
	for _, flag := range flags {
		if name := flag.Names()[0]; c.IsSet(name) {
			args = append(args, fmt.Sprintf("--%s=%v", name, c.Value(name)))
		}
	}
	return args
}

// hostState describes everything that a spec depends on.
func hostState(c *cli.Context) string {
	root, configFile := c.String("root"), cmp.Or(c.String("config"), config.DefaultPath)
	isOwn := func(name string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "."), "davit-") }
	state := watch.Nodes(filepath.Join(root, "dev"))
	for _, dir := range []string{specdir.Static, specdir.Dynamic, c.String("output-dir")} {
		state += watch.Files(dir, isOwn)
	}
	// Installing or removing a driver's libraries ends with ldconfig.
	files := []string{filepath.Join(root, "etc/ld.so.cache"), configFile, filepath.Join(filepath.Dir(configFile), "config.d")}
	for _, path := range append(files, c.StringSlice("event-file")...) {
		state += watch.Files(path, nil)
	}
	for _, dir := range c.StringSlice("tree") {
		state += watch.Names(dir)
	}
	return state
}
