package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices/probe"
)

// How long a driver may take for a sample. The first one includes starting the vendor's library.
const firstTimeout = 10 * time.Second
const laterTimeout = 2 * time.Second

func metricsCommand() *cli.Command {
	return &cli.Command{
		Name:  "metrics",
		Usage: "print the devices' metrics for Prometheus, or serve them",
		Flags: []cli.Flag{
			kindFlag(), timeoutFlag(),
			stringFlag("listen", "serve /metrics at `ADDR`: a port on loopback, or HOST:PORT"),
		},
		Action: metrics,
	}
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "timeout", Usage: "leave out a driver that has not answered within `TIME`",
		DefaultText: fmt.Sprintf("%s for a single look, else %s", firstTimeout, laterTimeout),
	}
}

// withMonitor runs action with a monitor of the kinds that --kind names.
func withMonitor(c *cli.Context, action func(*cli.Context, *monitor.Monitor) error) error {
	if c.IsSet("timeout") && c.Duration("timeout") <= 0 {
		return usagef(c, "--timeout takes a time above zero, such as 5s")
	}
	return withHost(c, probe.Options{Listeners: new(probe.Listeners)}, func(h host) error {
		ctx, cancel := context.WithCancel(c.Context)
		defer cancel() // so that closing the host does not wait for a driver that hangs
		return action(c, monitor.New(ctx, h.Prober, c.String("root")))
	})
}

func metrics(c *cli.Context) error {
	if !c.IsSet("listen") {
		return withMonitor(c, printMetrics)
	}
	address, ok := listenAddress(c.String("listen"))
	if !ok {
		return usagef(c, "--listen takes a port, such as 9400, or HOST:PORT, such as 0.0.0.0:9400")
	}
	return withMonitor(c, func(c *cli.Context, m *monitor.Monitor) error {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		notef(c, "serving http://%s/metrics", listener.Addr())
		return m.Serve(listener, cmp.Or(c.Duration("timeout"), laterTimeout))
	})
}

func printMetrics(c *cli.Context, m *monitor.Monitor) error {
	sample := m.Sample(cmp.Or(c.Duration("timeout"), firstTimeout))
	families, err := monitor.Registry(func() monitor.Sample { return sample }).Gather()
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(c.App.Writer, family) // see checkedWriter
	}
	reported := reportFailures(c, sample.Failures)
	return cmp.Or(err, reported)
}

// listenAddress puts an address without a host on loopback.
func listenAddress(flag string) (string, bool) {
	flag = strings.TrimSpace(flag)
	if !strings.Contains(flag, ":") {
		flag = ":" + flag
	}
	host, port, err := net.SplitHostPort(flag)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), err == nil && portErr == nil
}
