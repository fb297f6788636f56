package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/tests/sim"
)

const migDevicesPerGPU = 7

// splitHost is a simulated host whose GPUs are split into MIG devices.
type splitHost struct {
	*sim.Host
	nvidia sim.NVIDIA
	specs  string
}

// split builds such a host, and writes its specs. Unmount its /run afterwards.
func (b bench) split(devices int) splitHost {
	nvidia := sim.NVIDIA{GPUs: devices / (1 + migDevicesPerGPU), Fabric: true, Version: "580.65.06"}
	for i := range nvidia.GPUs * migDevicesPerGPU {
		slot := i % migDevicesPerGPU
		nvidia.MIG = append(nvidia.MIG, sim.MIG{GPU: i / migDevicesPerGPU, Slot: slot, GPUInstance: 7 + slot, Profile: "1g.10gb"})
	}
	host := splitHost{Host: must(sim.Build(b.dir(), sim.Scenario{NVIDIA: &nvidia})), nvidia: nvidia}
	host.specs = host.Path("/run/cdi")
	nvidia.InstallResets(host.Host)
	nvidia.InstallCheckpoints(host.Host)
	host.Mkdir("/run")
	check(unix.Mount("tmpfs", host.Path("/run"), "tmpfs", 0, "mode=755"))
	timed(b.davit(host.Host, "generate", "--output-dir", host.specs))
	return host
}

func (h splitHost) size() int { return h.nvidia.GPUs + len(h.nvidia.MIG) }

// usable names the MIG devices.
func (h splitHost) usable() []string {
	return lists.Map(h.nvidia.MIG, func(mig sim.MIG) string { return fmt.Sprint(mig.GPU, ":", mig.Slot) })
}

// ownTime takes from a job's time what the simulated driver spent on reading its files.
func (h splitHost) ownTime(job func() time.Duration) time.Duration {
	stopwatch := h.Path("/sim/nvidia/nanoseconds")
	check(os.WriteFile(stopwatch, make([]byte, 8), 0o600))
	took := job()
	return took - time.Duration(binary.NativeEndian.Uint64(must(os.ReadFile(stopwatch))))
}

// sizedJob is a row of a table whose columns are hosts of growing size.
type sizedJob struct {
	name string
	run  func(splitHost) time.Duration
}

// bySize reports each job's own time on each host.
func (b bench) bySize(title string, prepare func(splitHost), jobs []sizedJob) {
	var hosts []splitHost
	fmt.Printf("\n%-48s", title)
	for size := range strings.SplitSeq(*sizes, ",") {
		host := b.split(must(strconv.Atoi(size)))
		defer unmount(host.Path("/run"))
		prepare(host)
		hosts = append(hosts, host)
		fmt.Printf("%14s", size+" devices")
	}
	for _, job := range jobs {
		if !strings.Contains(job.name, *rows) {
			continue
		}
		fmt.Printf("\n  %-46s", job.name)
		for _, host := range hosts {
			fmt.Printf("%14s", job.cell(host))
		}
	}
	fmt.Println()
}

// cell is the job's median time on a host. What needs the links between GPUs is refused on the largest.
func (job sizedJob) cell(host splitHost) (cell string) {
	defer func() {
		cause := recover()
		if err, hasFailed := cause.(error); hasFailed && strings.Contains(err.Error(), "may have links, over the limit") {
			cell = "refused"
		} else if cause != nil {
			panic(cause)
		}
	}()
	var times []time.Duration
	// A large host's runs are long, and vary less.
	for range max(*rounds*2/host.nvidia.GPUs, min(*rounds, 3)) {
		times = append(times, host.ownTime(func() time.Duration { return job.run(host) }))
	}
	return milliseconds(median(times))
}
