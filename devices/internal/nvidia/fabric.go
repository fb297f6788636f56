package nvidia

import (
	"slices"

	"github.com/prometheus/procfs"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Examine looks for the fabric manager, without which CUDA does not start on a board with NVSwitches.
func (b *backend) Examine() []devices.Concern {
	const service = "nvidia-fabricmanager"
	// The control node exists on hosts without switches too.
	if len(b.host.Dev.Nodes("/dev/nvidia-nvswitch[0-9]*")) == 0 || b.fabricManagerRuns() {
		return nil
	}
	return []devices.Concern{{
		ID: "fabric-manager",
		Problem: "this host has NVSwitches, but nv-fabricmanager is not running, " +
			"so CUDA fails with \"system not yet initialized\"; " +
			"its package must have the driver's version, " + b.host.System.Text(versionFile),
		Fixes: [][]string{{"systemctl", "start", service}, {"systemctl", "enable", "--now", service}},
	}}
}

func (b *backend) fabricManagerRuns() bool {
	const name = "nv-fabricmanage" // the kernel keeps 15 characters
	table := procs.Table(b.host.System.Path("/proc"))
	if slices.ContainsFunc(table.All(), func(p procfs.Proc) bool { return table.Name(p.PID) == name }) {
		return true
	}
	// A socket outlives a crash, so it counts only where the host's processes are out of sight.
	// Where they are in sight, PID 2 is the kernel's own thread.
	return table.Name(2) != "kthreadd" && b.host.Driver.Exists("/run/nvidia-fabricmanager/socket")
}
