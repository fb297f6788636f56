package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/text"
)

// openHost returns a prober for the host and config that the global flags name, which it
// adds to options. The caller closes it.
func openHost(c *cli.Context, options probe.Options) (*probe.Prober, *config.Config, error) {
	var err error
	if options.Config == nil {
		if options.Config, err = config.Load(c.String("config")); err != nil {
			return nil, nil, err
		}
	}
	options.Root, options.HostRoot = c.String("root"), c.String("host-root")
	prober, err := probe.New(options)
	if errors.As(err, new(probe.UnknownKindError)) {
		err = usagef(c, "%v", err)
	}
	return prober, options.Config, err
}

// reportFailures prints each failed kind, and fails if there is one.
func reportFailures(c *cli.Context, failures []devices.Failure) error {
	for _, failure := range failures {
		notef(c, "%v", failure)
	}
	if len(failures) > 0 {
		return errReported
	}
	return nil
}

// notef tells the user something that is not the result.
func notef(c *cli.Context, format string, args ...any) {
	fmt.Fprintln(c.App.ErrWriter, "davit:", text.Line(fmt.Sprintf(format, args...)))
}

func printJSON[T any](c *cli.Context, value T) error {
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
