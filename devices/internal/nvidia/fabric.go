package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/procs"
)

// fabricOf asks for the newest version that the driver knows. What an older one lacks stays 0, "not supported".
func (n *nvml) fabricOf(h handle) fabricHealth {
	for _, version := range []uint32{fabricVersion3, fabricVersion2} {
		if info := (fabricHealth{Version: version}); n.fabricHealth != nil && n.fabricHealth(h, &info) == success {
			return info
		}
	}
	info, _ := n.fabric.of(h)
	return fabricHealth{fabricInfo: info}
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

// maskField is a part of the fabric's health mask, which tells of a problem if it has a value from first to last.
type maskField struct {
	shift, width, first, last uint32
	what                      string
}

// Route recovery is left out: the fabric is at work, and the driver still lets the GPU reach its peers.
var (
	degradedBandwidth = maskField{0, 0x3, 1, 1, "its bandwidth on the NVLink fabric is degraded"}
	unhealthyRoute    = maskField{4, 0x3, 1, 1, "a route of the NVLink fabric is unhealthy"}
	accessTimeout     = maskField{6, 0x3, 1, 1, "it is recovering from a timeout on the NVLink fabric"}
	misconfigured     = maskField{8, 0xf, 2, 0xf, "its NVLink fabric is misconfigured; see `nvidia-smi -q`"}
	noPartition       = maskField{12, 0x3, 2, 2, "it is in no partition of the NVLink fabric"}
)

func (n *nvml) fabricProblems(f fabricHealth) (problems []problem) {
	switch {
	case f.isWaiting():
		return []problem{{what: "it has not joined the NVLink fabric yet"}}
	case f.State != fabricCompleted || f.Status == notSupported:
		return nil
	case f.Status != success:
		return []problem{{what: "it failed to join the NVLink fabric: " + n.describe(f.Status)}}
	}
	for _, field := range []maskField{degradedBandwidth, unhealthyRoute, accessTimeout, misconfigured, noPartition} {
		if value := f.Mask >> field.shift & field.width; value >= field.first && value <= field.last {
			problems = append(problems, problem{what: field.what})
		}
	}
	// A newer driver may have causes that are not known here.
	if len(problems) == 0 && f.Summary == fabricUnhealthy {
		return []problem{{what: "the driver calls its NVLink fabric unhealthy; see `nvidia-smi -q`"}}
	}
	return problems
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
