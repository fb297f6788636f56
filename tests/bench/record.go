package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
	"github.com/davit-project/davit/tests/sim"
)

// record times what goes by the record of allocations, on a host with many processes.
func (b bench) record() {
	const processes, containers = 3000, 200
	host := must(sim.Build(b.dir(), sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}}))
	host.Mkdir("/run")
	check(unix.Mount("tmpfs", host.Path("/run"), "tmpfs", 0, ""))
	defer func() { check(unix.Unmount(host.Path("/run"), 0)) }()
	specs := host.Path("/run/cdi")
	timed(b.davit(host, "generate", "--output-dir", specs))
	idle, stop := idleProcesses(processes)
	defer stop()

	fmt.Printf("\nthe record, with %d other processes\n", processes)
	repeat := func(name string, run func() time.Duration) {
		var times []time.Duration
		for range max(*rounds/5, 1) {
			times = append(times, run())
		}
		fmt.Printf("  %-44s %10s\n", name, milliseconds(median(times)))
	}
	repeat("free:2, by the precreate hook", func() time.Duration {
		return b.precreate(splitHost{Host: host, specs: specs}, "free:2")
	})
	repeat("partition create all", func() time.Duration {
		made, took := timed(b.davit(host, "partition", "create", "nvidia.com/gpu=all", "7g.80gb", "--output-dir", specs))
		parents := strings.Fields(strings.ReplaceAll(string(made), ":0", ""))
		timed(b.davit(host, append([]string{"partition", "delete", "--output-dir", specs}, parents...)...))
		return took
	})

	gpu := allocation.Device{Kind: "nvidia.com/gpu", Name: "0", Whole: "0", Use: allocation.Shared}
	b.entering(host, gpu, "alone")
	for i, pid := range idle[:containers] {
		entry := allocation.Entry{Container: fmt.Sprint(i), Devices: []allocation.Device{gpu}}
		check(allocation.Open(host.Root, procs.Host).Enter(entry, pid))
	}
	b.entering(host, gpu, fmt.Sprint("beside ", containers, " containers"))
	repeat(fmt.Sprint("ps, with ", containers, " containers"), func() time.Duration {
		_, took := timed(b.davit(host, "ps"))
		return took
	})
}

// entering reports how much longer a hook runs if it has a device to enter.
func (b bench) entering(host *sim.Host, device allocation.Device, circumstance string) {
	bundle := b.dir()
	check(os.WriteFile(bundle+"/config.json", must(json.Marshal(plain("/bin/true"))), 0o644))
	run := func(pid int, given ...allocation.Device) time.Duration {
		cmd := exec.Command(b.bin+"/davit-hook", hookcall.Enter{Root: host.Root, Devices: given}.Args()[1:]...)
		cmd.Env = hookcall.Env()
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"id": "c", "pid": %d, "bundle": %q}`, pid, bundle))
		_, took := timed(cmd)
		return took
	}
	var differences []time.Duration
	for round := range 10 * *rounds {
		first, stop := idleProcesses(1)
		// The earlier of two runs is the slower one, so they take turns.
		if round%2 == 0 {
			differences = append(differences, run(first[0], device)-run(first[0]))
		} else {
			differences = append(differences, -run(first[0])+run(first[0], device))
		}
		stop()
	}
	fmt.Printf("  %-44s %7.2f ms\n", "added to a start, "+circumstance, median(differences).Seconds()*1000)
}

func idleProcesses(count int) (pids []int, stop func()) {
	var all []*exec.Cmd
	for range count {
		cmd := exec.Command("sleep", "3600")
		check(cmd.Start())
		all = append(all, cmd)
		pids = append(pids, cmd.Process.Pid)
	}
	return pids, func() {
		for _, cmd := range all {
			check(cmd.Process.Kill())
			_ = cmd.Wait() // which reports the signal
		}
	}
}
