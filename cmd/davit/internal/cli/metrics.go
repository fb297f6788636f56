package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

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
			boolFlag("dcgm-names", "also give the series of NVIDIA's dcgm-exporter"),
			boolFlag("processes", "name processes also on a port that other hosts can reach"),
		},
		Action: metrics,
	}
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "timeout", Usage: "leave out a driver that has not answered within `TIME`",
		DefaultText: fmt.Sprintf("%s for a single look, %s for a scrape, else %s", firstTimeout, monitor.ScrapeTimeout, laterTimeout),
	}
}

// withMonitor runs action with a monitor of the kinds that --kind names.
func withMonitor(c *cli.Context, action func(*cli.Context, *monitor.Monitor) error) error {
	return withSampledHost(c, func(ctx context.Context, h host) error {
		return action(c, monitor.New(ctx, h.Prober, c.String("root")))
	})
}

func withSampledHost(c *cli.Context, action func(context.Context, host) error) error {
	if c.IsSet("timeout") && c.Duration("timeout") <= 0 {
		return usagef(c, "--timeout takes a time above zero, such as 5s")
	}
	return withHost(c, probe.Options{Listeners: new(probe.Listeners)}, func(h host) error {
		ctx, cancel := context.WithCancel(c.Context)
		defer cancel() // so that closing the host does not wait for a driver that hangs
		return action(ctx, h)
	})
}

func metrics(c *cli.Context) error {
	address, ok := listenAddress(c.String("listen"))
	if c.IsSet("listen") && !ok {
		return usagef(c, "--listen takes a port, such as 9400, or HOST:PORT, such as 0.0.0.0:9400")
	}
	return withSampledHost(c, func(ctx context.Context, h host) error {
		options := monitor.Options{Processes: true, DCGMNames: c.Bool("dcgm-names")}
		options.Hostname, _ = os.Hostname() // it is only a label
		e := monitor.NewExporter(ctx, h.Prober, c.String("root"), options)
		if !c.IsSet("listen") {
			return printMetrics(c, e)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		e.Processes = c.Bool("processes") || monitor.IsLocal(listener)
		notef(c, "serving http://%s/metrics", listener.Addr())
		return e.Serve(listener, cmp.Or(c.Duration("timeout"), monitor.ScrapeTimeout))
	})
}

func printMetrics(c *cli.Context, e *monitor.Exporter) error {
	sample := e.Sample(cmp.Or(c.Duration("timeout"), firstTimeout))
	_ = e.Write(c.App.Writer, sample) // see checkedWriter
	return reportFailures(c, sample.Failures)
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
