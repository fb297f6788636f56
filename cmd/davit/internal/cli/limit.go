package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/internal/spec/hookcall"
)

// limitCommand is called by the hook, for a container with a memory limit.
func limitCommand() *cli.Command {
	return &cli.Command{Name: hookcall.LimitCommand, Hidden: true, Action: setLimits}
}

func setLimits(c *cli.Context) error {
	const maxCallBytes = 16 << 20
	var call hookcall.LimitCall
	if err := json.NewDecoder(io.LimitReader(c.App.Reader, maxCallBytes)).Decode(&call); err != nil {
		return fmt.Errorf("cannot read the limits from standard input: %w; only davit-hook calls this command", err)
	}
	if err := setMemoryLimits(c.Context, call); err != nil {
		return err
	}
	awaitChildren()
	return nil
}

// awaitChildren returns when the back end has ended. This command may run in the container's PID namespace,
// where the container's own program would inherit a child that is left.
func awaitChildren() {
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
