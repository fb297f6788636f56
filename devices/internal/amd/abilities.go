package amd

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
)

const wholeMode = "SPX"

// cardsOf returns the card of each device, without nodes if it is gone.
func (b backend) cardsOf(gpus ...devices.Device) []card {
	all, found := b.cards(), make([]card, len(gpus))
	for i, gpu := range gpus {
		found[i].address = gpu.PCI.Address
		if at := slices.IndexFunc(all, func(c card) bool { return c.address == gpu.PCI.Address }); at >= 0 {
			found[i] = all[at]
		}
	}
	return found
}

// modes returns the compute modes that split a card.
func (b backend) modes(c card) []devices.Template {
	var dies, units int
	for _, n := range c.nodes {
		dies += int(n.properties["num_xcc"])
		units += n.computeUnits()
	}
	var modes []devices.Template
	for mode := range strings.SplitSeq(b.host.System.Text(host.PCIDir(c.address)+"/available_compute_partition"), ",") {
		mode = strings.TrimSpace(mode)
		yields := map[string]int{"DPX": 2, "TPX": 3, "QPX": 4, "CPX": dies}[mode]
		if yields < 2 {
			continue
		}
		template := devices.Template{Name: mode, ComputeUnits: units / yields, Fits: new(0), Together: true, Yields: yields}
		if len(c.nodes) == 1 {
			template.Fits = new(yields)
		}
		modes = append(modes, template)
	}
	return modes
}

func (b backend) Templates(gpu devices.Device) ([]devices.Template, error) {
	return b.modes(b.cardsOf(gpu)[0]), nil
}

func (b backend) CreatePartitions(gpu devices.Device, mode string, _ int) error {
	return b.host.Set(host.PCIDir(gpu.PCI.Address)+"/current_compute_partition", mode)
}

func (b backend) Rejoin(gpu devices.Device) error { return b.CreatePartitions(gpu, wholeMode, 1) }

func (b backend) Links(among []devices.Device) ([]devices.Link, error) {
	const xgmi, noAtomics = 11, 0b1100
	cards, owner := b.cardsOf(among...), map[uint64]int{}
	for i, c := range cards {
		for _, n := range c.nodes {
			owner[n.id] = i
		}
	}
	var links []devices.Link
	for i, c := range cards {
		if len(c.nodes) == 0 {
			continue
		}
		// A link to a split card is listed once for each of its partitions.
		best := map[int]properties{}
		for _, link := range c.nodes[0].children(b.host.System, "io_links") {
			if peer, ok := owner[link["node_to"]]; ok && peer > i && link["type"] == xgmi && link["max_bandwidth"] >= best[peer]["max_bandwidth"] {
				best[peer] = link
			}
		}
		for peer := range cards {
			link, ok := best[peer]
			if !ok {
				continue
			}
			joined := devices.Link{
				From: among[i].Name, To: among[peer].Name, Fabric: "XGMI",
				BytesPerSecond: link["max_bandwidth"] * 1e6, Capabilities: []devices.Capability{devices.PeerAccess},
			}
			if link["flags"]&noAtomics == 0 {
				joined.Capabilities = append(joined.Capabilities, devices.PeerAtomics)
			}
			links = append(links, joined)
		}
	}
	return links, nil
}

func (b backend) Measure(of []devices.Device) ([]devices.Reading, error) {
	var readings []devices.Reading
	for i, c := range b.cardsOf(of...) {
		dir, reading := host.PCIDir(c.address), devices.Reading{Device: of[i].Name}
		if percent, ok := b.host.System.Int(dir + "/gpu_busy_percent"); ok {
			reading.Utilization = new(float64(percent) / 100)
		}
		if used, ok := b.host.System.Int(dir + "/mem_info_vram_used"); ok {
			reading.MemoryUsedBytes = new(uint64(used))
		}
		b.host.ReadSensors(dir, &reading)
		for _, n := range c.nodes {
			reading.Processes = append(reading.Processes, b.processes(n)...)
		}
		readings = append(readings, reading)
	}
	return readings, nil
}

// processes are those that hold memory on the node. KFD gives every process a file for every node.
func (b backend) processes(n node) []devices.Process {
	var found []devices.Process
	for _, file := range b.host.System.Glob(fmt.Sprintf("%s/proc/[0-9]*/vram_%s", kfdDir, b.host.System.Text(n.dir+"/gpu_id"))) {
		pid, err := strconv.Atoi(path.Base(path.Dir(file)))
		if used, _ := b.host.System.Int(file); err == nil && used > 0 {
			found = append(found, devices.Process{PID: pid, MemoryBytes: new(uint64(used))})
		}
	}
	return found
}
