package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/tests/sim"
)

// world builds a host with eight GPUs and an image, each with this many further libraries.
func (b bench) world(hostLibraries, imageLibraries int) (host, image *sim.Host) {
	nvidia := sim.NVIDIA{GPUs: 8}
	host, image = must(sim.Build(b.dir(), sim.Scenario{NVIDIA: &nvidia})), must(sim.BuildImage(b.dir(), sim.Glibc))
	// The peer looks for DRM nodes in the real /sys, so it would have fewer nodes to make than Davit.
	host.Remove("/dev/dri")
	for tree, count := range map[*sim.Host]int{host: hostLibraries, image: imageLibraries} {
		tree.Fillers(nvidia.LibraryDir(), count)
		tree.Ldconfig()
		check(tree.Err())
	}
	return host, image
}

func (b bench) small() {
	host, image := b.world(0, 0)
	byCDI, _ := b.setups(host)
	b.compare("One start, small image", image, byCDI, *rounds, 1)
}

func (b bench) readOnly() {
	host, image := b.world(0, 0)
	byCDI, _ := b.setups(host)
	for i, s := range byCDI {
		byCDI[i].config = func(command ...string) *oci.Spec {
			config := s.config(command...)
			config.Root.Readonly = true
			return config
		}
	}
	b.compare("One start, small image with a read-only root", image, byCDI, *rounds, 1)
}

func (b bench) unkept() {
	host, image := b.world(0, 0)
	host.KeepNoDriver()
	byCDI, _ := b.setups(host)
	b.compare("One start, small image, without a kept driver", image, byCDI, *rounds, 1)
}

func (b bench) requests() {
	host, image := b.world(0, 0)
	_, byRequest := b.setups(host)
	b.compare("One start that asks by variable, small image", image, byRequest, *rounds, 1)
}

func (b bench) large() {
	host, image := b.world(5000, 2000)
	byCDI, _ := b.setups(host)
	b.compare("One start, 2,000 libraries in the image and 5,000 on the host", image, byCDI, *rounds, 1)
}

func (b bench) crowd() {
	host, image := b.world(0, 0)
	byCDI, _ := b.setups(host)
	b.compare("64 starts at once, until the last has ended", image, byCDI, max(*rounds/10, 1), 64)
}

// compare starts every set-up once in each round, in shuffled order, and reports the median
// of the paired differences from the first. Any failed start ends the run.
func (b bench) compare(title string, image *sim.Host, setups []setup, rounds, atOnce int) {
	times := map[string][]time.Duration{}
	for _, s := range setups {
		b.verify(image, s)
	}
	for range rounds {
		for _, i := range rand.Perm(len(setups)) {
			times[setups[i].name] = append(times[setups[i].name], b.startTogether(image, setups[i], atOnce))
		}
	}
	added := map[string]time.Duration{}
	for name, all := range times {
		var differences []time.Duration
		for round, d := range all {
			differences = append(differences, d-times[bare][round])
		}
		added[name] = median(differences)
	}
	fmt.Printf("\n%s (%d rounds; %s without devices)\n", title, rounds, milliseconds(median(times[bare])))
	for _, s := range setups[1:] {
		share := ""
		if s.peer != "" {
			share = fmt.Sprintf("1/%.1f of the peer's", float64(added[s.peer])/float64(added[s.name]))
		}
		fmt.Printf("  %-18s adds %10s  %s\n", s.name, milliseconds(added[s.name]), share)
	}
}

func (b bench) startTogether(image *sim.Host, s setup, count int) time.Duration {
	var bundles []string
	for range count {
		dir, remove := b.bundle(image, s.config("/bin/true"))
		defer remove()
		bundles = append(bundles, dir)
	}
	pause()
	start := time.Now()
	var group sync.WaitGroup
	for _, dir := range bundles {
		group.Go(func() { s.start(dir) })
	}
	group.Wait()
	return time.Since(start)
}

// memory runs each hook under GNU time, which reports its peak resident size.
func (b bench) memory() {
	host, image := b.world(5000, 2000)
	fmt.Println("\nHook processes for one kind, and the largest one's peak resident size (large image and host)")
	byCDI, _ := b.setups(host)
	for _, s := range byCDI[1:] {
		report, config := b.dir()+"/peaks", s.config("/bin/true")
		for i := range config.Hooks.CreateRuntime {
			hook := &config.Hooks.CreateRuntime[i]
			args := []string{"time", "--append", "--output", report, "--format", "%M", hook.Path}
			hook.Path, hook.Args = "/usr/bin/time", append(args, hook.Args[min(1, len(hook.Args)):]...)
		}
		dir, remove := b.bundle(image, config)
		s.start(dir)
		remove()
		peaks, largest := strings.Fields(string(must(os.ReadFile(report)))), 0
		for _, peak := range peaks {
			largest = max(largest, must(strconv.Atoi(peak)))
		}
		fmt.Printf("  %-18s %d, %.1f MiB\n", s.name, len(peaks), float64(largest)/1024)
	}
}
