package vm

import (
	"fmt"
	"strings"
	"testing"
)

const (
	cardAddress = "0000:00:10.0"
	asUser      = "runuser -u ada -- "
	parameters  = "/sys/module/nvidia/parameters/"
	storedFault = "grep -qs '%s' /run/davit-faults/faults.json"
)

func xidLine(address string, xid int) string {
	return fmt.Sprintf("NVRM: Xid (PCI:%s): %d, pid=4242, name=python, details", strings.TrimSuffix(address, ".0"), xid)
}

// logXid has the stand-in module print an Xid.
func (g guest) logXid(address string, xid int) {
	g.t.Helper()
	g.must("echo '" + xidLine(address, xid) + "' >" + parameters + "log")
}

// TestFaults takes a card through the faults that the kernel reports, and back into service.
func TestFaults(t *testing.T) {
	eachRelease(t, func(t *testing.T, release int) {
		g := boot(t, release)
		g.step("an Xid before the service", func(g guest) {
			g.must("modprobe nvidia")
			g.logXid(cardAddress, 119)
			testInstall(g)
			g.startDocker()
			g.isUnhealthy("Xid 119")
			g.reloadDriver()
			g.says("davit list", "Xid 119")
			g.reset()
		})
		g.step("forged", func(g guest) {
			g.must("echo '<4>" + xidLine(cardAddress, 79) + "' >/dev/kmsg; dmesg | grep 'Xid.*79'")
			g.isHealthy()
		})
		g.step("an Xid under the service", func(g guest) {
			g.logXid(cardAddress, 48)
			g.isUnhealthy("Xid 48")
			g.reloadDriver()
			g.reset()
		})
		g.step("wedged", func(g guest) {
			send := func(methods string) {
				g.must("printf WEDGED=" + methods + " >" + parameters + "variable; echo change >" +
					"$(echo /sys/bus/pci/devices/" + cardAddress + "/drm/card*)/uevent")
			}
			send("rebind,bus-reset")
			g.isUnhealthy("wedged")
			send("none")
			g.eventually("! " + fmt.Sprintf(storedFault, "wedged"))
			g.isHealthy()
		})
	})
}

// isUnhealthy asks first as ada, who may not read the log, and so knows only what the service has stored.
func (g guest) isUnhealthy(fault string) {
	g.t.Helper()
	g.eventually(fmt.Sprintf(storedFault, fault))
	g.says(asUser+"dmesg", "not permitted")
	g.says(asUser+"davit list", "nvidia.com/gpu=0 is unhealthy", fault)
	g.says("davit list --json", fault, `"remedy": "reset"`)
	g.says("davit doctor", fault)
	g.must("davit metrics | grep '^davit_device_healthy.* 0$'")
	g.must("if davit pick; then exit 1; fi")
	g.refused("0 qualify", "docker", askFor("free:1"))
}

func (g guest) isHealthy() {
	g.t.Helper()
	g.must("davit pick; " + asUser + "davit pick; davit metrics | grep '^davit_device_healthy.* 1$'")
	g.expect(opens, g.start("docker", "free", askFor("free:1")))
	g.must("docker rm --force free")
}

// reset wants the card to stay healthy when the service reads the whole log again.
func (g guest) reset() {
	g.t.Helper()
	g.settle()
	g.must("davit reset nvidia.com/gpu=0; systemctl restart davit")
	g.settle()
	g.isHealthy()
}

// reloadDriver fails if anything keeps the card open.
func (g guest) reloadDriver() {
	g.t.Helper()
	g.settle()
	g.must("rmmod nvidia_uvm nvidia; modprobe nvidia")
	g.eventually("test -e /sys/module/nvidia_uvm && test -e " + nvidiaSpec)
}
