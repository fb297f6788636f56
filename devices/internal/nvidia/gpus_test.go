package nvidia

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/sim"
)

func TestMultiprocessors(t *testing.T) {
	for _, c := range []struct {
		cores        int
		major, minor int32
		want         int
	}{{16896, 9, 0, 132}, {6912, 8, 0, 108}, {10496, 8, 6, 82}, {5120, 7, 0, 80}, {100, 9, 0, 0}, {1280, 99, 0, 0}} {
		if got := multiprocessors(c.cores, c.major, c.minor); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestLinkProblems(t *testing.T) {
	with := func(model, end string, up int) *card {
		return &card{Device: devices.Device{Model: model}, links: map[string][]uint32{end: make([]uint32, up)}}
	}
	for name, c := range map[string]struct {
		gpu, other *card
		want       string
	}{
		"alike":               {with("a", toSwitch, 18), with("a", toSwitch, 18), ""},
		"some are down":       {with("a", toSwitch, 10), with("a", toSwitch, 12), "2 of 12 NVLinks are down"},
		"half of a mesh":      {with("a", "peer", 4), with("a", "peer", 5), ""},
		"no bridge":           {with("a", "peer", 0), with("a", "peer", 12), ""},
		"cut from the switch": {with("a", toSwitch, 0), with("a", toSwitch, 18), "18 of 18 NVLinks are down"},
		"another model":       {with("a", "peer", 4), with("b", toSwitch, 18), ""},
	} {
		problems := lists.Map(linkProblems(c.gpu, []*card{c.gpu, c.other}), func(p problem) string { return p.what })
		if got := strings.Join(problems, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFactsGroupGPUsThatAreAlike(t *testing.T) {
	gpu := func(node, arch string) devices.Device {
		access := devices.Access{Nodes: []string{node}}
		return devices.Device{Access: access, Properties: map[string]string{propertyArch: arch}}
	}
	for want, all := range map[string][]devices.Device{
		"[{[] map[arch:9.0]}]":                        {gpu("a", "9.0"), gpu("b", "9.0"), {Health: host.Lost("")}},
		"[{[a c] map[arch:9.0]} {[b] map[arch:8.0]}]": {gpu("a", "9.0"), gpu("b", "8.0"), gpu("c", "9.0")},
	} {
		if got := fmt.Sprint(facts(all)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// GPU 0 has ECC errors. GPU 1 is sound and has a MIG device, but gives its handle only once.
func TestAMIGDeviceHasItsOwnGPUsHealth(t *testing.T) {
	tree := &sim.Host{Root: t.TempDir()}
	tree.Write(wslNode, "") // spares the GPUs a node each, which only root could make
	tree.Write("/proc/driver/nvidia-caps/mig-minors", "gpu0/gi0/access 1\ngpu0/gi0/ci0/access 2\n")
	tree.Write("/dev/nvidia-caps/nvidia-cap1", "")
	tree.Write("/dev/nvidia-caps/nvidia-cap2", "")
	answer := func(out *uint32, value uint32) result {
		*out = value
		return success
	}
	asked := map[uint32]int{}
	n := &nvml{
		init:  func() result { return success },
		count: func(out *uint32) result { return answer(out, 2) },
		handleByIndex: func(index uint32, out *handle) result {
			asked[index]++
			*out = handle(index)
			if index == 1 && asked[index] > 1 {
				return gpuIsLost
			}
			return success
		},
		uuid:      func(handle, *byte, uint32) result { return success },
		migMode:   func(h handle, current, _ *uint32) result { return answer(current, uint32(h)) },
		migSlots:  func(_ handle, out *uint32) result { return answer(out, 1) },
		migHandle: func(handle, uint32, *handle) result { return success },
		eccErrors: func(h handle, _, _ uint32, out *uint64) result {
			*out = uint64(1 - h)
			return success
		},
		gpuInstanceID:     func(handle, *uint32) result { return success },
		computeInstanceID: func(handle, *uint32) result { return success },
	}
	root := hostfs.FS(tree.Root)
	found, err := (&backend{host: host.Host{System: root, Driver: root, Dev: root}, nvml: n}).Discover()
	var got []string
	for _, device := range found.Devices {
		got = append(got, fmt.Sprint(device.Name, " ", device.Healthy()))
	}
	if want := []string{"0 false", "1 true", "1:0 true"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
