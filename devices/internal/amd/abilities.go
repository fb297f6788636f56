package amd

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
)

// wholeMode is the compute partition mode of a card that is not split.
const wholeMode = "SPX"

// modes returns the compute modes that split a card.
func (b backend) modes(address string, nodes []node) []devices.Template {
	var dies, units int
	for _, n := range nodes {
		dies += int(n.properties["num_xcc"])
		units += n.computeUnits()
	}
	var modes []devices.Template
	available := b.host.System.Text(host.PCIDir(address) + "/available_compute_partition")
	for mode := range strings.SplitSeq(available, ",") {
		mode = strings.TrimSpace(mode)
		yields := map[string]int{"DPX": 2, "TPX": 3, "QPX": 4, "CPX": dies}[mode]
		if yields < 2 {
			continue
		}
		template := devices.Template{
			Name: mode, ComputeUnits: units / yields, Fits: new(0), Together: true, Yields: yields,
		}
		if len(nodes) == 1 {
			template.Fits = new(yields)
		}
		modes = append(modes, template)
	}
	return modes
}

func (b backend) Templates(gpu devices.Device) ([]devices.Template, error) {
	return b.modes(gpu.PCI.Address, b.cards()[gpu.PCI.Address]), nil
}

func (b backend) CreatePartitions(gpu devices.Device, mode string, _ int) error {
	return b.host.Set(host.PCIDir(gpu.PCI.Address)+"/current_compute_partition", mode)
}

func (b backend) Rejoin(gpu devices.Device) error { return b.CreatePartitions(gpu, wholeMode, 1) }

func (b backend) Links(among []devices.Device) ([]devices.Link, error) {
	const typeXGMI, flagsNoAtomics = 11, 0b1100
	cards := b.cards()
	// A card's first node stands for the card.
	ioLinks := make([][]properties, len(among))
	for i, gpu := range among {
		if nodes := cards[gpu.PCI.Address]; len(nodes) > 0 {
			ioLinks[i] = nodes[0].children(b.host.System, "io_links")
		}
	}
	return host.LinkPairs(among, func(from, to int) (devices.Link, bool) {
		// A link to a split card is listed once for each of its partitions. The fastest counts.
		var best properties
		for _, link := range ioLinks[from] {
			isEnd := func(n node) bool { return n.id == link["node_to"] }
			if link["type"] == typeXGMI && slices.ContainsFunc(cards[among[to].PCI.Address], isEnd) &&
				link["max_bandwidth"] >= best["max_bandwidth"] {
				best = link
			}
		}
		link := devices.Link{Fabric: "XGMI", BytesPerSecond: best["max_bandwidth"] * 1e6}
		link.Capabilities = []devices.Capability{devices.PeerAccess}
		if best["flags"]&flagsNoAtomics == 0 {
			link.Capabilities = append(link.Capabilities, devices.PeerAtomics)
		}
		return link, best != nil
	}), nil
}

func (b backend) Measure(of []devices.Device) ([]devices.Reading, error) {
	var readings []devices.Reading
	cards := b.cards()
	for _, gpu := range of {
		dir := host.PCIDir(gpu.PCI.Address)
		reading := devices.Reading{Device: gpu.Name}
		if percent, ok := b.host.System.Int(dir + "/gpu_busy_percent"); ok {
			reading.Utilization = new(float64(percent) / 100)
		}
		if used, ok := b.host.System.Int(dir + "/mem_info_vram_used"); ok {
			reading.MemoryUsedBytes = new(uint64(used))
		}
		b.host.ReadSensors(dir, &reading)
		// The memory controller's block has the errors of the card's memory.
		for _, file := range b.host.System.Glob(dir+"/ras/umc_err_count", dir+"/ras/aca_umc") {
			if counts := host.ParseNumbers(b.host.System.Text(file)); len(counts) > 0 {
				reading.ECCErrors = &devices.MemoryErrors{Corrected: counts["ce:"], Uncorrected: counts["ue:"]}
			}
		}
		for _, n := range cards[gpu.PCI.Address] {
			reading.Processes = append(reading.Processes, b.processes(n)...)
		}
		readings = append(readings, reading)
	}
	return readings, nil
}

// processes are those that hold memory on the node. KFD gives every process a file for every node.
func (b backend) processes(n node) []devices.Process {
	var found []devices.Process
	for _, file := range b.host.System.Glob(kfdDir + "/proc/[0-9]*/vram_" + b.host.System.Text(n.dir+"/gpu_id")) {
		pid, err := strconv.Atoi(path.Base(path.Dir(file)))
		if used, _ := b.host.System.Int(file); err == nil && used > 0 {
			found = append(found, devices.Process{PID: pid, MemoryBytes: new(uint64(used))})
		}
	}
	return found
}
