package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// child is a kind's back end as its parent sees it. A process that died is replaced at the next call.
type child struct {
	source  source
	timeout time.Duration
	// turn holds a token during a call. Unlike a mutex, it can be waited for with a deadline.
	turn    chan struct{}
	process *process
	// warned keeps a kind that is asked again and again from repeating its warnings.
	warned []string
}

func newChild(s source, timeout time.Duration) *child {
	return &child{source: s, timeout: timeout, turn: make(chan struct{}, 1)}
}

func (c *child) call(ctx context.Context, r request) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout,
		fmt.Errorf("gave no answer within %s; check the driver with dmesg, or raise probe_timeout", c.timeout))
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("its back end %w", context.Cause(ctx))
	}
	if c.process == nil {
		var err error
		if c.process, err = startProcess(c.source); err != nil {
			return nil, fmt.Errorf("cannot start its back end: %w", err)
		}
	}
	// If the process is dead, its replies end and say why.
	_ = c.process.requests.Encode(r)
	for {
		select {
		case message, open := <-c.process.replies:
			switch {
			case !open:
				return nil, c.abandon(c.process.causeOfDeath())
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
	c.stop()
	return err
}

func (c *child) close() {
	c.turn <- struct{}{}
	c.stop()
	<-c.turn
}

func (c *child) stop() {
	if c.process != nil {
		c.process.kill()
		c.process = nil
	}
}
