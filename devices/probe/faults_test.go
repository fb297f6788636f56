package probe

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/sim"
)

const bootID = "/proc/sys/kernel/random/boot_id"

// sickHost has two cards, of which the second has two partitions. Only its log and its stored faults are files.
type sickHost struct {
	*sim.Host
	t *testing.T
	// listeners and settings go into each prober.
	listeners *Listeners
	settings  string
}

var gpus sim.NVIDIA

func newSickHost(t *testing.T) *sickHost {
	h := &sickHost{Host: &sim.Host{Root: t.TempDir()}, t: t}
	h.Write(bootID, "first")
	return h
}

func (h *sickHost) prober() *Prober {
	h.t.Helper()
	h.Write("/config.toml", "version = 1\n[kind.\"nvidia.com/gpu\"]\n"+h.settings)
	p, err := New(Options{ConfigFile: h.Path("/config.toml"), Root: h.Root, Listeners: h.listeners})
	if err != nil || h.Err() != nil {
		h.t.Fatal(err, h.Err())
	}
	return p
}

func (h *sickHost) cards() []devices.Device {
	device := func(name string, gpu int, partition *devices.Partition) devices.Device {
		return devices.Device{Kind: "nvidia.com/gpu", Name: name, PCI: &devices.PCI{Address: gpus.Address(gpu)}, Partition: partition}
	}
	return []devices.Device{
		device("0", 0, nil), device("1", 1, nil),
		device("1:0", 1, &devices.Partition{Parent: "1", ID: "1/0"}), device("1:1", 1, &devices.Partition{Parent: "1", ID: "13/0"}),
	}
}

// want compares the unhealthy devices, each as its name, its faults' codes and its remedy.
func (h *sickHost) want(want ...string) {
	h.t.Helper()
	all := h.cards()
	h.prober().markFaults(all)
	var got []string
	for _, d := range all {
		if !d.Healthy() {
			var codes []int
			for _, fault := range d.Health.Faults {
				codes = append(codes, fault.Code)
			}
			got = append(got, strings.TrimSpace(fmt.Sprint(d.Name, " ", codes, " ", d.Health.Remedy)))
		}
	}
	if !slices.Equal(got, want) {
		h.t.Errorf("got %q, want %q", got, want)
	}
}

func (h *sickHost) clear(gpu int) {
	h.t.Helper()
	if err := h.prober().ClearFaults(h.cards()[gpu]); err != nil {
		h.t.Fatal(err)
	}
}

// eachReader runs a test as a command that starts anew each time, and as a program that keeps running.
func eachReader(t *testing.T, test func(*sickHost)) {
	for name, listeners := range map[string]*Listeners{"command": nil, "service": {}} {
		t.Run(name, func(t *testing.T) {
			h := newSickHost(t)
			h.listeners = listeners
			test(h)
		})
	}
}

func TestAResetEndsOnlyTheEarlierFaultsOfItsCard(t *testing.T) {
	eachReader(t, func(h *sickHost) {
		h.want()
		h.Log(gpus.Xid(0, 48))
		h.Log(gpus.Xid(1, 79))
		h.want("0 [48] reset", "1 [79] reboot", "1:0 [79] reboot", "1:1 [79] reboot")
		h.Log(gpus.Xid(1, 119)) // which nobody has read yet
		h.clear(1)
		h.want("0 [48] reset")
		h.clear(0)
		h.Log(gpus.Xid(0, 48))
		h.want("0 [48] reset")
	})
}

func TestTheDriverCanTakeBackItsRecoveryAction(t *testing.T) {
	eachReader(t, func(h *sickHost) {
		for _, step := range [][]string{
			{"0x3 (Drain P2P)", "0 [154]"}, {"0x0 (None)"}, {"0x4 (Drain and Reset)", "0 [154] reset"},
			{"0x2 (Node Reboot Required)", "0 [154] reboot"},
		} {
			h.Log(strings.Replace(gpus.Xid(0, 154), "details", "GPU recovery action changed from 0x0 (None) to "+step[0], 1))
			h.want(step[1:]...)
		}
	})
}

func TestAnXidOfOneInstanceSparesTheOthers(t *testing.T) {
	h := newSickHost(t)
	h.Log(strings.Replace(gpus.Xid(1, 95), ")", " GPU-I:01 GPU-CI:00)", 1))
	h.want("1:0 [95] reset")
}

func TestOnlyTheKernelReportsFaults(t *testing.T) {
	h := newSickHost(t)
	h.LogAs(1, gpus.Xid(0, 79))
	h.want()
}

func TestFaultsOutlastTheLogButNotTheBoot(t *testing.T) {
	h := newSickHost(t)
	h.Log(gpus.Xid(0, 54))
	h.want("0 [54] repair")
	h.Remove("/dev/kmsg")
	h.want("0 [54] repair")
	if info, err := os.Stat(h.Path(faultDir + "/faults.json")); err != nil || info.Mode().Perm() != 0o644 {
		t.Errorf("other users cannot read the faults: %v, %v", info, err)
	}
	h.settings = "ignore_xids = [54]"
	h.want()
	h.settings = ""
	h.Write(bootID, "second")
	h.want()
}

func TestAResetOfAnEarlierBootHidesNothing(t *testing.T) {
	h := newSickHost(t)
	h.Log(gpus.Xid(0, 48))
	h.clear(0)
	h.Write(bootID, "second")
	h.want("0 [48] reset")
}

func TestListenersRememberWhatTheyCannotStore(t *testing.T) {
	h := newSickHost(t)
	h.listeners = new(Listeners)
	h.Write("/run", "no directory")
	h.Log(gpus.Xid(0, 48))
	h.want("0 [48] reset")
	h.Remove("/dev/kmsg")
	h.want("0 [48] reset")
	h.Remove("/run")
	h.Write("/dev/kmsg", "0,900,0,-;the ring has overflowed\n")
	h.clear(0)
	h.want()
}

func TestAFaultFileThatCannotBeRead(t *testing.T) {
	const newer = `{"version": 2}`
	for content, isKept := range map[string]bool{"{": false, newer: true} {
		h := newSickHost(t)
		h.Write(faultDir+"/faults.json", content)
		h.Log(gpus.Xid(0, 48))
		h.want("0 [48] reset")
		if now := hostfs.FS(h.Root).Text(faultDir + "/faults.json"); (now == content) != isKept {
			t.Errorf("%s became %s", content, now)
		}
	}
}

func TestAUeventRefinesItsLineAndEndsWithAReset(t *testing.T) {
	h := newSickHost(t)
	h.listeners = new(Listeners)
	hear := func(number, methods string) {
		h.listeners.hearUevent(host.Uevent{"DEVPATH": "/devices/pci0000:00/" + gpus.Address(0) + "/drm/card0", "WEDGED": methods, "SEQNUM": number})
	}
	h.Log("xe " + gpus.Address(0) + ": [drm] device wedged, needs recovery")
	h.want("0 [0] reset")
	hear("7", "vendor-specific")
	h.want("0 [0] repair")
	command := *h
	command.listeners = nil
	command.want("0 [0] repair")

	h.Write("/sys/kernel/uevent_seqnum", "8")
	h.clear(0)
	hear("8", "rebind") // which waited in the socket during the reset
	h.want()
	hear("9", "rebind,bus-reset")
	h.want("0 [0] reset")
	hear("10", "none")
	h.want()
	command.want()
}

func TestACardThatReportsWithoutEnd(t *testing.T) {
	h := newSickHost(t)
	var l Listeners
	h.Log(gpus.Xid(0, 48))
	first := l.Poll(h.Root)
	h.Log(gpus.Xid(0, 48))
	if again := l.Poll(h.Root); again != first {
		t.Errorf("a repeated fault is news: %s", again)
	}
	for instance := range 500 {
		h.Log(strings.Replace(gpus.Xid(1, 95), ")", fmt.Sprintf(" GPU-I:%02d)", instance), 1))
	}
	l.Poll(h.Root)
	if stored, err := readFaults(hostfs.FS(h.Root)); err != nil || len(stored.Faults) != 65 || len(l.heard) != 65 {
		t.Errorf("%d are stored and %d remembered, %v", len(stored.Faults), len(l.heard), err)
	}
}

func TestALostCardKeepsItsFaults(t *testing.T) {
	h := newSickHost(t)
	h.Log(gpus.Xid(0, 79))
	all := h.cards()
	all[0].Health = host.Lost("gone")
	h.prober().markFaults(all)
	if got := all[0].Health; got.State != devices.Lost || got.Remedy != devices.Reboot || len(got.Problems) != 2 || got.Faults[0].Time.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkALogOf20000Records(b *testing.B) {
	for name, message := range map[string]string{"quiet": "eth0: renamed from veth1a2b3c4", "flood": gpus.Xid(0, 48)} {
		h := &sim.Host{Root: b.TempDir()}
		for range 20000 {
			h.Log(message)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				(*Listeners)(nil).faults(hostfs.FS(h.Root))
			}
		})
	}
}
