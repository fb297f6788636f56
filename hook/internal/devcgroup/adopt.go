package devcgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt tells systemd of the devices that running containers got from the first release's prestart hook, which did
// not. It goes by what each cgroup allows now, never by a container's nodes, which the container can make itself.
func Adopt() (failures error) {
	top := mountPoint
	allowedIn := allowedByPrologues
	if _, err := os.Stat(mountPointV1 + "/devices.list"); err == nil {
		top = mountPointV1
		allowedIn = allowedByList
	}
	_ = filepath.WalkDir(top, func(dir string, _ fs.DirEntry, _ error) error {
		switch {
		case strings.HasPrefix(path.Base(dir), "user@"):
			return fs.SkipDir // the units of a user's own manager
		case !strings.HasSuffix(dir, ".scope"):
			return nil
		}
		if devices := allowedIn(dir); len(devices) > 0 {
			failures = errors.Join(failures, scope(dir).allow(devices))
		}
		return fs.SkipDir // what lies below a scope is the container's own affair
	})
	return failures
}

// allowedByList returns the single devices that a version 1 cgroup allows.
func allowedByList(dir string) (devices []Device) {
	list, _ := os.ReadFile(dir + "/devices.list")
	for line := range strings.Lines(string(list)) {
		d := Device{Major: new(int64), Minor: new(int64)}
		if _, err := fmt.Sscanf(line, "%s %d:%d %s", &d.Type, d.Major, d.Minor, &d.Access); err == nil {
			devices = append(devices, d)
		}
	}
	return devices
}

// allowedByPrologues returns the devices that ExtendFilters has added to a version 2 cgroup.
func allowedByPrologues(dir string) (devices []Device) {
	cgroup, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer cgroup.Close()
	ids, _, _ := attachedFilters(int(cgroup.Fd()))
	for _, id := range ids {
		if program, err := openProgram(id); err == nil {
			code, _ := instructionsOf(program)
			devices = append(devices, readPrologue(code)...)
			unix.Close(program)
		}
	}
	return devices
}

// readPrologue is the reverse of prologue. It stops at the first instructions that prologue would not have written.
func readPrologue(code []instruction) (devices []Device) {
	// The places of a device's values among its instructions, and how many those are.
	const deniedAt, typeAt, majorAt, minorAt, length = 1, 2, 4, 6, 9
	for part := range slices.Chunk(code, length) {
		if len(part) < length {
			break
		}
		d := Device{Type: "c", Major: new(int64(part[majorAt].immediate)), Minor: new(int64(part[minorAt].immediate))}
		if part[typeAt].immediate == unix.BPF_DEVCG_DEV_BLOCK {
			d.Type = "b"
		}
		for _, letter := range "rwm" {
			if part[deniedAt].immediate>>accessShift&accessBits[letter] == 0 {
				d.Access += string(letter)
			}
		}
		if !slices.Equal(part, prologue([]Device{d})) {
			break
		}
		devices = append(devices, d)
	}
	return devices
}
