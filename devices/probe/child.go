package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// child is a kind's back end as its parent sees it.
type child struct {
	source  source
	timeout time.Duration
	// allowance, if set, is asked for more time when timeout has run out.
	allowance func() time.Duration
	*runner
}

// runner keeps a back end running. A process that died is replaced at the next call.
type runner struct {
	// turn holds a token during a call. Unlike a mutex, it can be waited for with a deadline.
	turn    chan struct{}
	process *process
	// warned keeps a kind that is asked again and again from repeating its warnings.
	warned []string
	// outdated says that the process must be replaced to see the host as it is.
	outdated atomic.Bool
	// withoutLibrary is set once an optional library has crashed.
	withoutLibrary bool
}

func newRunner() *runner { return &runner{turn: make(chan struct{}, 1)} }

func newChild(s source, c *config.Config) *child {
	made := &child{source: s, timeout: c.Timeout(), runner: newRunner()}
	if slow, ok := s.backend().(host.SlowStarter); ok && c.ProbeTimeout == nil {
		made.allowance = slow.StartAllowance
	}
	return made
}

// withDeadline returns a context that ends when the back end has had its time.
func (c *child) withDeadline(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(c.timeout, func() {
		var more time.Duration
		if c.allowance != nil {
			more = c.allowance()
		}
		select {
		case <-time.After(more):
		case <-ctx.Done():
		}
		cancel(fmt.Errorf("gave no answer within %s; check the driver with dmesg, or raise probe_timeout", c.timeout+more))
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// abandoned has, for each processKey, the last *process that was killed in the middle of a call.
// It is not a Prober's, because services make a new one for each probe.
var abandoned sync.Map

type processKey struct {
	kind string
	root hostfs.FS
}

func (c *child) key() processKey { return processKey{c.source.Kind, c.source.Host.System} }

// start refuses to add to a process that hangs in the kernel, which no signal ends.
func (c *child) start() (err error) {
	if last, found := abandoned.Load(c.key()); found && !last.(*process).endsSoon() {
		return fmt.Errorf("its back end, process %d, still hangs in the driver; see dmesg, and reset the device or reboot",
			last.(*process).cmd.Process.Pid)
	}
	s := c.source
	s.Host.WithoutLibrary = c.withoutLibrary
	if c.process, err = startProcess(s); err != nil {
		return fmt.Errorf("cannot start its back end: %w", err)
	}
	return nil
}

func (c *child) call(ctx context.Context, r request) (json.RawMessage, error) {
	ctx, cancel := c.withDeadline(ctx)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("its back end %w", context.Cause(ctx))
	}
	return c.exchange(ctx, r)
}

// exchange needs the turn.
func (c *child) exchange(ctx context.Context, r request) (json.RawMessage, error) {
	if c.process == nil {
		if err := c.start(); err != nil {
			return nil, err
		}
	}
	// If the process is dead, its replies end and say why.
	_ = c.process.requests.Encode(r)
	for {
		select {
		case message, open := <-c.process.replies:
			switch {
			case !open:
				return c.afterCrash(ctx, r, c.abandon(c.process.causeOfDeath()))
			case message.Message != "":
				c.log(ctx, message)
			case message.Library != "":
				c.process.library = message.Library
			case message.Error != nil:
				return nil, message.Error
			case message.Done:
				return message.Output, nil
			}
		case <-ctx.Done():
			return nil, c.abandon(context.Cause(ctx))
		}
	}
}

// afterCrash repeats a request without the back end's library, if that is optional.
func (c *child) afterCrash(ctx context.Context, r request, crash error) (json.RawMessage, error) {
	if _, isOptional := c.source.backend().(host.OptionalLibrary); !isOptional || c.withoutLibrary {
		return nil, crash
	}
	c.withoutLibrary = true
	c.log(ctx, reply{Level: slog.LevelWarn, Message: crash.Error() + ". Until then only sysfs describes the devices"})
	return c.exchange(ctx, r)
}

func (c *child) log(ctx context.Context, record reply) {
	const remembered = 64
	if record.Level >= slog.LevelWarn {
		if slices.Contains(c.warned, record.Message) {
			return
		}
		c.warned = append(c.warned[max(len(c.warned)-remembered, 0):], record.Message)
	}
	slog.With("kind", c.source.Kind).Log(ctx, record.Level, record.Message)
}

func (c *child) abandon(cause error) error {
	err := fmt.Errorf("%s %w", c.process.library, cause)
	abandoned.Store(c.key(), c.process)
	c.stop()
	return err
}

func (r *runner) close() {
	r.turn <- struct{}{}
	r.stop()
	<-r.turn
}

func (r *runner) stop() {
	if r.process != nil {
		r.process.kill()
		r.process = nil
	}
}
