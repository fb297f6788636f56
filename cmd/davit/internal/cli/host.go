package cli

import (
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
)

// host is the machine that the global flags name, with its config.
type host struct {
	*probe.Prober
	config *config.Config
}

// withHost runs action, and then ends the back ends. It completes options from the global flags and --kind.
func withHost(c *cli.Context, options probe.Options, action func(host) error) error {
	conf, err := config.Load(c.String("config"))
	if err != nil {
		return err
	}
	options.Config = conf
	options.Root = c.String("root")
	options.HostRoot = c.String("host-root")
	if repeated := c.StringSlice("kind"); repeated != nil {
		options.Kinds = append(options.Kinds, repeated...)
	} else if c.IsSet("kind") {
		options.Kinds = append(options.Kinds, c.String("kind"))
	}
	options.Repair = options.Repair && os.Geteuid() == 0 // only root can make device nodes
	prober, err := probe.New(options)
	if errors.As(err, new(probe.UnknownKindError)) {
		return usagef(c, "%v", err)
	} else if err != nil {
		return err
	}
	defer prober.Close()
	return action(host{prober, conf})
}
