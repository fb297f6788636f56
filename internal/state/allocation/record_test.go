package allocation

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/procs"
)

// testRecord is a host's record, with real processes for its containers.
type testRecord struct {
	Record
	t *testing.T
}

func newRecord(t *testing.T) testRecord {
	r := Open(t.TempDir(), procs.Host)
	r.holds = t.TempDir()
	return testRecord{r, t}
}

func (r testRecord) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r testRecord) wantRefusal(err error, words string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		r.t.Fatalf("got the error %v, want %q", err, words)
	}
}

// process starts one with some arguments, and returns its ID and a way to end it.
func (r testRecord) process(args ...string) (pid int, kill func()) {
	cmd := exec.Command("sh", append([]string{"-c", "echo; read line"}, args...)...)
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	r.check(errors.Join(inErr, outErr, cmd.Start()))
	_, err := out.Read(make([]byte, 1))
	r.check(err)
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	r.t.Cleanup(kill)
	return cmd.Process.Pid, kill
}

// gpus takes names such as "0" and "0:1,0,7".
func gpus(use Use, names ...string) []Device {
	return lists.Map(names, func(name string) Device {
		device, _ := ParseDevice("aa.com/gpu=" + name)
		return device.With(use)
	})
}

func (r testRecord) start(id, token string, devices []Device) (kill func(), err error) {
	pid, kill := r.process()
	err = r.Enter(Entry{Container: id, Token: token, Devices: devices}, pid)
	if err != nil {
		kill()
	}
	return kill, err
}

func (r testRecord) mustStart(id string, devices []Device) (kill func()) {
	r.t.Helper()
	kill, err := r.start(id, "", devices)
	r.check(err)
	return kill
}

func (r testRecord) reserve(reservation Reservation, devices []Device) {
	r.t.Helper()
	r.check(r.Reserve(reservation, func(Table) ([]Device, *Partition, error) { return devices, nil, nil }))
}

func (r testRecord) entries() []Entry {
	r.t.Helper()
	table, err := r.Read()
	r.check(err)
	return table.Entries
}

func TestWhoKeepsWhomOut(t *testing.T) {
	for _, c := range []struct {
		first, second []Device
		refusal       string
	}{
		{gpus(Shared, "0"), gpus(Shared, "0"), ""},
		{gpus(Exclusive, "0"), gpus(Exclusive, "1"), ""},
		{gpus(Exclusive, "0"), gpus(Exclusive, "1", "0"), "gpu=0 is exclusive, and container first (process"},
		{gpus(Shared, "0"), gpus(Exclusive, "0"), "is exclusive, and container first"},
		{gpus(Chosen, "0"), gpus(Shared, "0"), ""},
		{gpus(Shared, "0"), gpus(Chosen, "0"), ""},
		{gpus(Chosen, "0"), gpus(Chosen, "0"), "container first (process"},
		{gpus(Monitoring, "0"), gpus(Exclusive, "0"), ""},
		{gpus(Exclusive, "0:0,0,7"), gpus(Exclusive, "0:1,0,8"), ""},
		{gpus(Exclusive, "0:1,0,7"), gpus(Exclusive, "0:0,0,7"), "is exclusive"},
		{gpus(Exclusive, "0:0,0,7"), gpus(Exclusive, "0"), "is exclusive"},
		{gpus(Exclusive, "0"), gpus(Exclusive, "0:0,0,7"), "is exclusive"},
	} {
		r := newRecord(t)
		kill := r.mustStart("first", c.first)
		_, err := r.start("second", "", c.second)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%v, then %v: got %v", c.first, c.second, err)
		}
		if err != nil {
			kill()
			r.mustStart("third", c.second)
		}
	}
}

func TestAContainersHooksMakeOneEntry(t *testing.T) {
	r := newRecord(t)
	pid, _ := r.process()
	for _, devices := range [][]Device{gpus(Shared, "0"), gpus(Exclusive, "0", "1"), gpus(Exclusive, "1"), gpus(Shared, "2")} {
		err := r.Enter(Entry{Container: "c", Devices: devices}, pid)
		r.check(err)
	}
	if all := r.entries(); len(all) != 1 || !slices.Equal(all[0].Devices, append(gpus(Exclusive, "0", "1"), gpus(Shared, "2")...)) {
		t.Errorf("got %+v", all)
	}
}

func TestOfManyAtOnceOneGetsAnExclusiveDevice(t *testing.T) {
	r := newRecord(t)
	var started atomic.Int32
	var group sync.WaitGroup
	for range 20 {
		pid, _ := r.process()
		group.Go(func() {
			if err := r.Enter(Entry{Devices: gpus(Exclusive, "0")}, pid); err == nil {
				started.Add(1)
			}
		})
	}
	if group.Wait(); started.Load() != 1 {
		t.Errorf("%d have started", started.Load())
	}
}

func TestAPlainStartAndASplitNeverBothGoAhead(t *testing.T) {
	r := newRecord(t)
	r.check(r.Prepare())
	pid, _ := r.process()
	for round := range 300 {
		device := gpus(Shared, strconv.Itoa(round))
		var startErr error
		var group sync.WaitGroup
		group.Go(func() {
			time.Sleep(time.Duration(round) * 5 * time.Microsecond)
			startErr = r.Enter(Entry{Devices: device}, pid)
		})
		others, end, err := r.StartPartitioning(device)
		r.check(err)
		group.Wait()
		end()
		if startErr == nil && len(others.On(device[0])) == 0 {
			t.Fatalf("in round %d, neither has seen the other", round)
		}
		paths, _ := filepath.Glob(r.containers + "/*")
		remove(paths)
	}
}

func TestAPlainStartNeedsNeitherTheLockNorAWritableRecord(t *testing.T) {
	r := newRecord(t)
	r.check(r.locked(func(Table) error {
		r.mustStart("c", gpus(Shared, "0"))
		return nil
	}))
	r.Record = Open("/dev/null", procs.Host)
	r.mustStart("c", gpus(Shared, "0"))
	_, err := r.start("c", "", gpus(Exclusive, "0"))
	r.wantRefusal(err, "cannot record")
}

func TestAReservationIsItsContainersAlone(t *testing.T) {
	r := newRecord(t)
	engine, _ := r.process()
	r.reserve(Reservation{Token: "t", Engine: engine}, gpus(Chosen, "0"))
	_, err := r.start("other", "", gpus(Exclusive, "0"))
	r.wantRefusal(err, fmt.Sprintf("a container that process %d is creating", engine))
	kill, err := r.start("own", "t", gpus(Exclusive, "0"))
	r.check(err)
	kill()
	r.mustStart("other", gpus(Exclusive, "0"))
}

func TestWhatEndsAReservation(t *testing.T) {
	id := "container-" + NewToken() // no other process may have it among its arguments
	for name, c := range map[string]struct {
		then func(r testRecord, killEngine func())
		left int
	}{
		"its engine's end": {func(_ testRecord, killEngine func()) { killEngine() }, 0},
		"a refusal":        {func(r testRecord, _ func()) { r.check(r.End("t")) }, 0},
		"a second attempt": {func(r testRecord, _ func()) {
			r.reserve(Reservation{Token: "u", Container: id, Engine: os.Getpid()}, nil)
		}, 1},
		"time": {func(r testRecord, _ func()) { r.age() }, 0},
		"not time while a runtime is at work": {func(r testRecord, _ func()) {
			r.age()
			r.process("create", id)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			engine, kill := r.process()
			r.reserve(Reservation{Token: "t", Container: id, Engine: engine}, gpus(Chosen, "0"))
			if c.then(r, kill); len(r.entries()) != c.left {
				t.Errorf("it leaves %v", r.entries())
			}
		})
	}
}

// age stands in for the time that a reservation lasts.
func (r testRecord) age() {
	for _, e := range r.entries() {
		e.Until = e.Since
		r.check(r.write(&e))
	}
}

func TestAnEntryOfAnEarlierBootCountsForNothing(t *testing.T) {
	r := newRecord(t)
	r.check(r.Reserve(Reservation{Token: "t", Engine: os.Getpid()}, func(Table) ([]Device, *Partition, error) {
		return gpus(Exclusive, "0"), &Partition{}, nil
	}))
	r.observer.Boot = "later"
	if table, err := r.Read(); err != nil || len(table.Entries)+len(table.Leftovers) > 0 {
		t.Errorf("got %+v, %v", table, err)
	}
}

func TestADamagedEntryGivesNoDeviceTwice(t *testing.T) {
	r := newRecord(t)
	kill := r.mustStart("first", gpus(Exclusive, "0"))
	r.check(os.Truncate(r.entries()[0].files[0], 10))
	_, err := r.start("second", "", gpus(Exclusive, "0"))
	r.wantRefusal(err, "cannot be read")
	kill()
	r.mustStart("second", gpus(Exclusive, "0"))
}

// Under hidepid, /proc has neither the first process nor another user's.
func TestAHolderThatProcHidesKeepsItsDevice(t *testing.T) {
	r := newRecord(t)
	r.mustStart("another user's", gpus(Exclusive, "0"))
	own, _ := r.process()
	hiding := t.TempDir()
	r.check(errors.Join(os.Symlink(procs.Host.Path(own, ""), hiding+"/"+strconv.Itoa(own)), os.Symlink("/proc/sys", hiding+"/sys")))
	r.observer = procs.Table(hiding).Observer()
	err := r.Enter(Entry{Devices: gpus(Exclusive, "0")}, own)
	r.wantRefusal(err, "another user")
}

func TestWhatAUserPlantsIsNoEntry(t *testing.T) {
	r, elsewhere := newRecord(t), newRecord(t)
	r.check(r.Prepare())
	elsewhere.mustStart("elsewhere", gpus(Exclusive, "0"))
	r.check(os.Symlink(elsewhere.entries()[0].files[0], r.containers+"/link.json"))
	r.check(unix.Mkfifo(r.containers+"/fifo.json", 0o666))
	r.check(os.MkdirAll(r.containers+"/dir.json/below", 0o755))
	r.check(os.WriteFile(r.containers+"/junk.json", []byte(`{"version": 2, "devices": 7`), 0o644))
	// An entry with a partition would have root delete that.
	forged, _ := json.Marshal(Entry{Version: 2, Process: procs.Process{Boot: r.observer.Boot}, Partition: &Partition{ID: "7"}})
	r.check(os.WriteFile(r.containers+"/forged.json", forged, 0o644))
	if table, err := r.Read(); err != nil || len(table.Entries)+len(table.Leftovers) > 0 {
		t.Errorf("got %+v, %v", table, err)
	}
	r.mustStart("own", gpus(Exclusive, "0"))
	if len(elsewhere.entries()) != 1 {
		t.Error("the link's target is gone")
	}
}

func TestAHoldOfVersion1OpensWhole(t *testing.T) {
	r := newRecord(t)
	self, _ := r.observer.Identify(os.Getpid())
	stored := fmt.Sprintf(`{"version": 1, "container": "abc", "process": {"pid": %d, "started": "%d", "boot": %q},
		"devices": [{"kind": "aa.com/gpu", "name": "0:1", "whole": "0", "part": "7"}]}`, self.PID, self.Started, self.Boot)
	r.check(os.WriteFile(r.holds+"/hold-A.json", []byte(stored), 0o644))
	_, err := r.start("other", "", gpus(Exclusive, "0:2,0,7"))
	r.wantRefusal(err, "container abc")
}

func TestFormerDevices(t *testing.T) {
	dir := t.TempDir()
	first, second := devices.Device{Kind: "aa.com/gpu", Name: "0", UUID: "A"}, devices.Device{Kind: "aa.com/gpu", Name: "1"}
	for _, chosen := range []devices.Device{second, first} {
		if err := ReadFormer(dir).Remember("c", []devices.Device{chosen}); err != nil {
			t.Fatal(err)
		}
	}
	first.Name = "5"
	if former := ReadFormer(dir); !former.Had("c", first) || former.Had("c", second) || former.Had("d", first) {
		t.Errorf("got %+v", former.file)
	}
}

func FuzzEntry(f *testing.F) {
	f.Add("1-2-3-a.json", `{"version": 2, "stage": "running", "devices": [{"kind": "aa.com/gpu", "whole": "0"}], "partition": {}}`)
	f.Add("hold-a.json", `{"version": 1, "until": "2027-01-01T00:00:00Z", "process": {"started": "7"}}`)
	f.Fuzz(func(t *testing.T, name, content string) {
		r := newRecord(t)
		if r.check(r.Prepare()); strings.Contains(name, "/") || os.WriteFile(r.containers+"/"+name, []byte(content), 0o644) != nil {
			return
		}
		if table, err := r.Read(); err != nil || len(table.WithPartitions()) > 0 {
			t.Errorf("got %+v, %v", table, err)
		}
	})
}

func FuzzParseDevice(f *testing.F) {
	f.Add("aa.com/gpu=0:1,0,7")
	f.Fuzz(func(t *testing.T, spelled string) {
		if device, err := ParseDevice(spelled); err == nil && device.Part != "" && device.String() != spelled {
			t.Errorf("%q is spelled again as %q", spelled, device)
		}
	})
}

func TestAnEntryOverItsLimitIsNotRead(t *testing.T) {
	r := newRecord(t)
	r.mustStart("large", gpus(Shared, "0"))
	file := r.entries()[0].files[0]
	content, err := os.ReadFile(file)
	r.check(err)
	r.check(os.WriteFile(file, append(content, strings.Repeat(" ", maxFileBytes)...), 0o644))
	if e := r.entries()[0]; !e.isDamaged {
		t.Errorf("got %+v", e)
	}
}

func TestARecordWithTooManyFilesStopsOnlyExclusiveStarts(t *testing.T) {
	r := newRecord(t)
	r.mustStart("first", gpus(Shared, "0"))
	file := r.entries()[0].files[0]
	for i := range maxFiles + 8 {
		r.check(os.Link(file, fmt.Sprint(file, i)))
	}
	r.mustStart("second", gpus(Shared, "0"))
	if err := r.Enter(Entry{Devices: gpus(Exclusive, "1")}, os.Getpid()); err == nil || !strings.Contains(err.Error(), "over 8192 files") {
		t.Errorf("got %v", err)
	}
}

func TestNoTakeComesBetweenAChoiceAndItsReservation(t *testing.T) {
	r := newRecord(t)
	pid, _ := r.process()
	taken := make(chan error, 1)
	r.check(r.Reserve(Reservation{Token: "t", Engine: os.Getpid()}, func(Table) ([]Device, *Partition, error) {
		go func() { taken <- r.Enter(Entry{Devices: gpus(Exclusive, "0")}, pid) }()
		time.Sleep(100 * time.Millisecond) // without the lock, that is ample for the take
		return gpus(Chosen, "0"), nil, nil
	}))
	r.wantRefusal(<-taken, "is creating")
}

func TestAContainerWhosePartitionIsGoneDoesNotStart(t *testing.T) {
	r := newRecord(t)
	err := r.Enter(Entry{Token: "t", NeedsPartition: true, Devices: gpus(Shared, "0:1,0,7")}, os.Getpid())
	if !errors.Is(err, ErrPartitionGone) {
		t.Errorf("got %v", err)
	}
}

func TestASharerHoldsADeviceOnceThatIsExclusive(t *testing.T) {
	table := NewTable(Entry{Stage: Running, Devices: gpus(Shared, "0")})
	for _, isExclusive := range []bool{false, true} {
		if _, isHeld := table.Holder(devices.Device{Kind: "aa.com/gpu", Name: "0", Exclusive: isExclusive}); isHeld != isExclusive {
			t.Errorf("exclusive is %t, and held is %t", isExclusive, isHeld)
		}
	}
}

func TestPodmansListIsReadOnceForAllEntries(t *testing.T) {
	r, dir := newRecord(t), t.TempDir()
	r.check(os.WriteFile(dir+"/containers.json", []byte(`[{"id": "a", "names": ["web"]}, {"id": "b", "names": ["db"]}]`), 0o600))
	for _, id := range []string{"a", "b"} {
		pid, _ := r.process()
		r.check(r.Enter(Entry{Container: id, Names: Names{PodmanDir: dir}, Devices: gpus(Shared, "0")}, pid))
	}
	all := r.entries()
	first := all[0].Holder().Name
	r.check(os.Remove(dir + "/containers.json"))
	if second := all[1].Holder().Name; first != "web" || second != "db" {
		t.Errorf("the names are %q and %q", first, second)
	}
}

func TestStartsSweepTheRecordWithoutAService(t *testing.T) {
	r := newRecord(t)
	r.mustStart("ended", gpus(Shared, "0"))()
	left, _ := list(r.containers)
	// Each of these starts ends at once, so the one entry is among few, and 500 starts all but surely sweep it.
	for range 500 {
		r.check(r.Enter(Entry{Devices: gpus(Shared, "0")}, os.Getpid()))
		own, _ := filepath.Glob(fmt.Sprintf("%s/%d-*", r.containers, os.Getpid()))
		remove(own)
	}
	if now, _ := list(r.containers); len(left) != 1 || len(now) != 0 {
		t.Errorf("the files were %v, and are %v", left, now)
	}
}
