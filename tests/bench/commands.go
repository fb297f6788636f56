package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// commands times each command of davit.
func (b bench) commands() {
	// A row's commands follow each other, and the last puts the host back as it was.
	row := func(name string, lines ...string) sizedJob {
		return sizedJob{name, func(host splitHost) (sum time.Duration) {
			for _, line := range lines {
				_, took := timed(b.davit(host.Host, strings.Fields(strings.ReplaceAll(line, "SPECS", host.specs))...))
				sum += took
			}
			return sum
		}}
	}
	pid := strconv.Itoa(os.Getpid())
	var jobs []sizedJob
	for _, line := range []string{
		"list", "list --json", "list --format gres", "ps", "top", "metrics", "metrics --dcgm-names", "topo", "pick --count 4",
		"partition list", "explain --spec-dir SPECS nvidia.com/gpu=all", "generate --check --output-dir SPECS",
		"generate --output-dir SPECS", "partition apply --output-dir SPECS", "reset --dry-run --output-dir SPECS nvidia.com/gpu=1",
	} {
		jobs = append(jobs, row(strings.NewReplacer(" --spec-dir SPECS", "", " --output-dir SPECS", "").Replace(line), line))
	}
	jobs = append(jobs,
		sizedJob{"doctor", b.doctor},
		row("cordon, then uncordon", "cordon --output-dir SPECS nvidia.com/gpu=1", "uncordon --output-dir SPECS nvidia.com/gpu=1"),
		row("partition delete, then create", "partition delete --output-dir SPECS nvidia.com/gpu=2:6",
			"partition create --output-dir SPECS nvidia.com/gpu=2 1g.10gb"),
		row("reset", "reset --output-dir SPECS nvidia.com/gpu=1"),
		row("configure --dry-run", "configure docker --wrapper --dry-run --config-file SPECS/../daemon.json"),
		row("snapshot, then resume", "snapshot --pid "+pid, "resume --pid "+pid),
		b.asToolkit("davit", "nvidia-ctk cdi list"),
		b.asToolkit("davit-hook", "nvidia-container-cli info"),
		b.asToolkit("davit-hook", "nvidia-container-cli list"),
		sizedJob{"forget", b.forget}, // which leaves the host with a card less
	)
	const running = "0"
	b.bySize("Commands, without the driver's time", func(h splitHost) { h.Set("nvidia", "process"+pid, running) }, jobs)
}

// asToolkit runs one of Davit's programs under a name of the toolkit's. Those find the specs only in /run/cdi.
func (b bench) asToolkit(program, line string) sizedJob {
	return sizedJob{line, func(host splitHost) time.Duration {
		check(unix.Mount(host.Path("/run"), "/run", "", unix.MS_BIND, ""))
		defer unmount("/run")
		_, took := timed(&exec.Cmd{Path: b.bin + "/" + program, Args: strings.Fields(line)})
		return took
	}}
}

// forget takes the last card out, and afterwards has Davit remember it again.
func (b bench) forget(host splitHost) time.Duration {
	memory := host.Path("/var/lib/davit/devices/nvidia.com-gpu.json")
	remembered := must(os.ReadFile(memory))
	defer func() { check(os.WriteFile(memory, remembered, 0o644)) }()
	last := host.nvidia.GPUs - 1
	host.Set("nvidia", "count", strconv.Itoa(last))
	host.TakeOffTheBus(host.nvidia.Address(last))
	_, took := timed(b.davit(host.Host, "forget", "--output-dir", host.specs, fmt.Sprint("nvidia.com/gpu=", last)))
	return took
}

// doctor finds no engine on a simulated host, and may call that broken.
func (b bench) doctor(host splitHost) time.Duration {
	start := time.Now()
	output, err := b.davit(host.Host, "doctor", "--spec-dir", host.specs).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		log.Panicf("doctor: %v\n%s", err, output)
	}
	return time.Since(start)
}
