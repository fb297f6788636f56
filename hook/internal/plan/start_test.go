package plan

import (
	"maps"
	"os"
	"testing"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

// A claim may have a share of one device and all of another.
func TestAShareOfOneDeviceIsNoLimitOnTheKind(t *testing.T) {
	const kind = "nvidia.com/gpu"
	root := t.TempDir()
	config := &oci.Container{}
	driver := &hookcall.Apply{Rules: rules.Rules{Kind: kind, SysRoot: root}}
	for _, name := range []string{"0", "1"} {
		device := allocation.Device{Kind: kind, Name: name, Whole: name, Use: allocation.Shared}
		driver.Offers = append(driver.Offers, hookcall.Offer{Device: device, Nodes: []string{"/dev/nvidia" + name}})
		config.Process.Env = append(config.Process.Env, hookcall.Marker(device))
		config.Linux.Devices = append(config.Linux.Devices, ocispec.LinuxDevice{Path: "/dev/nvidia" + name})
	}
	share := &hookcall.Apply{Rules: driver.Rules}
	share.Rules.MemoryLimit = &rules.MemoryLimit{DefaultBytes: 1 << 30, MaxBytes: 1 << 30, Nodes: []string{"/dev/nvidia0"}}
	start := Start{State: oci.State{ID: "c", PID: os.Getpid()}, Config: config}
	if err := start.Enter(hookcall.Call{Apply: driver}, hookcall.Call{Apply: share}); err != nil {
		t.Fatal(err)
	}
	record, err := allocation.Open(root, procs.Host).Read()
	if err != nil {
		t.Fatal(err)
	}
	if got := record.Entries[0].MemoryLimits; !maps.Equal(got, map[string]uint64{kind + "=0": 1 << 30}) {
		t.Errorf("the limits are %v", got)
	}
}
