// Bench measures Davit, nvidia-container-toolkit and the floor side by side on one simulated host.
// `make bench` runs it as root in a mount namespace of its own. docs/performance.md has the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	rounds = flag.Int("rounds", 100, "how often to start each set-up")
	only   = flag.String("only", "small,readonly,unkept,large,packaged,podman,crowd,requests,memory,generate,record,scrape,commands,modes", "the measurements to make")
	sizes  = flag.String("sizes", "64,640,4096", "the hosts' numbers of devices, for commands and modes")
	rows   = flag.String("rows", "", "only the commands and modes whose name contains this")
)

// bench is the directories of one run.
type bench struct{ bin, floor, work string }

func main() {
	flag.Parse()
	log.SetFlags(0)
	b := bench{bin: must(filepath.Abs("bin")), floor: must(filepath.Abs("out/floor")), work: must(os.MkdirTemp("", "davit-bench"))}
	defer func() { check(os.RemoveAll(b.work)) }()
	measurements := map[string]func(){
		"small": b.small, "readonly": b.readOnly, "unkept": b.unkept, "large": b.large, "packaged": b.packaged, "podman": b.podman,
		"crowd": b.crowd, "requests": b.requests, "memory": b.memory, "generate": b.generate, "record": b.record,
		"scrape": b.scrape, "commands": b.commands, "modes": b.modes,
	}
	for name := range strings.SplitSeq(*only, ",") {
		if measurements[name] == nil {
			log.Panicf("no measurement is called %q", name)
		}
		measurements[name]()
	}
}

func (b bench) dir() string { return must(os.MkdirTemp(b.work, "")) }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// timed runs a command that must succeed, and returns what it printed and how long it took.
func timed(cmd *exec.Cmd) ([]byte, time.Duration) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	start := time.Now()
	output, err := cmd.Output()
	if err != nil {
		panic(fmt.Errorf("%s: %w\n%s", cmd, err, &complaints))
	}
	return output, time.Since(start)
}

func median[T time.Duration | int64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}
