package service

import (
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestTheSpecFollowsACardThatFallsOffTheBus(t *testing.T) {
	driver := sim.NVIDIA{GPUs: 2}
	s := newService(t, sim.Scenario{NVIDIA: &driver})
	s.start()
	s.tells(ready)
	s.roundTrip()
	before := s.Get("nvidia", "starts")
	s.Log(driver.Xid(0, 31))
	s.roundTrip()
	if s.Get("nvidia", "starts") != before {
		t.Error("a program's own fault has started NVML")
	}

	node := `"/dev/nvidia0"` // that of GPU 1
	s.writes(nvidia, node)
	s.Set("nvidia", "gpu1.lost", "1")
	s.Log(driver.Xid(1, 79))
	s.eventually("a spec without GPU 1", func() bool { return !strings.Contains(s.spec(nvidia), node) })
	s.Remove("/dev/kmsg") // which leaves what an ordinary user has
	rig.Davit(t, s.Host, "list").Want(t, 0, "gpu=1 is lost", "Xid 79")
}

func TestConfidentialGPUsWaitForTheirFirstClient(t *testing.T) {
	driver := sim.NVIDIA{GPUs: 2}
	s := newService(t, sim.Scenario{NVIDIA: &driver})
	const socket = "/run/nvidia-persistenced/socket"
	setBIOS := func(gpu int, version string) {
		s.Write("/proc/driver/nvidia/gpus/"+driver.Address(gpu)+"/information", "Video BIOS: \t "+version+"\n")
	}
	s.Mkdir("/sys/devices/platform/sev-guest")
	setBIOS(0, "??.??.??.??.??")
	setBIOS(1, "??.??.??.??.??")
	// The daemon may be running without persistence mode.
	rig.Davit(t, s.Host, "list").Want(t, 1, "start nvidia-persistenced")
	s.Remove(socket)
	setBIOS(0, "96.00.74.00.01")
	s.start("--boot-wait=1s", "--hint", s.Path("/run/nvidia-persistenced"))
	s.tells("start nvidia-persistenced")
	if _, err := os.Stat(s.Path("/sim/nvidia/starts")); err == nil {
		t.Error("NVML has been started")
	}
	s.Write(socket, "")
	s.writes(nvidia, driver.UUID(0))
}
