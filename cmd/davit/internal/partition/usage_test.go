package partition

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/state/partitionstate"
	"github.com/davit-project/davit/internal/sys/procs"
)

// managerOfProcess has a host whose one process has /dev/zero open, and whose /dev is this one's.
func managerOfProcess(t *testing.T) *Manager {
	proc := t.TempDir()
	if err := errors.Join(os.MkdirAll(proc+"/7/fd", 0o755), os.Symlink("/dev/zero", proc+"/7/fd/3")); err != nil {
		t.Fatal(err)
	}
	return &Manager{Options: Options{Root: "/"},
		prober: &probe.Prober{}, config: &config.Config{}, processes: procs.Table(proc)}
}

func TestPickAndPartitionAgreeOnWhatIsBusy(t *testing.T) {
	m := managerOfProcess(t)
	parent := partitionstate.ParentRef{Kind: "vendor.com/gpu", Parent: "0"}
	m.record.Leases = []partitionstate.Lease{{ParentRef: parent, ID: "leased", Since: time.Now()}}
	device := func(node string, partition *devices.Partition) devices.Device {
		return devices.Device{Kind: "vendor.com/gpu", Access: devices.Access{Nodes: []string{node}},
			Partition: partition}
	}
	idle, open := device("/dev/full", nil), device("/dev/zero", nil)
	userOf, err := m.Users(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	busy := func(parent, device devices.Device) bool { return userOf(parent, device) != "" }
	for name, c := range map[string]struct {
		parent, device devices.Device
		user           string
	}{
		"idle":               {idle, idle, ""},
		"its own node":       {idle, device("/dev/zero", &devices.Partition{}), "process 7"},
		"its parent's node":  {open, device("/dev/zero", &devices.Partition{}), ""},
		"by the driver":      {idle, device("/dev/full", &devices.Partition{Busy: true}), "the driver knows of"},
		"a container's own":  {idle, device("/dev/full", &devices.Partition{Parent: "0", ID: "leased"}), "made for"},
		"a node that's gone": {idle, device("/dev/absent", &devices.Partition{}), ""},
	} {
		user := m.usage().userOf(c.parent, c.device)
		if !strings.Contains(user, c.user) || (user == "") != (c.user == "") ||
			busy(c.parent, c.device) != (user != "") {
			t.Errorf("%s: the user is %q, and busy is %t", name, user, busy(c.parent, c.device))
		}
	}
	// A daemon does not stand in the way of partitions, but without figures it may be a workload.
	if user := m.usage().userOf(open, open); user != "" || !busy(open, open) {
		t.Errorf("an open whole device has the user %q, and busy is %t", user, busy(open, open))
	}
}
