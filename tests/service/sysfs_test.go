package service

import (
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/sim"
)

func TestTheBootWaitsOnlyForATableDriverThatIsInstalled(t *testing.T) {
	for title, module := range map[string]string{"installed": "amdxdna", "not installed": "other"} {
		t.Run(title, func(t *testing.T) {
			s := newService(t, sim.Scenario{})
			npu := sim.PCIFunction{Address: "0000:c5:00.1", Vendor: 0x1022, Device: 0x17f0}
			dir := s.PCI(npu)
			s.Write(dir+"/modalias", "pci:v00001022d000017F0sv00001022sd000017F0bc11sc80i00\n")
			s.Write("/proc/sys/kernel/osrelease", "6.14.0\n")
			s.Write("/lib/modules/6.14.0/modules.alias", "alias pci:v00001022d000017F0sv*sd*bc*sc*i* "+module+"\n")
			s.start()
			if title == "installed" {
				s.tells("amd.com/npu waits for the driver of " + npu.Address)
			} else {
				s.tells(ready)
			}
			s.Bind(dir, "pci", "amdxdna")
			s.Accel(dir)
			s.writes("amd.com-npu", "/dev/accel/accel0")
			s.tells(ready)
			if general := s.spec("davit.dev-accel"); general != "" {
				t.Error(general)
			}
		})
	}
}

func TestThePlainSetFollowsTheDriver(t *testing.T) {
	s := newService(t, oneGPU())
	plain := &service{t: t, dir: t.TempDir() + "/plain"}
	s.Configure("plain", "specs.plain_dir = '"+plain.dir+"'")
	s.start()
	plain.writes(nvidia, "libcuda.so.550.163.01")
	s.writes(nvidia, "createRuntime")
	if strings.Contains(plain.spec(nvidia), "createRuntime") {
		t.Error("the plain set has a hook")
	}

	sim.NVIDIA{}.InstallDriver(s.Host, "560.35.03")
	s.Write("/sys/module/nvidia/version", "560.35.03\n")
	s.Write("/etc/ld.so.cache", "")
	plain.writes(nvidia, "libcuda.so.560.35.03")

	if err := os.Rename(plain.dir, plain.dir+".gone"); err != nil {
		t.Fatal(err)
	}
	plain.writes(vendor, "/dev/vendor1")
	s.Configure("off", `kind."vendor.com/gpu".enabled = false`)
	s.eventually("no plain spec for a kind that is off", func() bool { return plain.spec(vendor) == "" })
}
