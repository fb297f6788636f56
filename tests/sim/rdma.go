package sim

import "fmt"

// NIC is an RDMA network card.
type NIC struct {
	Name string `toml:"name"`
	// Bridges place it in the PCI tree of its NUMA node.
	Bridges  []string `toml:"bridges"`
	NUMANode int      `toml:"numa_node"`
	Down     bool     `toml:"down"`
	// Gigabits is 400 unless it is set.
	Gigabits int `toml:"gigabits"`
}

func buildNICs(h *Host, nics []NIC) {
	for i, nic := range nics {
		hardware := h.PCI(PCIFunction{
			Address: fmt.Sprintf("0002:%02x:00.0", i), Vendor: 0x15b3, Device: 0x1021, Class: 0x020700,
			Driver: "mlx5_core", NUMANode: nic.NUMANode, Bridges: nic.Bridges,
		})
		dir := h.RDMA(hardware, nic.Name, true)
		h.Attributes(dir, map[string]string{"hca_type": "MT4129", "fw_ver": "28.39.1002"})
		if nic.Down {
			h.Write(dir+"/ports/1/state", "1: DOWN\n")
		}
		if nic.Gigabits != 0 {
			h.Write(dir+"/ports/1/rate", fmt.Sprintf("%d Gb/sec (1X EDR)\n", nic.Gigabits))
		}
	}
}

// RDMA gives hardware an RDMA device with one active port, and returns the device's directory.
func (h *Host) RDMA(hardware, name string, managed bool) string {
	dir := h.ClassEntry(hardware, "infiniband", name, "")
	h.Attributes(dir, map[string]string{
		"ports/1/state": "4: ACTIVE", "ports/1/rate": "400 Gb/sec (4X NDR)", "ports/1/link_layer": "InfiniBand",
	})
	classes := map[string]string{"uverbs": "infiniband_verbs"}
	if managed {
		classes["umad"] = "infiniband_mad"
		classes["issm"] = "infiniband_mad"
	}
	for prefix, class := range classes {
		node := fmt.Sprint(prefix, h.rdmaDevices)
		h.Write(h.ClassEntry(hardware, class, node, "infiniband/"+node)+"/ibdev", name+"\n")
	}
	h.rdmaDevices++
	h.Write("/sys/class/infiniband_verbs/abi_version", "6\n")
	h.Node("/dev/infiniband/rdma_cm", 10, 121)
	return dir
}
