package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Limit is the most that a container may have of one device's memory.
type Limit struct {
	Container       string  `json:"container"`
	MemoryBytes     uint64  `json:"memoryBytes"`
	MemoryUsedBytes *uint64 `json:"memoryUsedBytes,omitempty"`
}

// addLimits reads the limits that are in force on one kind's devices. Davit keeps no record of them.
func addLimits(ctx context.Context, prober *probe.Prober, kind devices.Kind, all []Measured, table procs.Table) error {
	containers := sync.OnceValue(func() map[string]string {
		return procs.ContainerCgroups(hostfs.FS(kind.Roots.System).Path(hostfs.CgroupDir))
	})
	for i, d := range all {
		switch {
		case d.Needs(devices.CanLimit) != nil:
		case kind.Rules.Limiter != nil:
			all[i].Limits = preloadedLimits(kind.Rules.Limiter, d.Users, table)
		case len(containers()) > 0:
			limited, err := prober.MemoryLimits(ctx, d.Device, slices.Sorted(maps.Keys(containers())))
			if err != nil {
				return err
			}
			for _, l := range limited {
				all[i].Limits = append(all[i].Limits, Limit{containers()[l.Cgroup], l.LimitBytes, &l.UsedBytes})
			}
		}
	}
	return nil
}

// preloadedLimits takes a container's limit from the first of its processes that has the limiter's variable.
func preloadedLimits(limiter *rules.Limiter, users []User, table procs.Table) []Limit {
	var found []Limit
	for _, user := range users {
		if user.Container == "" || slices.ContainsFunc(found, func(l Limit) bool { return l.Container == user.Container }) {
			continue
		}
		value, _ := envlist.Lookup(table.Environment(user.PID), limiter.MemoryEnv)
		if bytes, isLimit := limiter.MemoryBytes(value); isLimit {
			found = append(found, Limit{user.Container, bytes, memoryOf(user.Container, users)})
		}
	}
	return found
}

// memoryOf adds up a container's processes. It is nil if the driver reports none of them.
func memoryOf(container string, users []User) (sum *uint64) {
	for _, user := range users {
		if user.Container == container && user.MemoryBytes != nil {
			sum = new(*cmp.Or(sum, new(uint64)) + *user.MemoryBytes)
		}
	}
	return sum
}
