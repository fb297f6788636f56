package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/sim"
)

// contender writes specs into a directory that is empty each time.
type contender struct {
	name    string
	command func(dir string) *exec.Cmd
}

func (b bench) generating(name string, host *sim.Host, flags ...string) contender {
	return contender{name, func(dir string) *exec.Cmd {
		return b.davit(host, append([]string{"generate", "--output-dir", dir}, flags...)...)
	}}
}

func (b bench) generate() {
	host, _ := b.world(0, 0)
	specs := b.dir()
	check(unix.Mount("tmpfs", specs, "tmpfs", 0, "")) // as /run/cdi is
	defer func() { check(unix.Unmount(specs, 0)) }()
	inMemory := bench{bin: b.bin, work: specs}
	inMemory.race("generate, 8 GPUs", contender{"peer", func(dir string) *exec.Cmd { return peer.Generate(host, dir) }}, b.generating("Davit", host))

	// A simulated library answers at once, where a real one takes from a tenth of a second to many seconds.
	const delay = 500
	mixed := must(sim.Build(b.dir(), must(sim.Load("mixed"))))
	for _, driver := range must(os.ReadDir(mixed.Path("/sim"))) {
		mixed.Set(driver.Name(), "delay_ms", strconv.Itoa(delay))
	}
	all := b.generating("all at once", mixed)
	output, _ := timed(all.command(b.dir()))
	var slowest contender
	var longest time.Duration
	for line := range strings.Lines(string(output)) {
		kind, _, _ := strings.Cut(line, ":")
		if kind == devices.AnyGPUKind {
			continue // which has no driver
		}
		alone := b.generating(kind+" alone", mixed, "--kind", kind)
		if _, took := timed(alone.command(b.dir())); took > longest {
			slowest, longest = alone, took
		}
	}
	inMemory.race(fmt.Sprintf("generate, every vendor, each library taking %d ms to start", delay), slowest, all)

	sized := func(gpus int) contender {
		return b.generating(fmt.Sprint(gpus, " GPUs"), must(sim.Build(b.dir(), sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: gpus}})))
	}
	inMemory.race("generate, many devices", sized(64), sized(640))
}

// race reports medians, and how the second compares with the first. The memory is that of the main process.
func (b bench) race(title string, contenders ...contender) {
	times, peaks := make([][]time.Duration, len(contenders)), make([][]int64, len(contenders))
	for range max(*rounds/5, 1) {
		for _, i := range rand.Perm(len(contenders)) {
			report := b.dir() + "/peak"
			pause()
			_, took := timed(exec.Command("/usr/bin/time", append([]string{"--output", report, "--format", "%M"}, contenders[i].command(b.dir()).Args...)...))
			times[i] = append(times[i], took)
			peaks[i] = append(peaks[i], must(strconv.ParseInt(strings.TrimSpace(string(must(os.ReadFile(report)))), 10, 64)))
		}
	}
	fmt.Printf("\n%s\n", title)
	for i, c := range contenders {
		fmt.Printf("  %-22s %10s %6.1f MiB   %.2f times the time, %.2f times the memory\n", c.name, milliseconds(median(times[i])), float64(median(peaks[i]))/1024,
			float64(median(times[i]))/float64(median(times[0])), float64(median(peaks[i]))/float64(median(peaks[0])))
	}
}
