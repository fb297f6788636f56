// Package holds records which container has each exclusive device.
//
// A hold names the container's first process, and counts only while that runs. So nothing has to give it back,
// however the container or the host ends. Each hold is a file of its own in a directory with the sticky bit,
// where rootless engines can add theirs and cannot remove another user's.
package holds

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

// Dir is a directory of holds.
type Dir string

// Default is the host's.
const Default Dir = "/run/davit-holds"

const (
	// reservationTime ends a reservation whose engine lives on, but never creates the container.
	reservationTime = 2 * time.Minute
	// lockTime is far above any wait for the lock, which is held for milliseconds.
	lockTime = 10 * time.Second
	// maxFileBytes is above a hold of as many devices as a kind can have.
	maxFileBytes = 1 << 20
	maxFiles     = 8192

	reservationPrefix = "reservation-"
)

// Hold is one container's devices.
type Hold struct {
	Version int      `json:"version"`
	Devices []Device `json:"devices"`
	Process Process  `json:"process"`
	// Container is empty in a reservation, which keeps devices for a container that is still to be created.
	// Its Process is the engine's, and it ends with that, at Until, or when a container's hold has its Token.
	Container string    `json:"container,omitempty"`
	Token     string    `json:"token,omitempty"`
	Until     time.Time `json:"until,omitzero"`
}

var format = files.Versioned[Hold]{Newest: 1, Mode: 0o644, IfDamaged: "delete it"}

func (h Hold) isReservation() bool { return !h.Until.IsZero() }

// Holder is the hold as `davit list` shows it.
func (h Hold) Holder() devices.Holder {
	return devices.Holder{Container: h.Container, PID: h.Process.PID}
}

// Table is the holds that count.
type Table []Hold

// HoldOn returns a hold on the device, on its parent or on a partition of it.
func (t Table) HoldOn(d Device) (Hold, bool) {
	return lists.Find(t, func(h Hold) bool { return slices.ContainsFunc(h.Devices, d.Overlaps) })
}

// Share makes the directory, and opens it to rootless engines.
func (d Dir) Share() error {
	if err := files.MkdirAll(string(d)); err != nil {
		return err
	}
	return os.Chmod(string(d), fs.ModeSticky|0o777)
}

// Read returns the holds without waiting for the lock.
func (d Dir) Read() (Table, error) {
	table, _, err := d.read()
	return table, err
}

// read also returns the files that no longer count.
func (d Dir) read() (table Table, spent []string, err error) {
	dir, err := os.Open(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFiles + 1)
	if len(names) > maxFiles {
		return nil, nil, fmt.Errorf("%s has over %d files, which is the limit; see whose they are, and delete them",
			d, maxFiles)
	}
	slices.Sort(names)
	all := lists.Map(names, d.readFile)
	taken := map[string]bool{}
	for _, h := range all {
		taken[h.Token] = taken[h.Token] || !h.isReservation()
	}
	boot := bootID()
	for i, h := range all {
		isOver := h.isReservation() && (taken[h.Token] || time.Now().After(h.Until))
		if !isOver && h.Process.Started != "" && h.Process == (Process{h.Process.PID, startOf(h.Process.PID), boot}) {
			table = append(table, h)
		} else {
			spent = append(spent, filepath.Join(string(d), names[i]))
		}
	}
	return table, spent, nil
}

// readFile returns an empty hold for anything else that a user has put there.
func (d Dir) readFile(name string) (h Hold) {
	f, err := os.OpenFile(filepath.Join(string(d), name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return h
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return h
	}
	if data, err := files.ReadAll(f, name, maxFileBytes); err != nil || format.Decode(name, data, &h) != nil {
		return Hold{}
	}
	return h
}

// Take gives a container all of its devices, or none. It ends the reservation with the hold's token, if there is one.
func (d Dir) Take(h Hold) error {
	return d.add(func(table Table) (Hold, error) {
		isOwn := func(other Hold) bool {
			return other.Process == h.Process || h.Token != "" && other.isReservation() && other.Token == h.Token
		}
		others := slices.DeleteFunc(slices.Clone(table), isOwn)
		for _, device := range h.Devices {
			if other, isHeld := others.HoldOn(device); isHeld {
				return h, fmt.Errorf("%s is exclusive, and %s has it; wait for that to end, "+
					"or ask for another device, such as with DAVIT_DEVICES=%s=free:1",
					device.QualifiedName(), other.Holder(), device.Kind)
			}
		}
		// A container may have a hook for each of its devices, the first of which has taken them all.
		h.Devices = lists.Filter(h.Devices, func(device Device) bool {
			return !slices.ContainsFunc(table, func(own Hold) bool {
				return own.Process == h.Process && !own.isReservation() && slices.Contains(own.Devices, device)
			})
		})
		return h, nil
	})
}

// Reserve keeps the devices that choose returns for a container that a process is about to create.
// No other hold comes between the choice and the reservation.
func (d Dir) Reserve(creator Process, token string, choose func(Table) ([]Device, error)) error {
	return d.add(func(table Table) (Hold, error) {
		chosen, err := choose(table)
		return Hold{Devices: chosen, Process: creator, Token: token, Until: time.Now().Add(reservationTime)}, err
	})
}

// NewToken returns a token for Reserve. It is no secret, and crypto/rand would slow each start of the hook.
func NewToken() string { return fmt.Sprintf("%016x", rand.Uint64()) }

// Cancel ends the reservations for a container that will not be created. If it fails, they run out.
func (d Dir) Cancel(token string) {
	paths, _ := filepath.Glob(filepath.Join(string(d), reservationPrefix+token+"-*"))
	for _, path := range paths {
		_ = os.Remove(path)
	}
}

func (d Dir) path(h Hold) string {
	if h.isReservation() {
		return filepath.Join(string(d), reservationPrefix+h.Token+"-"+NewToken()+".json")
	}
	return filepath.Join(string(d), "hold-"+NewToken()+".json")
}

// add writes the hold that decide makes of the present ones, unless it has no device.
func (d Dir) add(decide func(Table) (Hold, error)) error {
	if !seesEveryProcess() {
		return errors.New("/proc hides other users' processes, so their devices would look free; " +
			"use a root engine, or mount /proc without hidepid")
	}
	lock, err := d.lock()
	if err != nil {
		return d.unwritable(err)
	}
	defer lock.Close()
	table, spent, err := d.read()
	if err != nil {
		return err
	}
	// The names are sorted, so going backwards removes a reservation before the hold that has ended it.
	for _, path := range slices.Backward(spent) {
		_ = os.Remove(path) // another user's file stays, until root or that user comes by
	}
	h, err := decide(table)
	if err != nil || len(h.Devices) == 0 {
		return err
	}
	h.Version = format.Newest
	if err := format.Write(d.path(h), h); err != nil {
		return d.unwritable(err)
	}
	return nil
}

func (d Dir) unwritable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot record who has the devices: %w; without root that needs "+
			"exclusive = true for the kind in Davit's config, and then `sudo davit generate`", err)
	}
	return fmt.Errorf("cannot record who has the devices: %w", err)
}

// lock takes the directory itself, which every user can open.
func (d Dir) lock() (*os.File, error) {
	if err := files.MkdirAll(string(d)); err != nil {
		return nil, err
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockTime); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
	}
	if err != nil {
		dir.Close()
		return nil, fmt.Errorf("%s stays locked (%w); lslocks shows by whom", d, err)
	}
	return dir, nil
}
