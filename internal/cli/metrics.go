package cli

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/app/monitor"
	"github.com/davit-project/davit/internal/sys/procs"
)

// A first sample includes starting the vendors' libraries.
const firstPatience, laterPatience = 10 * time.Second, 2 * time.Second

func metricsCommand() *cli.Command {
	return &cli.Command{
		Name:  "metrics",
		Usage: "print the devices' figures for Prometheus, or serve them",
		Flags: []cli.Flag{
			kindFlag(), timeoutFlag(),
			&cli.StringFlag{Name: "listen", Usage: "serve /metrics at `ADDR`: a port on loopback, or HOST:PORT"},
		},
		Action: metrics,
	}
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "timeout", Usage: "leave out a driver that has not answered within `TIME`",
		DefaultText: fmt.Sprintf("%s for a single look, else %s", firstPatience, laterPatience),
	}
}

// openMonitor returns a monitor for the caller to close.
func openMonitor(c *cli.Context) (*monitor.Monitor, error) {
	if c.IsSet("timeout") && c.Duration("timeout") <= 0 {
		return nil, usagef(c, "--timeout takes a time above zero, such as 5s")
	}
	prober, _, err := openHost(c, probe.Options{Kinds: c.StringSlice("kind")})
	if err != nil {
		return nil, err
	}
	return monitor.New(prober, procs.Below(c.String("root"))), nil
}

func failuresOf(samples []monitor.Sample) []devices.Failure {
	var failures []devices.Failure
	for _, sample := range samples {
		if sample.Err != nil {
			failures = append(failures, devices.FailureOf(sample.Kind, sample.Err))
		}
	}
	return failures
}

func metrics(c *cli.Context) error {
	address, ok := listenAddress(c.String("listen"))
	if c.IsSet("listen") && !ok {
		return usagef(c, "--listen takes a port, such as 9400, or HOST:PORT, such as 0.0.0.0:9400")
	}
	m, err := openMonitor(c)
	if err != nil {
		return err
	}
	defer m.Close()
	if c.IsSet("listen") {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		notef(c, "serving http://%s/metrics", listener.Addr())
		return m.Serve(listener, cmp.Or(c.Duration("timeout"), laterPatience))
	}
	samples := m.Sample(cmp.Or(c.Duration("timeout"), firstPatience))
	families, err := monitor.Collector(func() []monitor.Sample { return samples }).Registry().Gather()
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(c.App.Writer, family); err != nil {
			return err
		}
	}
	return cmp.Or(err, reportFailures(c, failuresOf(samples)))
}

// listenAddress puts an address without a host on loopback.
func listenAddress(flag string) (string, bool) {
	if flag = strings.TrimSpace(flag); !strings.Contains(flag, ":") {
		flag = ":" + flag
	}
	host, port, err := net.SplitHostPort(flag)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), err == nil && portErr == nil
}
