// Package service tests `davit watch` on simulated hosts. tests/vm has it under a real systemd.
package service

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	nvidia = "nvidia.com-gpu"
	ascend = "ascend.com-npu"
	vendor = "vendor.com-gpu"
	ready  = "READY=1"
)

// service is a running `davit watch`. The test stands in for systemd.
type service struct {
	*sim.Host
	t   *testing.T
	dir string

	mutex sync.Mutex
	told  string
	// nodes counts those that roundTrip has added.
	nodes int
}

func newService(t *testing.T, scenario sim.Scenario) *service {
	t.Parallel()
	scenario.Declared = &sim.Declared{Numbers: []int{0, 1}}
	host := rig.Host(t, scenario)
	host.Process(1, "init", "") // or another test's container would count as a user of the devices
	return &service{Host: host, t: t, dir: t.TempDir()}
}

// start gives the boot an hour, so that the service is ready only if it has nothing to wait for.
func (s *service) start(flags ...string) (stop func()) {
	s.mutex.Lock()
	s.told = ""
	s.mutex.Unlock()
	socket, err := net.ListenPacket("unixgram", fmt.Sprintf("@davit-test-%d-%p", os.Getpid(), s))
	rig.Check(s.t, err)
	go func() {
		message := make([]byte, 4096)
		for n, _, err := socket.ReadFrom(message); err == nil; n, _, err = socket.ReadFrom(message) {
			s.mutex.Lock()
			s.told += string(message[:n]) + "\n"
			s.mutex.Unlock()
		}
	}()
	args := append([]string{"watch", "--output-dir", s.dir, "--event-file", s.Path("/reload")}, flags...)
	cmd := rig.DavitCommand(s.t, s.Host, args...)
	cmd.Env = append(os.Environ(), "DAVIT_BOOT_WAIT=1h", "NOTIFY_SOCKET="+socket.LocalAddr().String())
	cmd.Stderr = s.t.Output()
	rig.Check(s.t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		rig.Check(s.t, cmd.Wait())
		_ = socket.Close()
	})
	s.t.Cleanup(stop)
	return stop
}

func (s *service) eventually(what string, holds func() bool) {
	s.t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			s.t.Fatalf("want %s; systemd was told:\n%s", what, s.messages())
		}
	}
}

func (s *service) messages() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.told
}

func (s *service) tells(words string) {
	s.t.Helper()
	s.eventually(words, func() bool { return strings.Contains(s.messages(), words) })
}

func (s *service) spec(kind string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, "davit-"+kind+".json"))
	return string(data)
}

func (s *service) writes(kind, words string) {
	s.t.Helper()
	s.eventually(words+" in the spec of "+kind, func() bool { return strings.Contains(s.spec(kind), words) })
}

// roundTrip returns once the service has seen every change so far, and its other workers have had a further second.
func (s *service) roundTrip() {
	s.t.Helper()
	for range 2 {
		s.nodes++
		node := fmt.Sprint("/dev/vendor", 100+s.nodes)
		s.Node(node, 240, 100+s.nodes)
		s.writes(vendor, node)
	}
}

// deleteSpecDir tries again if the service has put a spec back before the directory was empty.
func (s *service) deleteSpecDir() {
	s.t.Helper()
	s.eventually("the directory of the specs to be deleted", func() bool { return os.RemoveAll(s.dir) == nil })
}

func (s *service) davit(args ...string) {
	s.t.Helper()
	rig.Davit(s.t, s.Host, append(args[:2:2], append([]string{"--output-dir", s.dir}, args[2:]...)...)...).Want(s.t, 0)
}

func oneGPU() sim.Scenario { return sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}} }

var card = "/sys/bus/pci/devices/" + sim.NVIDIA{}.Address(0)

// unloadNVIDIA leaves the card without a driver. Starting the simulated NVML would then make the file /modprobed.
func (s *service) unloadNVIDIA() {
	s.Set("nvidia", "modprobe", "touch "+s.Path("/modprobed"))
	s.Remove("/sys/module/nvidia")
	s.Remove(card + "/driver")
	s.Remove("/dev/dri")
}

func TestTheBootWaitsForALateDriver(t *testing.T) {
	s := newService(t, oneGPU())
	s.unloadNVIDIA()
	s.start()
	s.tells("nvidia.com/gpu waits for the driver of " + sim.NVIDIA{}.Address(0))
	s.roundTrip()
	if _, err := os.Stat(s.Path("/modprobed")); err == nil || strings.Contains(s.messages(), ready) {
		t.Fatalf("it has loaded the driver, or is ready without it: %s", s.messages())
	}
	sim.NVIDIA{}.LoadModule(s.Host, sim.NVIDIA{}.DriverVersion())
	s.Symlink("/sys/bus/pci/drivers/nvidia", card+"/driver")
	s.tells(ready)
	if s.spec(nvidia) == "" {
		t.Error("it was ready before the spec")
	}
}

func TestTheBootWaitsForADeclaredNodeButNotForEver(t *testing.T) {
	s := newService(t, sim.Scenario{})
	s.Remove("/dev/vendor0")
	s.Remove("/dev/vendor1")
	s.start("--boot-wait=3s")
	s.tells(ready)
	if waits, _, _ := strings.Cut(s.messages(), ready); !strings.Contains(waits, "waits for a node like /dev/vendor") {
		t.Error(s.messages())
	}
}

func TestTheBootDoesNotWaitForACardThatIsNotToBeUsed(t *testing.T) {
	for name, prepare := range map[string]func(*service){
		"VFIO has it":     func(s *service) { s.Mkdir("/vfio-pci"); s.Symlink("/vfio-pci", card+"/driver") },
		"VFIO is to":      func(s *service) { s.Write(card+"/driver_override", "vfio-pci\n") },
		"blacklisted":     func(s *service) { s.Write("/etc/modprobe.d/off.conf", "blacklist nvidia\n") },
		"switched off":    func(s *service) { s.Configure("off", "[kind.'nvidia.com/gpu']\nenabled = false") },
		"never installed": func(s *service) { s.Remove("/usr/lib") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t, oneGPU())
			s.unloadNVIDIA()
			prepare(s)
			s.start()
			s.tells(ready + "\nSTATUS=up to date: vendor.com/gpu")
		})
	}
}

func TestAHungDriverHoldsUpNoOtherKind(t *testing.T) {
	s := newService(t, oneGPU())
	s.Configure("patient", "probe_timeout = '1h'")
	s.Set("nvidia", "fault", "hang")
	byHand := rig.DavitCommand(t, s.Host, "generate", "--output-dir", s.dir)
	rig.Check(t, byHand.Start())
	s.writes(vendor, "/dev/vendor0")
	rig.Check(t, byHand.Process.Kill())
	_ = byHand.Wait()
	s.start()
	s.roundTrip()
}

func TestOnlyAnEventThatConcernsAKindStartsItsLibrary(t *testing.T) {
	s := newService(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}, Ascend: &sim.Ascend{
		Physical: []int{0}, Libraries: []string{"dcmi"},
	}})
	s.start("--hint", s.Path("/hint"))
	s.tells(ready)
	s.roundTrip()
	starts := func() string { return s.Get("nvidia", "starts") + " " + s.Get("ascend", "starts") }
	before := starts()
	s.Node("/dev/input/mouse0", 13, 32)
	s.Write("/etc/ld.so.cache", "")
	s.Write("/hint", "")
	s.DRM("/sys/devices/platform/vgem", "platform-vgem")
	s.roundTrip()
	if starts() != before {
		t.Errorf("the libraries had started %s times, and now %s", before, starts())
	}
	for name, event := range map[string]func(){
		"a node":    func() { s.Node("/dev/nvidia-nvswitch0", 509, 0) },
		"a library": func() { s.Stub(sim.NVIDIA{}.LibraryDir()+"/libnvidia-egl-x.so.1", "libnvidia-egl-x.so.1") },
		"MIG":       func() { s.Mkdir("/proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci0") },
		"a reload":  func() { s.Write("/reload", "") },
	} {
		s.roundTrip()
		before := s.Get("nvidia", "starts")
		event()
		s.Write("/hint", name)
		s.eventually("a start after "+name, func() bool { return s.Get("nvidia", "starts") != before })
	}
}

func TestAMIGInstanceThatIsReplacedBetweenTwoLooksStartsTheLibrary(t *testing.T) {
	const instance = "/proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci0"
	s := newService(t, oneGPU())
	s.Mkdir(instance)
	s.start()
	s.tells(ready)
	s.roundTrip()
	before := s.Get("nvidia", "starts")
	// procfs may give the new entry the old one's inode number too, and then only its time differs.
	later := time.Now().Add(time.Minute)
	rig.Check(t, os.Chtimes(s.Path(instance), later, later))
	s.eventually("a start of the library", func() bool { return s.Get("nvidia", "starts") != before })
}

func TestABootWithABrokenConfigGoesByTheLastGoodOne(t *testing.T) {
	s := newService(t, oneGPU())
	hidesOne := func() {
		t.Helper()
		s.tells("the last good config stays in force: " + s.Path("/etc/davit/config.d/hide.toml:2"))
		s.roundTrip()
		if spec := s.spec(vendor); strings.Contains(spec, "/dev/vendor0") || s.spec(nvidia) == "" {
			t.Errorf("a device is lost, or the hidden one uncovered:\n%s\n%s", spec, s.spec(nvidia))
		}
	}
	s.Configure("hide", "[kind.'vendor.com/gpu']\nhide = ['0']")
	stop := s.start()
	s.tells(ready)
	s.Configure("hide", "[kind.'vendor.com/gpu']\nhdie = ['0']")
	hidesOne()

	stop()
	s.deleteSpecDir()
	s.start()
	s.tells(ready)
	hidesOne()
}

func TestWithoutALastGoodConfigNothingIsOffered(t *testing.T) {
	s := newService(t, oneGPU())
	rig.Davit(t, s.Host, "generate", "--output-dir", s.dir).Want(t, 0)
	s.Configure("typo", "[kind.'nvidia.com/gpu']\nhdie = ['0']")
	s.start()
	s.tells(ready + "\nSTATUS=the config is broken, so no device is offered: " + s.Path("/etc/davit/config.d/typo.toml:2"))
	anyGPU := s.spec("davit.dev-gpu")
	if s.spec(nvidia)+s.spec(vendor) != "" || strings.Contains(anyGPU, "DAVIT_GPU") || !strings.Contains(anyGPU, "the config is broken") {
		t.Errorf("a device is on offer, or the reason is not given:\n%s\n%s\n%s", s.spec(nvidia), s.spec(vendor), anyGPU)
	}
	s.Configure("typo", "")
	s.tells("STATUS=up to date: nvidia.com/gpu, vendor.com/gpu")
	s.writes("davit.dev-gpu", "DAVIT_GPU_0=nvidia.com/gpu=0")
}

func TestSpecsComeBackAndGo(t *testing.T) {
	s := newService(t, oneGPU())
	s.start()
	s.tells(ready)
	s.roundTrip()
	s.deleteSpecDir()
	s.writes(nvidia, "/dev/nvidia0")
	s.writes(vendor, "/dev/vendor0")
	s.Remove("/etc/davit/config.d/vendor.toml")
	s.eventually("the spec of a kind that left the config to go", func() bool { return s.spec(vendor) == "" })
}

const layout = "[[layout]]\nkind = %q\ndevices = ['0']\npartitions = { %q = 1 }\n"

func TestLayoutsAtBoot(t *testing.T) {
	for template, want := range map[string]string{"3g.40gb": `"0:0"`, "9g.9gb": `"all"`} {
		t.Run(template, func(t *testing.T) {
			s := newService(t, oneGPU())
			s.Configure("layout", fmt.Sprintf(layout, "nvidia.com/gpu", template))
			s.start()
			s.writes(nvidia, "cdiVersion")
			if !strings.Contains(s.spec(nvidia), want) {
				t.Errorf("the first spec lacks %s", want)
			}
			s.tells(ready)
			if template == "9g.9gb" {
				s.tells("nvidia.com/gpu: its layout failed")
			}
		})
	}
}

func TestAFailingKindLeavesAnotherKindsPartitionsAlone(t *testing.T) {
	s := newService(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}, Ascend: &sim.Ascend{
		Physical: []int{0}, Libraries: []string{"dcmi"},
	}})
	s.Configure("layout", fmt.Sprintf(layout+layout, "nvidia.com/gpu", "3g.40gb", "ascend.com/npu", "vir05_1c_16g"))
	s.Set("ascend", "init_error", "-8005")
	s.start()
	s.writes(nvidia, `"0:0"`)
	s.davit("partition", "create", "nvidia.com/gpu=0", "1g.10gb")
	s.Write("/reload", "")
	s.roundTrip()
	s.Set("ascend", "init_error", "0")
	s.Write("/reload", "again")
	s.writes(ascend, "vdavinci")
	s.roundTrip()
	if !strings.Contains(s.spec(nvidia), `"0:1"`) {
		t.Error("the partition that was made by hand is gone")
	}
}

func TestALayoutIsAppliedOnceItsTypoIsCorrected(t *testing.T) {
	s := newService(t, oneGPU())
	correct := fmt.Sprintf(layout, "nvidia.com/gpu", "3g.40gb")
	stop := s.start()
	s.tells(ready)
	stop()
	s.Configure("layout", strings.Replace(correct, "devices", "devics", 1))
	s.start()
	s.tells(ready)
	s.writes(nvidia, `"all"`)
	s.Configure("layout", correct)
	s.writes(nvidia, `"0:0"`)
}

func TestOptionalIsNeverEmptyOnAHostWithAGPU(t *testing.T) {
	const anyGPU = "davit.dev-gpu"
	s := newService(t, oneGPU())
	s.unloadNVIDIA()
	s.start()
	s.writes(anyGPU, "is refused")
	sim.NVIDIA{}.LoadModule(s.Host, sim.NVIDIA{}.DriverVersion())
	s.Symlink("/sys/bus/pci/drivers/nvidia", card+"/driver")
	s.tells(ready)
	if !strings.Contains(s.spec(anyGPU), "DAVIT_GPU_0=nvidia.com/gpu=0") {
		t.Errorf("it was ready with %s", s.spec(anyGPU))
	}
	// While the deleted specs come back, the name is complete or refused.
	s.roundTrip()
	s.deleteSpecDir()
	s.eventually("the spec of any GPU", func() bool {
		spec := s.spec(anyGPU)
		if spec != "" && !strings.Contains(spec, "is refused") && !strings.Contains(spec, "DAVIT_GPU_0=nvidia") {
			t.Fatalf("NVIDIA's GPU is missing from %s", spec)
		}
		return strings.Contains(spec, "DAVIT_GPU_1=vendor.com/gpu=0")
	})
}

func TestOptionalIsNotEmptyWhileADriverAnswersAfterTheConfigIsFixed(t *testing.T) {
	s := newService(t, oneGPU())
	rig.Davit(t, s.Host, "generate", "--output-dir", s.dir).Want(t, 0)
	s.Configure("patient", "probe_timout = '1h'")
	s.start()
	s.tells(ready)
	s.Set("nvidia", "fault", "hang")
	s.Configure("patient", "probe_timeout = '1h'")
	s.roundTrip()
	if spec := s.spec("davit.dev-gpu"); strings.Contains(spec, "DAVIT_HOST_GPUS") {
		t.Errorf("NVIDIA's GPU is left out of %s", spec)
	}
}

func TestADamagedSpecIsWrittenAgain(t *testing.T) {
	s := newService(t, oneGPU())
	s.start()
	s.tells(ready)
	good := s.spec(nvidia)
	for _, damaged := range []string{"", good[:len(good)/2]} {
		rig.Check(t, os.WriteFile(s.dir+"/davit-"+nvidia+".json", []byte(damaged), 0o644))
		s.eventually("the spec is back", func() bool { return s.spec(nvidia) == good })
	}
}

func TestTheSpecFollowsACardThatAnyCommandFindsLost(t *testing.T) {
	s := newService(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}})
	s.start()
	s.tells(ready)
	good := s.spec(nvidia)
	s.Set("nvidia", "gpu1.lost", "1")
	rig.Davit(t, s.Host, "list").Want(t, 0, "is lost")
	s.writes(nvidia, "nvidia.com/gpu=1 is lost")
	// Nothing announces that it has come back.
	s.Remove("/sim/nvidia/gpu1.lost")
	s.eventually("the card is offered again", func() bool { return s.spec(nvidia) == good })
}

func TestTheServiceGoesOnDuringAReset(t *testing.T) {
	driver := sim.NVIDIA{GPUs: 2}
	s := newService(t, sim.Scenario{NVIDIA: &driver})
	driver.InstallResets(s.Host)
	s.Set("nvidia", "reset", "hang")
	s.start()
	s.tells(ready)
	reset := rig.DavitCommand(t, s.Host, "reset", "nvidia.com/gpu=1", "--output-dir", s.dir)
	rig.Check(t, reset.Start())
	// A killed reset would leave its nvidia-smi writing to the host while that is deleted.
	defer func() {
		s.Set("nvidia", "reset", "fail")
		_ = reset.Wait()
	}()
	s.writes(nvidia, "has not finished")
	s.eventually("the reset has noted its change", func() bool {
		journal, _ := os.ReadFile(s.Path("/var/lib/davit/partitions.json"))
		return strings.Contains(string(journal), "nvidia.com/gpu")
	})
	rig.Check(t, os.Truncate(s.dir+"/davit-"+nvidia+".json", 0))
	s.writes(nvidia, "has not finished")
}
