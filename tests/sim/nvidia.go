package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// NVIDIA is a host with H100s.
type NVIDIA struct {
	// Version is that of the driver, 550.163.01 if empty.
	Version string `toml:"version"`
	// Layout is where the files are: ubuntu (the default), debian, rhel, cluster, container, wsl,
	// or one of nvidiaSystems.
	Layout string `toml:"layout"`
	GPUs   int    `toml:"gpus"`
	// Lost are the indexes of GPUs that have fallen off the bus.
	Lost []int `toml:"lost"`
	// Consumer makes them GeForce cards.
	Consumer bool `toml:"consumer"`
	// Fabric adds NVSwitch, IMEX, InfiniBand and GDS nodes.
	Fabric bool `toml:"fabric"`
	// Limits gives NVML the calls that limit a cgroup's memory.
	Limits bool `toml:"limits"`
	// Bridged joins each pair of GPUs with NVLink bridges.
	Bridged bool  `toml:"bridged"`
	MIG     []MIG `toml:"mig"`
}

// MIG is one MIG device, which puts its GPU into MIG mode.
type MIG struct {
	GPU         int    `toml:"gpu"`
	Slot        int    `toml:"slot"`
	GPUInstance int    `toml:"gpu_instance"`
	Profile     string `toml:"profile"`
}

const (
	nvidiaMajor     = 195
	nvidiaUVMMajor  = 508
	nvidiaCapsMajor = 511
)

// DriverVersion is the scenario's version.
func (n NVIDIA) DriverVersion() string { return cmp.Or(n.Version, "550.163.01") }

// Minor returns a GPU's minor, which on real boards is seldom its index.
func (n NVIDIA) Minor(index int) int {
	minor := (index + 3) % n.GPUs
	if minor >= 254 {
		return minor + 2 // those two are the control nodes
	}
	return minor
}

// UUID returns a GPU's UUID.
func (NVIDIA) UUID(index int) string {
	return fmt.Sprintf("GPU-%08x-1b2c-4d3e-8f40-a1b2c3d4e5f6", 0xabc00000+index)
}

// Address returns a GPU's PCI address.
func (NVIDIA) Address(index int) string {
	return fmt.Sprintf("%04x:%02x:00.0", index/16, 0x1a+index%16*2)
}

func (n NVIDIA) build(h *Host) {
	n.InstallDriver(h, n.DriverVersion())
	set := func(key string, value int) { h.Set("nvidia", key, fmt.Sprint(value)) }
	set("count", n.GPUs)
	set("cuda", 12040)
	if n.Fabric {
		set("nvlink", 2)
	} else if n.Bridged {
		set("nvlink", 1)
	}
	for index := range n.GPUs {
		n.buildGPU(h, index)
	}
	if n.Layout == "wsl" {
		set("wsl", 1)
		h.Node("/dev/dxg", 10, 127)
		return
	}
	n.LoadModule(h, n.DriverVersion())
	h.Mkdir("/sys/module/nvidia_modeset")
	h.Write("/proc/driver/nvidia/params",
		"ModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 0\nDeviceFileMode: 438\n")
	h.Write("/proc/devices",
		fmt.Sprintf("Character devices:\n  1 mem\n195 nvidia\n195 nvidiactl\n"+
			"%d nvidia-uvm\n%d nvidia-caps\n\nBlock devices:\n259 blkext\n", nvidiaUVMMajor, nvidiaCapsMajor))
	h.Node("/dev/nvidiactl", nvidiaMajor, 255)
	h.Node("/dev/nvidia-modeset", nvidiaMajor, 254)
	h.Node("/dev/nvidia-uvm", nvidiaUVMMajor, 0)
	h.Node("/dev/nvidia-uvm-tools", nvidiaUVMMajor, 1)
	n.buildMIG(h)
	if n.Fabric {
		for i, name := range strings.Fields(`nvidia-nvswitch0 nvidia-nvswitch1 nvidia-nvswitchctl nvidia-fs0
			gdrdrv infiniband/uverbs0 infiniband/rdma_cm
			nvidia-caps-imex-channels/channel0 nvidia-caps-imex-channels/channel7`) {
			h.Node("/dev/"+name, 509, i)
		}
	}
}

// LoadModule makes this version the running one, as a reboot does.
func (NVIDIA) LoadModule(h *Host, version string) {
	h.Write("/sys/module/nvidia/version", version+"\n")
}

func (n NVIDIA) buildGPU(h *Host, index int) {
	state := map[string]string{
		"uuid": n.UUID(index), "name": "NVIDIA H100 80GB HBM3", "vbios": "96.00.74.00.01", "memory_mib": "81559",
		"brand": "14",
		"cores": "16896", "compute_capability": "90", "pcie_generation": "5", "pcie_width": "16", "mig_mode": "0",
		"bus_id": "0000" + strings.ToUpper(n.Address(index)), "minor": fmt.Sprint(n.Minor(index)),
	}
	if n.Consumer {
		state["name"], state["brand"], state["memory_mib"] = "NVIDIA GeForce RTX 4090", "5", "24564"
		state["cores"], state["compute_capability"] = "16384", "89"
		delete(state, "mig_mode")
	}
	if slices.Contains(n.Lost, index) {
		state["lost"] = "1"
	}
	if n.Layout == "wsl" {
		delete(state, "minor")
	} else {
		// Each pair of GPUs is behind one PCIe switch, and each half of them on one socket.
		bridges := []string{fmt.Sprintf("%04x:00:%02x.0", index/16, 1+index%16/2),
			fmt.Sprintf("%04x:%02x:00.0", index/16, 0x80+index%16/2)}
		dir := h.PCI(PCIFunction{Address: n.Address(index), Vendor: 0x10de, Device: 0x2330, Class: 0x030200,
			Driver: "nvidia", NUMANode: index * 2 / n.GPUs, Bridges: bridges})
		h.DRM(dir, "pci-"+n.Address(index))
		h.Node(fmt.Sprint("/dev/nvidia", n.Minor(index)), nvidiaMajor, n.Minor(index))
	}
	for key, value := range state {
		h.Set("nvidia", fmt.Sprintf("gpu%d.%s", index, key), value)
	}
}

// CapabilityMinor numbers the capability nodes as the driver does.
// A compute instance of -1 means the GPU instance itself.
func (NVIDIA) CapabilityMinor(gpuMinor, gpuInstance, computeInstance int) int {
	return 3 + gpuMinor*135 + gpuInstance*9 + computeInstance + 1
}

func (n NVIDIA) buildMIG(h *Host) {
	var minors strings.Builder
	minors.WriteString("config 1\nmonitor 2\n")
	// The driver has them for 32 GPUs. A larger host gets more only where it needs them.
	known := min(n.GPUs, 32)
	for _, mig := range n.MIG {
		known = max(known, n.Minor(mig.GPU)+1)
	}
	for gpu := range known {
		for gi := range 15 {
			fmt.Fprintf(&minors, "gpu%d/gi%d/access %d\n", gpu, gi, n.CapabilityMinor(gpu, gi, -1))
			for ci := range 8 {
				fmt.Fprintf(&minors, "gpu%d/gi%d/ci%d/access %d\n", gpu, gi, ci, n.CapabilityMinor(gpu, gi, ci))
			}
		}
	}
	h.Write("/proc/driver/nvidia-caps/mig-minors", minors.String())
	nodes := []int{1, 2}
	for _, mig := range n.MIG {
		var computeSlices, gigabytes int
		_, err := fmt.Sscanf(mig.Profile, "%dg.%dgb", &computeSlices, &gigabytes)
		h.check(err)
		h.Set("nvidia", fmt.Sprintf("gpu%d.mig_mode", mig.GPU), "1")
		h.Set("nvidia", fmt.Sprintf("gpu%d.gi%d", mig.GPU, mig.GPUInstance), mig.Profile)
		for key, value := range map[string]string{
			"uuid": fmt.Sprintf("MIG-%04x%04x-77aa-5b3e-9c11-0f1e2d3c4b5a", mig.GPU, mig.GPUInstance),
			"name": "NVIDIA H100 80GB HBM3 MIG " + mig.Profile,
			"gi":   fmt.Sprint(mig.GPUInstance), "ci": "0", "memory_mib": fmt.Sprint(gigabytes*1024 - 256),
			"multiprocessors": fmt.Sprint(computeSlices * 16),
		} {
			h.Set("nvidia", fmt.Sprintf("gpu%d.mig%d.%s", mig.GPU, mig.Slot, key), value)
		}
		nodes = append(nodes, n.CapabilityMinor(n.Minor(mig.GPU), mig.GPUInstance, -1),
			n.CapabilityMinor(n.Minor(mig.GPU), mig.GPUInstance, 0))
	}
	for _, minor := range nodes {
		h.Node(fmt.Sprint("/dev/nvidia-caps/nvidia-cap", minor), nvidiaCapsMajor, minor)
	}
}
