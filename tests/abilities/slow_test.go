package abilities

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestOneStartOfTheLibraryForOneCommand(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		starts := func(run func()) int {
			b.Set(s.driver, "starts", "0")
			run()
			count, _ := strconv.Atoi(b.Get(s.driver, "starts"))
			return count
		}
		for _, command := range [][]string{
			{"create", s.parent(), s.small, "--count=2"}, {"delete", s.parent()},
		} {
			if count := starts(func() { b.partition(command...).Want(t, 0) }); count != 1 {
				t.Errorf("partition %s starts the library %d times", command, count)
			}
		}
		if count := starts(func() { b.splitFor(s.kind, s.small, "all").Want(t, 0) }); count != 1 {
			t.Errorf("a container's partition starts the library %d times", count)
		}
		if count := starts(func() { b.davit("pick", "--idle").Want(t, 0) }); count != 1 {
			t.Errorf("pick starts the library %d times", count)
		}
	})
}

func TestADriverThatIsSlowToStart(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}})
	r.Host.Set("nvidia", "delay_ms", "25000")
	r.Davit("generate").Want(t, 0, "wrote")
	r.Host.Set("nvidia", "delay_ms", "2100")
	r.Davit("doctor").Want(t, 0, "persistence mode is off", "nvidia-smi --persistence-mode=1")
	r.Host.Configure("timeout", `probe_timeout = "1s"`)
	r.Davit("generate").Want(t, 1, "no answer within 1s")
}

// holdAfterDeath keeps a killed process from ending, as a driver that hangs does: its tracer must see its end first.
func holdAfterDeath(t *testing.T, pid int) (release func()) {
	held, released := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // the thread is the tracer, and ends with this function
		held <- unix.PtraceSeize(pid)
		<-released
		_, _ = unix.Wait4(pid, nil, unix.WALL, nil)
	}()
	rig.Check(t, <-held)
	return func() { close(released) }
}

func childrenOf(parent int) (pids []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, _ := process.Stat(); stat.PPID == parent {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

func TestNoBackEndIsAddedToOneThatHangs(t *testing.T) {
	t.Parallel()
	b := newBench(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	b.Configure("timeout", `probe_timeout = "3s"`)
	scrape, server := b.serveMetrics()
	const up, down = `davit_backend_up{kind="nvidia.com/gpu"} 1`, `davit_backend_up{kind="nvidia.com/gpu"} 0`
	scrape().Want(t, http.StatusOK, up)
	b.Set("nvidia", "fault", "hang")
	hung := make(chan rig.Result)
	go func() { hung <- scrape() }()
	var first []int
	for ; len(first) == 0; first = childrenOf(server) {
		time.Sleep(10 * time.Millisecond)
	}
	release := holdAfterDeath(t, first[0])
	(<-hung).Want(t, http.StatusOK, down)
	b.Set("nvidia", "fault", "")
	for range 2 {
		scrape().Want(t, http.StatusOK, down)
	}
	if now := childrenOf(server); !slices.Equal(now, first) {
		t.Errorf("the back ends were %v, and are %v", first, now)
	}
	release()
	scrape().Want(t, http.StatusOK, up)
}

// precreateWith returns a way to run a script in which $0 is the hook, and $1 a config that asks for a partition.
func precreateWith(t *testing.T, r *rig.Rig, device, template string) func(script string) rig.Result {
	config := rig.Config("/")
	config.Process.Env = []string{"DAVIT_DEVICES=" + device, "DAVIT_TEMPLATE=" + template}
	bundle := rig.Bundle(t, config)
	return func(script string) rig.Result {
		return r.Exec("sh", "-c", script, rig.Bin(t, "davit-hook"), bundle+"/config.json")
	}
}

// Two GPUs have room for fourteen. Taking turns lasts longer than the deadline of the hooks that touch an image.
func TestFifteenStartsWithATemplateAtOnce(t *testing.T) {
	t.Parallel()
	s := splitters["mig"]
	r := rig.New(t, s.scenario).Generate()
	r.Host.Configure("timeout", `probe_timeout = "1m"`)
	r.Host.Set("nvidia", "delay_ms", "1500")
	precreate := precreateWith(t, r, s.kind+"=all", s.small)
	// The shell is their engine, with which the partitions of containers that were never created end.
	refusals := precreate(`for i in $(seq 15); do "$0" precreate <"$1" & done; wait`).Want(t, 0, "no room").Stderr
	if strings.Count(refusals, "davit-hook:") != 1 {
		t.Fatalf("these failed: %s", refusals)
	}
	wantPartitions(t, r.Host, map[string]int{s.small: 14})
}

func TestAStartThatGivesUpLeavesNoPartition(t *testing.T) {
	t.Parallel()
	s := splitters["mig"]
	r := rig.New(t, s.scenario).Generate()
	precreate := precreateWith(t, r, s.parent(), s.small)
	lockFile := r.Host.Path("/var/lib/davit/partitions-nvidia.com-gpu.lock")

	r.Host.Configure("timeout", `probe_timeout = "500ms"`)
	lock, err := files.Lock(lockFile)
	rig.Check(t, err)
	precreate(`"$0" precreate <"$1"`).Want(t, 1, "other changes to partitions kept this one waiting for 1.5s")
	lock.Close()

	// The engine kills the hook while davit holds the lock and waits for the driver.
	r.Host.Configure("timeout", "")
	r.Host.Set("nvidia", "delay_ms", "1000")
	precreate(`"$0" precreate <"$1" & until ! flock -n `+lockFile+` true; do sleep 0.05; done; kill -9 $!`).Want(t, 0)
	r.Eventually(func() error {
		if changes, _ := strconv.Atoi(r.Host.Get("nvidia", "changes")); changes < 6 {
			return fmt.Errorf("the driver has made only %d changes", changes)
		}
		return nil
	})
	r.Host.Set("nvidia", "delay_ms", "0")
	r.Must("flock", lockFile, "test", "!", "-e", r.Host.Path("/var/lib/davit/partitions.json"))
	wantWhole(t, r.Host)
}

func TestALayoutThatCannotFitDeletesNothing(t *testing.T) {
	t.Parallel()
	s := splitters["mig"]
	b := newBench(t, s.scenario)
	b.layout(s.kind, s.device, map[string]int{"4g.40gb": 1, "2g.20gb": 2, "1g.10gb": 1})
	b.partition("apply").Want(t, 1, "does not fit nvidia.com/gpu=1")
	wantWhole(t, b.Host)
	b.partition("create", s.parent(), s.small, "--count=7").Want(t, 0)
	for want, counts := range map[string]map[string]int{
		"114% of its compute": {"4g.40gb": 1, "2g.20gb": 2},
		"of its memory":       {"3g.40gb": 2, "1g.10gb": 1},
	} {
		b.layout(s.kind, s.device, counts)
		b.partition("apply").Want(t, 1, "does not fit", want)
		wantPartitions(t, b.Host, map[string]int{s.small: 7})
	}
	b.layout(s.kind, s.device, map[string]int{"4g.40gb": 1, "3g.40gb": 1})
	b.partition("apply").Want(t, 0)
}

func TestCreateOnAllDevicesOrOnNone(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		b.partition("create", s.kind+"=all", s.large).Want(t, 0, s.parent()+":")
		wantPartitions(t, b.Host, map[string]int{s.large: 2})
		b.partition("create", s.parent(), s.large).Want(t, 0)
		b.partition("create", s.kind+"=all", s.large).Want(t, 1, "no room")
		wantPartitions(t, b.Host, map[string]int{s.large: 3})
	})
}
