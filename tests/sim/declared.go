package sim

import "fmt"

// Declared is a vendor.com/gpu that only the config describes.
type Declared struct {
	// Numbers are those of the nodes /dev/vendorN.
	Numbers []int `toml:"numbers"`
}

func (d Declared) build(h *Host) {
	const major = 240
	for _, n := range d.Numbers {
		h.Node(fmt.Sprint("/dev/vendor", n), major, n)
	}
	h.Node("/dev/vendorctl", major, 4095)
	h.Stub("/opt/vendor/lib/libvendor.so.1.2.3", "libvendor.so.1")
	h.Program("/opt/vendor/bin/vendor-smi", "vendor-smi 1.2.3")
	h.Write("/opt/vendor/share/table.txt", "vendor table\n")
	h.Configure("vendor", `[[declared]]
kind = "vendor.com/gpu"
model = "Example Accelerator"
nodes = ["/dev/vendor[0-9]*"]
shared_nodes = ["/dev/vendorctl"]
libraries = ["/opt/vendor/lib/libvendor*.so*"]
programs = ["/opt/vendor/bin/vendor-smi"]
files = ["/opt/vendor/share"]
env = { VENDOR_HOME = "/opt/vendor" }
request_env = "VENDOR_VISIBLE_DEVICES"
`)
}
