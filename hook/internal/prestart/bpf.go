package prestart

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file binds the few commands of bpf(2) that the filter needs. github.com/cilium/ebpf would be loaded and
// initialised at every start of the hook, in every mode: with v0.22.0, a quarter more CPU time for a bare start,
// and 1 MiB more resident. Nor does it report the flags that a filter was attached with, which its successor needs.

// instruction is struct bpf_insn.
type instruction struct {
	code, registers uint8
	offset          int16
	immediate       int32
}

// bpf passes the start of union bpf_attr. The kernel takes the rest as zero.
func bpf[T any](command uintptr, attributes *T) (int, error) {
	size := unsafe.Sizeof(*attributes)
	result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attributes)), size)
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

func attachedFilters(cgroup int) (ids []uint32, flags uint32, err error) {
	const most = 64 // the kernel's own limit
	found := new([most]uint32)
	query := struct {
		target, attachType, queryFlags, attachFlags uint32
		ids                                         *[most]uint32
		count                                       uint32
		// Newer kernels write a revision at byte 56.
		_ [36]byte
	}{target: uint32(cgroup), attachType: unix.BPF_CGROUP_DEVICE, ids: found, count: most}
	if _, err := bpf(unix.BPF_PROG_QUERY, &query); err != nil {
		return nil, 0, err
	}
	return found[:query.count], query.attachFlags, nil
}

func openProgram(id uint32) (int, error) { return bpf(unix.BPF_PROG_GET_FD_BY_ID, &id) }

// programInfo is the start of struct bpf_prog_info.
type programInfo struct {
	_           [20]byte
	xlatedBytes uint32
	_           uint64
	xlated      *instruction
}

func instructionsOf(program int) ([]instruction, error) {
	ask := func(info *programInfo) error {
		_, err := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &struct {
			program, size uint32
			info          *programInfo
		}{uint32(program), uint32(unsafe.Sizeof(*info)), info})
		return err
	}
	var sized programInfo
	if err := ask(&sized); err != nil {
		return nil, err
	}
	code := make([]instruction, sized.xlatedBytes/8)
	filled := programInfo{xlatedBytes: sized.xlatedBytes, xlated: unsafe.SliceData(code)}
	if err := ask(&filled); err != nil {
		return nil, err
	}
	if len(code) == 0 || filled.xlated == nil {
		return nil, errors.New("the kernel hides its instructions")
	}
	return code, nil
}

func load(code []instruction) (int, error) {
	license := []byte("Apache\x00")
	attributes := struct {
		programType, count uint32
		code               *instruction
		license            *byte
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(code)), &code[0], &license[0]}
	for {
		// The verifier gives up when a signal arrives, and Go's runtime sends them.
		if fd, err := bpf(unix.BPF_PROG_LOAD, &attributes); !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}

// attachment attaches or detaches a filter, as the command says.
func attachment(command uintptr, cgroup, program int, flags uint32, replaced int) error {
	attributes := [...]uint32{uint32(cgroup), uint32(program), unix.BPF_CGROUP_DEVICE, flags, uint32(replaced)}
	_, err := bpf(command, &attributes)
	return err
}

// pinning pins a program at a path, or opens the one that is pinned there, as the command says.
func pinning(command uintptr, path string, program int) (int, error) {
	name := []byte(path + "\x00")
	return bpf(command, &struct {
		path           *byte
		program, flags uint32
	}{path: &name[0], program: uint32(program)})
}
