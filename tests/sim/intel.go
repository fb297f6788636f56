package sim

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// Intel is a host with Intel GPUs and NPUs, in bus order.
type Intel struct {
	// Loader is "new", "old", "none", or the path of a real libze_loader.so.1 to put the driver behind.
	Loader  string        `toml:"loader"`
	Devices []IntelDevice `toml:"device"`
	// Flags go to the compiler.
	Flags []string `toml:"flags"`
}

// IntelDevice is one PCI device.
type IntelDevice struct {
	Model string `toml:"model"`
	NPU   bool   `toml:"npu"`
	Tiles int    `toml:"tiles"`
	// Functions of at most MaxFunctions are enabled.
	Functions    int `toml:"functions"`
	MaxFunctions int `toml:"max_functions"`
	// PassedThrough gives the card to a virtual machine.
	PassedThrough bool `toml:"passed_through"`
	// Bridges lead to it. Without any it lies on the root bus.
	Bridges []string `toml:"bridges"`
}

func (in Intel) build(h *Host) {
	const firstBus = 0x20
	h.PCI(PCIFunction{Address: "0000:00:1f.0", Vendor: 0x8086, Class: 0x060100, Driver: "lpc_ich"})
	known, npus := 0, 0
	for i, d := range in.Devices {
		f := PCIFunction{Address: fmt.Sprintf("0000:%02x:00.0", firstBus+i), Vendor: 0x8086, Device: 0x0bd5,
			Class: 0x038000, Driver: "xe", Bridges: d.Bridges}
		switch {
		case d.PassedThrough:
			f.Driver = "vfio-pci"
			h.PCI(f)
			continue
		case d.NPU:
			f.Device, f.Class, f.Driver = 0x7d1d, 0x120000, "intel_vpu"
			name := fmt.Sprint("accel", npus+1)
			h.ClassEntry(h.PCI(f), "accel", name, "accel/"+name)
			h.Symlink("../"+name, "/dev/accel/by-path/pci-"+f.Address+"-accel")
			h.Set("intel", fmt.Sprint("npu.", known), "1")
			npus++
		default:
			d.buildGPU(h, f)
		}
		for key, value := range map[string]string{"bus": fmt.Sprint(firstBus + i), "tiles": fmt.Sprint(d.Tiles),
			"model": d.Model} {
			h.Set("intel", fmt.Sprint(key, ".", known), value)
		}
		known++
	}
	h.Set("intel", "devices", fmt.Sprint(known))
	const loader = "libze_loader.so.1"
	switch in.Loader {
	case "none":
	case "", "new":
		h.Library("/usr/lib64/"+loader+".33.0", loader, "ze.c", in.Flags...)
	case "old":
		h.Library("/usr/lib64/"+loader+".8.0", loader, "ze.c", append([]string{"-DSIM_OLD"}, in.Flags...)...)
	default:
		in.buildBehindRealLoader(h)
	}
}

func (d IntelDevice) buildGPU(h *Host, f PCIFunction) {
	dir := h.PCI(f)
	h.DRM(dir, "pci-"+f.Address)
	for tile := range max(d.Tiles, 1) {
		h.Mkdir(fmt.Sprint(dir, "/tile", tile))
	}
	if d.MaxFunctions == 0 {
		return
	}
	h.Write(dir+"/sriov_totalvfs", fmt.Sprintln(d.MaxFunctions))
	h.Write(dir+"/sriov_numvfs", fmt.Sprintln(d.Functions))
	var undo []string
	h.onWrite(dir+"/sriov_numvfs", func(value string) {
		for _, name := range undo {
			h.Remove(name)
		}
		undo = nil
		count, _ := strconv.Atoi(value)
		for n := range count {
			vf := f
			vf.Address = fmt.Sprint(strings.TrimSuffix(f.Address, "0"), n+1)
			vfDir, link := h.PCI(vf), fmt.Sprint(dir, "/virtfn", n)
			h.RelativeLink(dir, vfDir+"/physfn")
			h.DRM(vfDir, "pci-"+vf.Address)
			h.RelativeLink(vfDir, link)
			undo = append(undo, link, "/sys/bus/pci/devices/"+vf.Address, vfDir)
		}
	})
}

func (in Intel) buildBehindRealLoader(h *Host) {
	h.Copy(in.Loader, "/usr/lib64/libze_loader.so.1")
	// A new loader needs the C++ library that it came with.
	h.Copy(filepath.Join(filepath.Dir(in.Loader), "libstdc++.so.6"), "/usr/lib64/libstdc++.so.6")
	loader, err := elf.Open(in.Loader)
	if h.check(err); err != nil {
		return
	}
	defer func() { h.check(loader.Close()) }()
	symbols, err := loader.DynamicSymbols()
	h.check(err)
	// A loader exports the same table getters that it wants from a driver.
	source, _ := sources.ReadFile("csrc/ze.c")
	flags := []string{"-DSIM_DRIVER"}
	for _, symbol := range symbols {
		if table, ok := strings.CutSuffix(symbol.Name, "ProcAddrTable"); ok && !strings.Contains(string(source),
			"TABLE("+table+",") {
			flags = append(flags, "-Wl,--defsym="+symbol.Name+"=sim_empty_table")
		}
	}
	for _, driver := range []string{"libze_intel_gpu.so.1", "libze_intel_npu.so.1"} {
		h.Library("/usr/lib64/"+driver, driver, "ze.c", flags...)
	}
}
