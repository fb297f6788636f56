package abilities

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text/devicename"
	"github.com/davit-project/davit/tests/rig"
)

func TestAPartitionForOneContainerIsNobodyElses(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		b.partition("create", s.parent(), s.small).Want(t, 0)
		before := b.nodesOfAll(s.kind)
		picked := b.davit("pick", "--kind", s.kind, "--count", "2").Want(t, 0).Stdout
		b.splitFor(s.kind, s.small, s.device).Want(t, 0)
		if after := b.nodesOfAll(s.kind); after != before {
			t.Errorf("all was %s, and is %s", before, after)
		}
		b.davit("pick", "--kind", s.kind, "--count", "2").Want(t, 0, picked)
		b.davit("pick", "--kind", s.kind, "--count", "3").Want(t, 1, "2 qualify")
		b.davit("generate", "--check", "--output-dir", b.Path("/run/cdi")).Want(t, 0)
	})
}

const testToken = "token"

// splitFor asks for a container's partition as the hook does, with this test as the engine.
func (b bench) splitFor(kind, template, parent string) rig.Result {
	b.t.Helper()
	const engine = 70
	b.Process(engine, "podman", "")
	return b.runJob(hookcall.Job{Split: &hookcall.SplitJob{
		Reservation: allocation.Reservation{Token: testToken, Engine: engine},
		Kind:        devicename.KindOf(kind), Template: template, Parents: []string{parent},
	}})
}

func (b bench) runJob(job hookcall.Job) rig.Result {
	b.t.Helper()
	job.Host = hookcall.Host{Root: b.Root, ConfigFile: b.ConfigFile(), SpecDir: b.Path("/run/cdi")}
	input, err := json.Marshal(job)
	rig.Check(b.t, err)
	cmd := rig.DavitCommand(b.t, b.Host, hookcall.JobCommand)
	cmd.Stdin = bytes.NewReader(input)
	return rig.Run(b.t, cmd)
}

// nodesOfAll returns everything that `all` of a kind gives.
func (b bench) nodesOfAll(kind string) string {
	b.t.Helper()
	all, err := specdir.Catalog{b.Path("/run/cdi")}.Specs(devicename.KindOf(kind))
	rig.Check(b.t, err)
	_, device, err := all.Device("all")
	rig.Check(b.t, err)
	edits, err := json.Marshal(device.ContainerEdits)
	rig.Check(b.t, err)
	return string(edits)
}

func TestATemplateSplitsNoDeviceThatALayoutCovers(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		for _, covered := range []string{s.device, "[1-9]", "ALL"} {
			b.layout(s.kind, covered, nil)
			b.splitFor(s.kind, s.small, s.device).Want(t, 1, "layout.toml:2", s.parent())
		}
		b.splitFor(s.kind, s.small, "all").Want(t, 1, "layout")
		wantWhole(t, b.Host)
		b.layout(s.kind, "0", nil)
		b.splitFor(s.kind, s.small, "all").Want(t, 0)
		b.davit("partition", "list").Want(t, 0, s.parent()+":")
	})
}

func TestADryRunFindsAMisspeltTemplate(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		for _, typo := range []string{s.small[:len(s.small)-1], strings.Replace(s.small, "0", "", 1) + "x"} {
			b.layout(s.kind, s.device, map[string]int{typo: 1})
			b.partition("apply", "--dry-run").Want(t, 1, "has no template", typo)
			b.partition("create", "--dry-run", s.parent(), typo).Want(t, 1, "has no template", typo)
		}
		b.layout(s.kind, "[1-9]", map[string]int{strings.ToUpper(s.small): 1})
		b.partition("apply", "--dry-run").Want(t, 0, "create "+s.small+" on "+s.parent())
		b.layout(s.kind, "9*", map[string]int{s.small: 1})
		b.partition("apply", "--dry-run").Want(t, 0, `"9*" matches no device`)
	})
}

// The test plays a davit that changes partitions for longer than the choice takes, and splits GPU 0 at last.
func TestFreeDevicesAreNotChosenByWhatTheDriverSaidBeforeAChange(t *testing.T) {
	t.Parallel()
	b := bench{rig.Host(t, splitters["mig"].scenario), t}
	b.Set("nvidia", "delay_ms", "100")
	b.Mkdir("/run/davit-allocations/partitions")
	lock, err := files.Lock(b.Path("/var/lib/davit/partitions-nvidia.com-gpu.lock"))
	rig.Check(t, err)
	var change sync.WaitGroup
	defer change.Wait()
	change.Go(func() {
		defer lock.Close()
		for start := time.Now(); time.Since(start) < 3*time.Second; time.Sleep(time.Millisecond) {
			if time.Since(start) > 2*time.Second {
				b.Set("nvidia", "gpu0.mig_mode", "1")
			}
			_ = os.Chtimes(b.Path("/run/davit-allocations/partitions"), time.Time{}, time.Now())
		}
	})
	result := rig.JSON[hookcall.Result](t, b.runJob(hookcall.Job{Choose: &hookcall.ChooseJob{
		Reservation: allocation.Reservation{Token: testToken, Engine: os.Getpid()}, Kind: "nvidia.com/gpu", Count: 1,
	}}).Want(t, 0))
	if !slices.Equal(result.Names, []string{"1"}) {
		t.Errorf("it chose %q", result.Names)
	}
}
