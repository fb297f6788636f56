package sim

// LoseFirstGPU makes NVML count the second GPU of two as its only one, as after "RmInitAdapter failed".
func (h *Host) LoseFirstGPU() {
	for _, key := range []string{"uuid", "bus_id", "minor"} {
		h.Set("nvidia", "gpu0."+key, h.Get("nvidia", "gpu1."+key))
	}
	h.Set("nvidia", "count", "1")
}

// TakeOffTheBus removes one of NVIDIA's cards from sysfs.
func (h *Host) TakeOffTheBus(address string) {
	h.Remove("/sys/bus/pci/devices/" + address)
	h.Remove("/sys/bus/pci/drivers/nvidia/" + address)
}
