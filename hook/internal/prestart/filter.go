package prestart

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

// extendFilters widens each BPF filter of a cgroup v2 directory. A further filter could not do that,
// because all of them must agree. So each is replaced by itself with a prologue that allows the devices.
func extendFilters(dir string, devices []cgroupRule) error {
	cgroup, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(cgroup)
	ids, flags, err := attachedFilters(cgroup)
	for _, id := range ids {
		if err == nil {
			err = extend(cgroup, id, flags, devices)
		}
	}
	if err != nil {
		return fmt.Errorf("extend the device filter of %s: %w", dir, err)
	}
	return nil
}

func extend(cgroup int, id, flags uint32, devices []cgroupRule) error {
	old, err := openProgram(id)
	if errors.Is(err, unix.EACCES) {
		return nil // SELinux can keep systemd's filter from us, and systemd widens that one itself
	} else if err != nil {
		return err
	}
	defer unix.Close(old)
	widened, err := widen(old, devices)
	if err != nil {
		return err
	}
	defer unix.Close(widened)
	if flags&unix.BPF_F_ALLOW_MULTI == 0 {
		return attachment(unix.BPF_PROG_ATTACH, cgroup, widened, flags, 0)
	}
	err = attachment(unix.BPF_PROG_ATTACH, cgroup, widened, flags|unix.BPF_F_REPLACE, old)
	if errors.Is(err, unix.EINVAL) {
		// Before Linux 5.6. In this order the cgroup is never without a filter.
		if err = attachment(unix.BPF_PROG_ATTACH, cgroup, widened, flags, 0); err == nil {
			err = attachment(unix.BPF_PROG_DETACH, cgroup, old, 0, 0)
		}
	}
	return err
}

// widen loads a copy of a filter that also allows the devices.
func widen(program int, devices []cgroupRule) (int, error) {
	body, err := instructionsOf(program)
	if err != nil {
		return -1, err
	}
	// Jumps are relative, so the old body needs no change.
	return load(append(prologue(devices), body...))
}

// widenPinned replaces the filter that is pinned at a path of the BPF file system.
func widenPinned(path string, devices []cgroupRule) error {
	old, err := pinning(unix.BPF_OBJ_GET, path, 0)
	if err != nil {
		return err
	}
	defer unix.Close(old)
	widened, err := widen(old, devices)
	if err != nil {
		return err
	}
	defer unix.Close(widened)
	temporary := path + "_davit" // names have no dots there
	if _, err := pinning(unix.BPF_OBJ_PIN, temporary, widened); err != nil {
		return err
	}
	return unix.Rename(temporary, path)
}

// prologue returns 1 for the allowed devices and 0 for the denied ones, and otherwise falls through with r1 still at the context:
// struct bpf_cgroup_dev_ctx { u32 access_type /* access << 16 | type */, major, minor; }.
func prologue(devices []cgroupRule) []instruction {
	const (
		loadWord   = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		and        = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		move       = unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_K
		skipUnless = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_K
		exit       = unix.BPF_JMP | unix.BPF_EXIT
		r2         = 2
		r2FromR1   = 1<<4 | r2
	)
	// The context's fields, and the bits of its first one.
	const (
		accessTypeAt = 0
		majorAt      = 4
		minorAt      = 8
	)
	var code []instruction
	for _, device := range devices {
		kind := int32(unix.BPF_DEVCG_DEV_CHAR)
		if device.Type == "b" {
			kind = unix.BPF_DEVCG_DEV_BLOCK
		}
		var allowed, verdict int32
		if device.Allow {
			verdict = 1
		}
		for _, letter := range device.Access {
			allowed |= accessBits[letter] << accessShift
		}
		// Each jump skips the rest of this device's instructions.
		code = append(code,
			instruction{loadWord, r2FromR1, accessTypeAt, 0},
			instruction{and, r2, 0, ^allowed & math.MaxInt32}, // leaves the type, and any access that is not allowed
			instruction{skipUnless, r2, 6, kind},
			instruction{loadWord, r2FromR1, majorAt, 0},
			instruction{skipUnless, r2, 4, int32(*device.Major)},
			instruction{loadWord, r2FromR1, minorAt, 0},
			instruction{skipUnless, r2, 2, int32(*device.Minor)},
			instruction{move, 0, 0, verdict},
			instruction{exit, 0, 0, 0},
		)
	}
	return code
}

// accessShift is where the access begins in the first field of a filter's context.
const accessShift = 16

var accessBits = map[rune]int32{
	'r': unix.BPF_DEVCG_ACC_READ, 'w': unix.BPF_DEVCG_ACC_WRITE, 'm': unix.BPF_DEVCG_ACC_MKNOD,
}
