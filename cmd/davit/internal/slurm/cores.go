package slurm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/sys/hostfs"
)

// socket is one processor package.
type socket struct {
	id   string
	cpus []int
	// cores has the list of each core's CPUs.
	cores map[string]bool
}

// sockets are in the order of their first CPUs, in which Slurm and hwloc count them.
type sockets []*socket

func readSockets(system hostfs.FS) (all sockets) {
	for _, dir := range system.Glob("/sys/devices/system/cpu/cpu[0-9]*/topology") {
		cpu, _ := strconv.Atoi(strings.TrimPrefix(path.Base(path.Dir(dir)), "cpu"))
		id := system.Text(dir + "/physical_package_id")
		at := slices.IndexFunc(all, func(s *socket) bool { return s.id == id })
		if at < 0 {
			at = len(all)
			all = append(all, &socket{id: id, cores: map[string]bool{}})
		}
		all[at].cpus = append(all[at].cpus, cpu)
		all[at].cores[system.Text(dir+"/thread_siblings_list")] = true
	}
	return all
}

// coresNear turns the kernel's list of CPUs, such as 0-15,32-47, into Slurm's core numbers.
// Those count cores and not threads, socket by socket, and Slurm takes only whole sockets.
func (all sockets) coresNear(cpuList string) string {
	var ranges []string
	first := 0
	for _, s := range all {
		if slices.ContainsFunc(s.cpus, func(cpu int) bool { return listHas(cpuList, cpu) }) {
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, first+len(s.cores)-1))
		}
		first += len(s.cores)
	}
	return strings.Join(ranges, ",")
}

func listHas(cpuList string, cpu int) bool {
	for entry := range strings.SplitSeq(cpuList, ",") {
		from, to, _ := strings.Cut(entry, "-")
		low, lowErr := strconv.Atoi(from)
		high, highErr := strconv.Atoi(cmp.Or(to, from))
		if lowErr == nil && highErr == nil && low <= cpu && cpu <= high {
			return true
		}
	}
	return false
}
