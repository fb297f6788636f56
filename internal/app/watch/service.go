package watch

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/davit-project/davit/internal/app/partition"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
)

const (
	// longestBootDelay is how long engines wait at boot for a driver that is not up.
	longestBootDelay = 20 * time.Second
	// longestRun ends a run that hangs outside the probes, which have a deadline of their own.
	longestRun = 10 * time.Minute
)

// Service is the work of `davit watch`: it applies the layouts once, and keeps the specs up to date.
type Service struct {
	Root, ConfigFile, SpecDir string
	// EventFiles count as a change when they are touched, and Trees when a name below them comes or goes.
	EventFiles, Trees []string
	// GlobalFlags and SpecFlags are passed on to each run of davit.
	GlobalFlags, SpecFlags []string
}

// Run serves until ctx ends.
func (s Service) Run(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ready := sync.OnceFunc(func() {
		if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
			slog.Warn("cannot tell systemd that the specs are ready: " + err.Error())
		}
	})
	defer time.AfterFunc(longestBootDelay, ready).Stop()
	loop(ctx, s.hostState, s.job(func(command ...string) bool { return s.runDavit(ctx, self, command) }, ready))
	return nil
}

// job returns what is done after each change. run reports whether a command of davit succeeded.
func (s Service) job(run func(command ...string) bool, ready func()) func() bool {
	laidOut := false
	return func() bool {
		conf, err := config.Load(s.ConfigFile) // a broken one is for generate to report
		applied := laidOut || err != nil || !partition.HasWork(conf) || run("partition", "apply")
		// A layout that cannot be applied must not cost the other devices their specs.
		if !run("generate") {
			return false
		}
		ready()
		// Layouts are applied once, so that a later change by hand stays. But at boot a driver may come late.
		laidOut = laidOut || applied && err == nil && !slices.ContainsFunc(conf.Layouts, s.lacksSpec)
		return applied
	}
}

func (s Service) lacksSpec(layout config.Layout) bool {
	found, _ := specdir.Catalog{s.SpecDir}.Specs(layout.Kind)
	return len(found) == 0
}

// runDavit runs a command in a new process, which has a fresh config and, after an upgrade, is the new program.
func (s Service) runDavit(ctx context.Context, program string, command []string) bool {
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, slices.Concat(s.GlobalFlags, command, s.SpecFlags)...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	if err != nil && ctx.Err() != context.Canceled {
		slog.Warn(fmt.Sprintf("%s failed (%v), and will be tried again", strings.Join(command, " "), err))
	}
	return err == nil
}
