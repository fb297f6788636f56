package provider

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strconv"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
)

const parkedSuffix = ".parked.json"

var parkedFormat = files.Versioned[parkedFile]{Newest: 1, Mode: 0o644}

// parkedFile remembers what snapshots have parked, because the ABI has no call that tells.
type parkedFile struct {
	Version int    `json:"version"`
	Boot    string `json:"boot"`
	Parked  []use  `json:"parked"`
}

// use is a process on a device. Either may be missing.
type use struct {
	UUID    string        `json:"uuid,omitempty"`
	Process procs.Process `json:"process,omitzero"`
}

func partOf(w devices.Workload) func(use) bool {
	return func(u use) bool {
		return w.Device != nil && w.Device.UUID == u.UUID || slices.Contains(w.PIDs, u.Process.PID)
	}
}

func (b *backend) observer() procs.Observer { return procs.Below(b.host.System.Path("/")).Observer() }

// parked returns nothing for a file that is damaged, or of an earlier boot.
func (b *backend) parked() []use {
	var file parkedFile
	if parkedFormat.Read(b.stateFile(parkedSuffix), &file) != nil || file.Boot != b.host.System.BootID() {
		return nil
	}
	observer := b.observer()
	return lists.Filter(file.Parked, func(u use) bool { return u.Process.PID == 0 || observer.Runs(u.Process) })
}

func (b *backend) setParked(uses []use) error {
	return parkedFormat.Write(b.stateFile(parkedSuffix), parkedFile{parkedFormat.Newest, b.host.System.BootID(), uses})
}

// listedUses returns those of a workload that the library lists.
func (b *backend) listedUses(w devices.Workload) (uses []use) {
	if b.open() != nil {
		return nil // the call that follows says why
	}
	observer := b.observer()
	processes, _ := fill(&b.library, "AccelGetProcessInformation", b.library.processes, maxProcesses, "processes")
	for _, p := range processes {
		pid, _ := strconv.Atoi(dl.String(p.PID[:]))
		if process, err := observer.Identify(pid); err == nil {
			uses = append(uses, use{dl.String(p.UUID[:]), process})
		}
	}
	return lists.Filter(uses, partOf(w))
}

// PrepareSnapshot refuses to park anything twice, and takes of a container's processes those that use a device.
// The library may list none, and is then given them all.
func (b *backend) PrepareSnapshot(w devices.Workload) (devices.Workload, error) {
	if slices.ContainsFunc(b.parked(), partOf(w)) {
		return w, errors.New("an earlier snapshot has parked all or some of that; resume it first")
	}
	return narrow(w, b.listedUses(w)), nil
}

// narrow keeps of a container's processes those that have one of the uses, if any has.
func narrow(w devices.Workload, uses []use) devices.Workload {
	users := lists.Filter(w.PIDs, func(pid int) bool {
		return slices.ContainsFunc(uses, func(u use) bool { return u.Process.PID == pid })
	})
	if w.Some && len(users) > 0 {
		w.PIDs = users
	}
	w.Some = false
	return w
}

func (b *backend) Snapshot(w devices.Workload) error {
	uses := b.listedUses(w) // the library may no longer list them afterwards
	if w.Device != nil {
		uses = append(uses, use{UUID: w.Device.UUID})
	}
	observer := b.observer()
	for _, pid := range w.PIDs {
		if process, err := observer.Identify(pid); err == nil {
			uses = append(uses, use{Process: process})
		}
	}
	if err := b.callWith(w, "AccelSnapshot", &b.library.snapshot); err != nil {
		return err
	}
	if err := b.setParked(append(b.parked(), uses...)); err != nil {
		slog.Warn("the snapshot is not recorded: " + err.Error())
	}
	return nil
}

// Resume forgets the snapshot also if the library fails, as it may when another tool has resumed the workload.
func (b *backend) Resume(w devices.Workload) error {
	w = narrow(w, append(b.parked(), b.listedUses(w)...))
	err := b.callWith(w, "AccelResume", &b.library.resume)
	parked := b.parked()
	ended := lists.Filter(parked, partOf(w))
	if len(ended) == 0 {
		return err
	}
	return errors.Join(err, b.setParked(slices.DeleteFunc(parked, func(u use) bool {
		return slices.ContainsFunc(ended, func(e use) bool { return e == u || e.Process.PID != 0 && e.Process == u.Process })
	})))
}

// callWith takes the call by its address, because it is bound only once the library is open.
func (b *backend) callWith(w devices.Workload, function string, call *func(*snapshotContext) result) error {
	if err := b.open(); err != nil {
		return err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var context snapshotContext
	switch {
	case w.Device != nil:
		context.UUID = cString(w.Device.UUID)
		pinner.Pin(context.UUID)
	case len(w.PIDs) == 0 || len(w.PIDs) > maxProcesses:
		return fmt.Errorf("a provider takes from 1 to %d processes, not %d", maxProcesses, len(w.PIDs))
	default:
		pids := lists.Map(w.PIDs, func(pid int) int32 { return int32(pid) })
		context = snapshotContext{PIDs: &pids[0], PIDCount: uint64(len(pids))}
		pinner.Pin(context.PIDs)
	}
	return b.library.failure(function, (*call)(&context))
}
