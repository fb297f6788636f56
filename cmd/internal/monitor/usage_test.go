package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/procs"
)

const kind = "vendor.com/gpu"

type readings []devices.Reading

func (r readings) Measure(context.Context, []devices.Device) ([]devices.Reading, error) {
	return r, nil
}

func deviceWith(name, node string, partition *devices.Partition) devices.Device {
	return devices.Device{Kind: kind, Name: name, Access: devices.Access{Nodes: []string{node}}, Partition: partition}
}

func containerWith(id string, pid int, devices ...allocation.Device) allocation.Entry {
	return allocation.Entry{Stage: allocation.Running, Container: id, Process: procs.Process{PID: pid}, Devices: devices}
}

func TestWhoUsesADevice(t *testing.T) {
	// Process 7 has /dev/zero open, and is a child of process 5. Process 8 has a /dev of its own, and opens nothing.
	root := t.TempDir()
	err := errors.Join(os.MkdirAll(root+"/proc/1", 0o755), os.MkdirAll(root+"/proc/7/fd", 0o755),
		os.Symlink("/dev/zero", root+"/proc/7/fd/3"), os.WriteFile(root+"/proc/7/status", []byte("Name:\ta\nPPid:\t5\n"), 0o644),
		os.MkdirAll(root+"/proc/8/root", 0o755), os.Symlink("/dev", root+"/proc/8/root/dev"))
	if err != nil {
		t.Fatal(err)
	}
	idle, open := deviceWith("0", "/dev/full", nil), deviceWith("0", "/dev/zero", nil)
	part := func(node string) devices.Device {
		return deviceWith("0:0", node, &devices.Partition{Parent: "0", ID: "1"})
	}
	busy := part("/dev/full")
	busy.Partition.Busy = true
	given := containerWith("abc", 9, allocation.DeviceOf(part("")))
	other := containerWith("other", 5, allocation.Device{Kind: kind, Name: "1", Whole: "1"})
	monitoring := containerWith("exporter", 5, allocation.Device{Kind: kind, Use: allocation.Monitoring})
	measured := func(load float64, pids ...int) readings {
		processes := lists.Map(pids, func(pid int) devices.Process { return devices.Process{PID: pid} })
		return readings{{Device: "0", Utilization: &load, Processes: processes}}
	}
	for name, c := range map[string]struct {
		parent, device devices.Device
		entry          allocation.Entry
		readings       readings
		user           string
	}{
		"in a sandbox's /dev":          {parent: idle, device: idle},
		"in the record":                {parent: idle, device: part("/dev/full"), entry: given, user: "container abc"},
		"a part of it in the record":   {parent: idle, device: idle, entry: given, user: "container abc"},
		"named by the driver":          {parent: idle, device: idle, readings: measured(0, 8), user: "process 8"},
		"open, and no driver says":     {parent: open, device: open, user: "process 7"},
		"open in another container":    {parent: open, device: open, entry: other, user: "process 7 of container other"},
		"open in a monitor":            {parent: open, device: open, entry: monitoring},
		"open in a daemon":             {parent: open, device: open, readings: measured(0)},
		"a partition's own node":       {parent: idle, device: part("/dev/zero"), user: "process 7"},
		"its parent's node":            {parent: open, device: part("/dev/zero")},
		"a node that is gone":          {parent: idle, device: part("/dev/absent")},
		"a partition that is busy":     {parent: idle, device: busy, user: "the driver knows of"},
		"load without a known process": {parent: idle, device: idle, readings: measured(0.5), user: "work that the driver"},
	} {
		usage := NewUsage(root, &config.Config{})
		usage.devOf = func(string) hostfs.FS { return "/" }
		if err := usage.Ask(t.Context(), c.readings, []devices.Device{c.device}); err != nil {
			t.Fatal(err)
		}
		got := usage.Occupant(allocation.NewTable(c.entry), c.parent, c.device)
		if !strings.Contains(got, c.user) || (got == "") != (c.user == "") {
			t.Errorf("%s: the user is %q, want %q", name, got, c.user)
		}
	}
}

func TestContainersOf(t *testing.T) {
	whole := deviceWith("0", "", nil)
	renamed := deviceWith("1:0", "", &devices.Partition{Parent: "1", ID: "7"})
	shared := allocation.DeviceOf(whole).With(allocation.Shared)
	limited := containerWith("b", 2, shared, allocation.Device{Kind: kind, Name: "1:1", Whole: "1", Part: "7", Use: allocation.Chosen})
	limited.MemoryLimits = map[string]uint64{kind + "=0": 100}
	record := allocation.NewTable(containerWith("a", 1, shared), limited,
		allocation.Entry{Stage: allocation.Partitioning, Devices: []allocation.Device{{Kind: kind, Whole: "2"}}})
	users := []User{{Process: devices.Process{MemoryBytes: new(uint64(30))}, Container: "b"}}
	sample := Sample{Devices: []Measured{{Device: whole, Reading: devices.Reading{Device: "0"}, Users: users}, {Device: renamed}}}
	got, _ := json.Marshal(ContainersOf(record, sample).Containers)
	want := `[{"id":"a","pid":1,"devices":[{"kind":"K","name":"0","use":"shared","alone":false,"memoryUsedBytes":0}]},` +
		`{"id":"b","pid":2,"devices":[` +
		`{"kind":"K","name":"0","use":"shared","alone":false,"memoryUsedBytes":30,"memoryLimitBytes":100},` +
		`{"kind":"K","name":"1:0","use":"chosen","alone":true}]}]`
	if strings.ReplaceAll(string(got), kind, "K") != want {
		t.Errorf("got %s", got)
	}
}
