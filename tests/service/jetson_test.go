package service

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/sim"
)

func TestAJetsonsSpecFollowsItsDriverAndItsLists(t *testing.T) {
	board := sim.Jetson{Board: sim.JetPack5}
	s := newService(t, sim.Scenario{Jetson: &board})
	const list = sim.JetsonLists + "/l4t.csv"
	s.Remove("/dev/nvgpu")
	s.Remove("/dev/nvhost-gpu")
	s.start("--hint", s.Path(list))
	s.roundTrip()
	if strings.Contains(s.messages(), ready) {
		t.Fatalf("it is ready without the GPU: %s", s.messages())
	}
	board.LoadNVGPU(s.Host)
	s.tells(ready)
	s.writes(nvidia, "/dev/nvhost-gpu")

	s.Node("/dev/fb0", 29, 0)
	s.writes(nvidia, "/dev/fb0")
	s.Node("/dev/camera", 81, 0)
	s.roundTrip()
	s.Write(list, "dev, /dev/nvhost-gpu\ndev, /dev/camera\n")
	s.writes(nvidia, "/dev/camera")
}
