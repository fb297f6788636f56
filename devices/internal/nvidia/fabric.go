package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/procs"
)

func (n *nvml) fabricOf(h handle) fabricInfo {
	if info := (fabricInfoV2{Version: fabricInfoVersion}); n.fabricV2 != nil && n.fabricV2(h, &info) == success {
		return info.fabricInfo
	}
	info, _ := n.fabric.of(h)
	return info
}

func (f fabricInfo) isWaiting() bool {
	return f.State == fabricNotStarted || f.State == fabricInProgress
}

// describeFabric names the GPUs that can reach each other over NVLink: those of one cluster and clique.
func (b *backend) describeFabric(gpu *card) {
	gpu.fabric = b.nvml.fabricOf(gpu.handle)
	if gpu.fabric.State != fabricCompleted || gpu.fabric.Status != success {
		return
	}
	gpu.Properties["fabricClique"] = fmt.Sprint(gpu.fabric.Clique)
	if cluster := dl.UUID(gpu.fabric.Cluster); cluster != "" {
		gpu.Properties["fabricCluster"] = cluster
	}
}

func (n *nvml) fabricProblems(f fabricInfo) []problem {
	switch {
	case f.isWaiting():
		return []problem{{what: "it has not joined the NVLink fabric yet"}}
	case f.State == fabricCompleted && f.Status != success && f.Status != notSupported:
		return []problem{{what: "it failed to join the NVLink fabric: " + n.describe(f.Status)}}
	default:
		return nil
	}
}

// checkFabricManager looks for the daemon without which CUDA does not start on a board with NVSwitches.
func (b *backend) checkFabricManager(gpus []handle) []devices.Concern {
	const service = "nvidia-fabricmanager"
	// The control node exists on hosts without switches too, and from the B200 on, switches have no nodes.
	hasSwitches := len(b.host.Dev.Nodes("/dev/nvidia-nvswitch[0-9]*")) > 0 ||
		slices.ContainsFunc(gpus, func(h handle) bool { return b.nvml.fabricOf(h).isWaiting() })
	if !hasSwitches || b.fabricManagerRuns() {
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
	if slices.ContainsFunc(table.All(), func(pid int) bool { return table.Name(pid) == name }) {
		return true
	}
	// Inside a container the host's processes are hidden, which shows in PID 2 not being kthreadd. Only there
	// go by the daemon's socket, since a crash leaves that behind.
	return table.Name(2) != "kthreadd" && b.host.Driver.Exists("/run/nvidia-fabricmanager/socket")
}
