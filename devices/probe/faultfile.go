package probe

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

const faultDir = "/run/davit-faults"

var faultFormat = files.Versioned[faultFile]{Newest: 1, Mode: 0o644}

// faultFile keeps faults for users who may not read the kernel's log, and beyond the time that the log has them.
type faultFile struct {
	Version int      `json:"version"`
	Boot    string   `json:"boot"`
	Faults  []report `json:"faults"`
	// Resets has, by PCI address, how far the kernel had come when a card's faults were last cleared.
	Resets map[string]position `json:"resets,omitempty"`
}

// position orders reports by the kernel's own counters, since the log's clock drifts from all others.
type position struct {
	Record uint64 `json:"record"`
	// Uevent is 0 for a report from the log.
	Uevent uint64 `json:"uevent,omitempty"`
}

type report struct {
	host.Report
	position
}

func (r report) isAbout(other report) bool {
	return r.Address == other.Address && r.Partitions == other.Partitions && r.Code == other.Code
}

// precedes tells a report from before a reset, whose position is the next record and the last uevent.
func (r report) precedes(reset position) bool {
	if r.Uevent != 0 {
		return r.Uevent <= reset.Uevent
	}
	return r.Record < reset.Record
}

// withReport puts r in the place of an earlier report of its fault. A card with too many loses its oldest.
func withReport(all []report, r report) []report {
	const mostPerCard = 64
	all = slices.DeleteFunc(all, r.isAbout)
	if ofCard := lists.Filter(all, func(other report) bool { return other.Address == r.Address }); len(ofCard) >= mostPerCard {
		all = slices.DeleteFunc(all, ofCard[0].isAbout)
	}
	return append(all, r)
}

// add takes in reports, and tells whether any was news. A fault that is only repeated keeps its time.
func (f *faultFile) add(heard []report) (hasChanged bool) {
	for _, r := range heard {
		known, isKnown := lists.Find(f.Faults, r.isAbout)
		switch {
		case r.precedes(f.Resets[r.Address]), isKnown && r.Record < known.Record:
		case r.Ended && isKnown:
			f.Faults = slices.DeleteFunc(f.Faults, r.isAbout)
			hasChanged = true
		case !r.Ended && (r.Message != known.Message || r.Remedy != known.Remedy):
			f.Faults = withReport(f.Faults, r)
			hasChanged = true
		}
	}
	return hasChanged
}

// readFaults always returns a file to go on with. One that is damaged, or from another boot, counts as empty.
func readFaults(root hostfs.FS) (faultFile, error) {
	var f faultFile
	err := faultFormat.Read(root.Path(faultDir+"/faults.json"), &f)
	if boot := root.BootID(); err != nil || f.Version == 0 || f.Boot != boot {
		f = faultFile{Version: faultFormat.Newest, Boot: boot}
	}
	if errors.Is(err, files.ErrDamaged) {
		return f, nil
	}
	return f, err
}

func changeFaults(root hostfs.FS, change func(*faultFile)) error {
	lock, err := files.Lock(root.Path(faultDir + "/lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	f, err := readFaults(root)
	if err != nil {
		return err
	}
	change(&f)
	return faultFormat.Write(root.Path(faultDir+"/faults.json"), f)
}

// storeFaults returns the stored faults with those that were heard, and stores the new ones if this user may.
func storeFaults(root hostfs.FS, heard []report) []report {
	f, err := readFaults(root)
	if f.add(heard) && err == nil {
		err = changeFaults(root, func(locked *faultFile) { locked.add(heard) })
	}
	if err != nil {
		slog.Debug("cannot keep the devices' faults: " + err.Error())
	}
	return f.Faults
}
