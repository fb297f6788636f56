package partition

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/text/devicename"
)

// tenant is a container with a partition of its own. Its process is the engine until it starts.
type tenant struct {
	token, device string
	process       *exec.Cmd
}

func (h *fakeHost) newProcess() *exec.Cmd {
	process := exec.Command("sleep", "600")
	h.check(process.Start())
	h.Cleanup(func() { kill(process) })
	return process
}

func kill(process *exec.Cmd) {
	_ = process.Process.Kill()
	_ = process.Wait()
}

func (h *fakeHost) trySplit(template string, parents ...string) (tenant, error) {
	c := tenant{token: allocation.NewToken(), process: h.newProcess()}
	made, err := h.run().SplitFor(h.Context(), hookcall.SplitJob{
		Reservation: allocation.Reservation{Token: c.token, Engine: c.process.Process.Pid},
		Kind:        testKind, Template: template, Parents: parents,
	}, nil)
	c.device = made.Name
	return c, err
}

func (h *fakeHost) splitFor(template string, parents ...string) tenant {
	h.Helper()
	c, err := h.trySplit(template, parents...)
	h.check(err)
	return c
}

// start enters a container that names a device, such as "0" or "0:1,0,1".
func (h *fakeHost) start(name string) (*exec.Cmd, error) {
	device, err := allocation.ParseDevice(testKind + "=" + name)
	h.check(err)
	process := h.newProcess()
	entry := allocation.Entry{Container: "named", Devices: []allocation.Device{device.With(allocation.Shared)}}
	err = h.run().allocations.Enter(entry, process.Process.Pid)
	return process, err
}

func (h *fakeHost) recover() {
	h.Helper()
	h.check(h.run().Recover(h.Context(), testKind))
}

// reboot empties /run, and leaves the state directory.
func (h *fakeHost) reboot() { h.check(os.RemoveAll(h.options.Root + "/run")) }

// killSplit ends a split just after the driver has made the partition.
func (h *fakeHost) killSplit() {
	h.before = func(call string) error {
		if call == "created" {
			runtime.Goexit()
		}
		return nil
	}
	var killed sync.WaitGroup
	killed.Go(func() { h.splitFor("1g", "0") })
	killed.Wait()
	h.before = nil
	h.wantCalls("create 1g")
}

func TestTheLastContainerMakesItsDeviceWhole(t *testing.T) {
	for template, c := range map[string]struct{ granted, made, firstRelease, lastRelease string }{
		"1g":  {"0:0 0:1", "create 1g, create 1g", "delete 0:0", "delete 0:1, rejoin 0"},
		"DPX": {"1:0 1:1", "create DPX", "", "rejoin 1"},
	} {
		t.Run(template, func(t *testing.T) {
			h := newFakeHost(t)
			first := h.splitFor(template, "all")
			second := h.splitFor(template, "0", "1")
			h.wantCalls(c.made)
			if got := first.device + " " + second.device; got != c.granted {
				t.Errorf("the containers got %s", got)
			}
			h.wantError(h.delete(first.device[:1]), "in use by a container that process")
			h.check(h.run().Release(t.Context(), first.token))
			h.wantCalls(c.firstRelease)
			h.wantError(h.run().Bind(t.Context(), first.token, "late", 1), "is gone")
			h.check(h.run().Release(t.Context(), second.token))
			h.wantCalls(c.lastRelease)
			if h.isDue() {
				t.Error("something is left")
			}
		})
	}
}

func TestAPartitionEndsWithItsEngineOrItsContainer(t *testing.T) {
	h := newFakeHost(t)
	started := h.splitFor("1g", "0")
	neverCreated := h.splitFor("1g", "0")
	container := h.newProcess()
	h.check(h.run().Bind(t.Context(), started.token, "c", container.Process.Pid))
	h.recover()
	h.wantCalls("create 1g, create 1g")
	kill(started.process)
	kill(neverCreated.process)
	h.recover()
	h.wantCalls("delete 0:1")
	kill(container)
	h.recover()
	h.wantCalls("delete 0:0, rejoin 0")
}

func TestATemplateMovesOnFromADeviceThatSomebodyHas(t *testing.T) {
	h := newFakeHost(t)
	_, err := h.start("0")
	h.check(err)
	_, err = h.trySplit("1g", "0")
	h.wantError(err, "vendor.com/gpu=0 is in use by container named")
	h.wantError(h.create("0", "1g", 1), "in use by container named")
	h.wantCalls("")
}

func TestNoContainerStartsOnADeviceWhileItIsSplit(t *testing.T) {
	h := newFakeHost(t)
	h.before = func(string) error {
		_, err := h.start("0")
		h.wantError(err, "a change of partitions")
		return nil
	}
	h.check(h.create("0", "1g", 1))
	h.before = nil
	_, err := h.start("0:0,0,0")
	h.check(err)
}

func TestAStoppedContainersPartitionStaysWhileItIsInUse(t *testing.T) {
	h := newFakeHost(t)
	c := h.splitFor("1g", "0")
	other, err := h.start("0:0,0,0")
	h.check(err)
	kill(c.process)
	h.recover()
	kill(other)
	h.partitions[0].Partition.Busy = true
	h.recover()
	h.wantCalls("create 1g")
	h.partitions[0].Partition.Busy = false
	h.recover()
	h.wantCalls("delete 0:0, rejoin 0")
}

func TestAnEntryStaysUntilItsPartitionIsGone(t *testing.T) {
	h := newFakeHost(t)
	for range 3 {
		kill(h.splitFor("1g", "0").process)
		h.calls = nil
	}
	h.hangs = true
	h.looks = 0
	h.recover()
	if !h.isDue() || h.looks != 1 {
		t.Errorf("due is %t after %d questions to a driver that hangs", h.isDue(), h.looks)
	}
	h.hangs = false
	h.recover()
	h.wantCalls("delete 0:2, rejoin 0")
}

func TestOnlyWhatDavitMadeIsDeleted(t *testing.T) {
	t.Run("another UUID under the same ID", func(t *testing.T) {
		h := newFakeHost(t)
		kill(h.splitFor("1g", "0").process)
		h.partitions[0].UUID = "another"
		h.recover()
		h.wantCalls("create 1g")
	})
	t.Run("the same UUID after a reboot", func(t *testing.T) {
		h := newFakeHost(t)
		h.splitFor("1g", "0")
		h.reboot()
		h.recover()
		h.wantCalls("create 1g")
	})
	t.Run("a killed split, and then a reboot", func(t *testing.T) {
		h := newFakeHost(t)
		h.killSplit()
		file := partitionstate.File(h.config.StateDir)
		journal, err := os.ReadFile(file)
		h.check(err)
		h.check(os.WriteFile(file, bytes.ReplaceAll(journal, []byte(h.run().boot()), []byte("earlier")), 0o644))
		h.recover()
		h.wantCalls("")
	})
	t.Run("a killed split, and then another tool's", func(t *testing.T) {
		h := newFakeHost(t)
		h.killSplit()
		h.check(h.CreatePartitions(t.Context(), devices.Device{Name: "0"}, "1g", 1))
		h.recover()
		h.wantCalls("create 1g, mend 0, mend 0")
	})
}

func TestADeviceIsMadeWholeAfterARebootHasEndedItsPartitions(t *testing.T) {
	h := newFakeHost(t)
	h.splitFor("1g", "0")
	h.reboot()
	h.partitions = nil
	h.recover()
	h.wantCalls("create 1g, rejoin 0")
}

func TestADamagedJournalCostsNoContainerItsPartition(t *testing.T) {
	h := newFakeHost(t)
	c := h.splitFor("1g", "0")
	h.check(os.Truncate(partitionstate.File(h.config.StateDir), 10))
	h.wantError(h.delete("0"), "in use")
	kill(c.process)
	h.recover()
	h.wantCalls("create 1g, delete 0:0, rejoin 0")
}

func TestTheNextRunRecoversASplitThatWasCutShort(t *testing.T) {
	h := newFakeHost(t)
	h.killSplit()
	h.check(h.run().Apply(t.Context()))
	h.wantCalls("mend 0, delete 0:0, rejoin 0, mend 0")
	if h.isDue() {
		t.Error("the journal is left")
	}
}

func TestAChangeWaitsForNoOtherKind(t *testing.T) {
	h := newFakeHost(t)
	h.check(h.run().locked(t.Context(), []devicename.Kind{"other.com/npu"}, func() error { return h.create("0", "1g", 1) }))
}

func TestUnknownNamesCostOneLook(t *testing.T) {
	h := newFakeHost(t)
	_, err := h.trySplit(small.Name, "7", "8", "9", "0")
	h.wantError(err, "gpu=7: no such device")
	if h.looks != 1 || len(h.calls) > 0 {
		t.Errorf("it took %d looks, and made the changes %q", h.looks, h.calls)
	}
}

func TestAKilledSplitsPartitionGoesWhenItsUserDoes(t *testing.T) {
	h := newFakeHost(t)
	h.killSplit()
	user, err := h.start("0:0,0,0")
	h.check(err)
	h.recover()
	h.wantCalls("mend 0, mend 0")
	kill(user)
	h.recover()
	h.wantCalls("delete 0:0, rejoin 0")
}

func TestASplitThatCannotBeRolledBackAtOnceIsNotForgotten(t *testing.T) {
	h := newFakeHost(t)
	h.before = func(call string) error {
		if call != "created" {
			return nil
		}
		h.hangs = true
		return errors.New("it crashed")
	}
	_, err := h.trySplit("1g", "0")
	h.wantError(err, "it crashed")
	h.hangs = false
	// A further partition of the template could not be told from that one.
	h.before = func(string) error { return errors.New("it crashed again") }
	_, err = h.trySplit("1g", "0")
	h.wantError(err, "an interrupted change")
	h.before = nil
	h.recover()
	if len(h.partitions) > 0 || h.split["0"] || h.isDue() {
		t.Errorf("the partitions are %v after %q", h.partitions, h.calls)
	}
}

func TestAChangeRemovesWhatKilledWritersLeft(t *testing.T) {
	h := newFakeHost(t)
	old, fresh := h.config.StateDir+"/.davit-tmp-1", h.config.StateDir+"/.davit-tmp-2"
	h.check(errors.Join(os.WriteFile(old, nil, 0o644), os.WriteFile(fresh, nil, 0o644)))
	h.check(os.Chtimes(old, time.Time{}, time.Unix(1e9, 0)))
	h.recover()
	if left, _ := filepath.Glob(h.config.StateDir + "/.davit-tmp-*"); !slices.Equal(left, []string{fresh}) {
		t.Errorf("%q are left", left)
	}
}
