package sim

import "fmt"

// AMD is a host with MI300X cards. Each four in bus order share a hive.
type AMD struct {
	// Modes has each card's compute mode, in bus order.
	Modes []string `toml:"modes"`
	// APU adds an integrated GPU after them.
	APU bool `toml:"apu"`
	// OldAPU gives that CPU cores in KFD, as kernels did for some, in place of a northbridge voltage.
	OldAPU bool `toml:"old_apu"`
	// ACA gives the error counters the names that newer drivers have.
	ACA bool `toml:"aca"`
}

const kfdNodes = "/sys/class/kfd/kfd/topology/nodes/"

func (a AMD) build(h *Host) {
	const firstBus, dies, kfdMajor = 0x40, 8, 235
	h.Node("/dev/kfd", kfdMajor, 0)
	h.Write("/sys/module/amdgpu/version", "6.12.12\n")
	h.Write(kfdNodes+"0/properties", "cpu_cores_count 96\nsimd_count 0\nlocation_id 0\ndrm_render_minor 0\n")
	// KFD numbers the cards against bus order.
	firstNode := func(card int) int { return 2 + (len(a.Modes)-1-card)*dies }
	for card, mode := range a.Modes {
		address := fmt.Sprintf("0000:%02x:00.0", firstBus+card)
		dir := h.PCI(PCIFunction{Address: address, Vendor: 0x1002, Device: 0x74a1, Class: 0x120000,
			Driver: "amdgpu", NUMANode: card / 4 % 2})
		for name, value := range map[string]string{
			"product_name": "AMD Instinct MI300X", "vbios_version": "113-M3000100-102",
			"current_memory_partition":  "NPS1",
			"current_compute_partition": mode, "available_compute_partition": "SPX, DPX, QPX, CPX",
			"mem_info_vram_total": fmt.Sprint(192 << 30), "mem_info_vram_used": fmt.Sprint(1 << 30),
			"gpu_busy_percent":          "0",
			"hwmon/hwmon3/power1_input": "141000000", "hwmon/hwmon3/temp2_input": "44000",
			"hwmon/hwmon3/freq1_input": "2100000000", "hwmon/hwmon3/freq2_input": "900000000",
		} {
			h.Write(dir+"/"+name, value+"\n")
		}
		if a.ACA {
			h.Write(dir+"/ras/aca_umc", "ue: 0\nce: 3\nde: 0\n")
		} else {
			h.Write(dir+"/ras/umc_err_count", "ue: 0\nce: 3\n")
		}
		// The nodes of every possible partition exist in every mode.
		minors := []int{h.DRM(dir, "pci-"+address)}
		// Reading this resets the hive, and gives the result. The error counts stay as they are.
		h.Write(fmt.Sprintf("/sys/kernel/debug/dri/%d/amdgpu_gpu_recover", h.cards), "0\n")
		for part := 1; part < dies; part++ {
			name := fmt.Sprint("amdgpu_xcp_", card*(dies-1)+part-1)
			minors = append(minors, h.DRM("/sys/devices/platform/"+name, "platform-"+name))
		}
		h.onWrite(dir+"/current_compute_partition", func(mode string) {
			parts := map[string]int{"SPX": 1, "DPX": 2, "QPX": 4, "CPX": dies}[mode]
			for part := range dies {
				node := fmt.Sprint(kfdNodes, firstNode(card)+part)
				if part >= parts {
					h.Remove(node)
					continue
				}
				h.Write(node+"/gpu_id", fmt.Sprintln(1000+firstNode(card)+part))
				h.Write(node+"/mem_banks/0/properties", fmt.Sprintf("heap_type 1\nsize_in_bytes %d\n", 192<<30/parts))
				h.Write(node+"/io_links/0/properties", "type 2\nnode_to 0\nmax_bandwidth 64000\nflags 1\n")
				for peer := card / 4 * 4; part == 0 && peer < min(card/4*4+4, len(a.Modes)); peer++ {
					if peer != card {
						h.Write(fmt.Sprint(node, "/io_links/", peer+1, "/properties"),
							fmt.Sprintf("type 11\nnode_to %d\nmax_bandwidth 64000\nflags 1\n", firstNode(peer)))
					}
				}
				h.Write(node+"/properties", fmt.Sprintf(
					"cpu_cores_count 0\nsimd_count %d\nsimd_per_cu 4\ngfx_target_version 90402\n"+
						"location_id %d\ndomain 0\ndrm_render_minor %d\nhive_id %d\nunique_id %d\nnum_xcc %d\n",
					1216/parts, (firstBus+card)<<8+part, minors[part],
					0xd2<<56+uint64(card/4), 0xe3<<56+uint64(card), dies/parts))
			}
		})
	}
	if a.APU {
		const address = "0000:5f:00.0"
		dir := h.PCI(PCIFunction{Address: address, Vendor: 0x1002, Device: 0x15d8, Class: 0x030000, Driver: "amdgpu"})
		cores := 8
		if !a.OldAPU {
			cores = 0
			h.Write(dir+"/hwmon/hwmon4/in1_label", "vddnb\n")
		}
		h.Write(kfdNodes+"1/properties", fmt.Sprintf(
			"cpu_cores_count %d\nsimd_count 44\nsimd_per_cu 4\ngfx_target_version 90012\n"+
				"location_id %d\ndomain 0\ndrm_render_minor %d\nunique_id 0\n", cores, 0x5f00, h.DRM(dir, "pci-"+address)))
	}
}
