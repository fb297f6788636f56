package topology

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

type pathName struct {
	path           devices.Path
	label, meaning string
}

// busPaths are in order from nearest to farthest.
var busPaths = []pathName{
	{devices.SameBoard, "BRD", "on one board"},
	{devices.OneSwitch, "PIX", "through one PCIe switch"},
	{devices.ManySwitches, "PXB", "through several PCIe switches"},
	{devices.HostBridge, "PHB", "through a host bridge"},
	{devices.SameNUMA, "NODE", "within a NUMA node"},
	{devices.AcrossNUMA, "SYS", "across NUMA nodes"},
	{devices.UnknownPath, "?", "not known"},
}

// rankOf returns a path's index in busPaths. One that a driver made up ranks as not known.
func rankOf(path devices.Path) int {
	return slices.IndexFunc(busPaths, func(p pathName) bool { return p.path == path || p.path == devices.UnknownPath })
}

// Label is a link in one word.
func Label(link devices.Link) string {
	if link.Fabric != "" && link.Count > 0 {
		return fmt.Sprintf("%s:%d", link.Fabric, link.Count)
	} else if link.Fabric != "" {
		return link.Fabric
	}
	return busPaths[rankOf(link.Path)].label
}

// Legend explains each label that the graph's links have: first the fabrics, then the bus paths.
func (g Graph) Legend() (lines []string) {
	labels := map[string]bool{}
	for link := range g.Links {
		labels[Label(link)] = true
		if link.Fabric == "" {
			continue
		}
		if line := Label(link) + ": " + fabricDetails(link); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, p := range busPaths {
		if labels[p.label] {
			lines = append(lines, p.label+": "+p.meaning)
		}
	}
	return lines
}

// fabricDetails is what Label leaves out of a fabric link.
func fabricDetails(link devices.Link) string {
	details := []string{"direct"}
	if link.Switched {
		details[0] = "through switches"
	}
	if link.Version != "" {
		details = append(details, "version "+link.Version)
	}
	if link.BytesPerSecond > 0 {
		details = append(details, fmt.Sprintf("%.0f GB/s", float64(link.BytesPerSecond)/1e9))
	}
	if link.LatencyNanoseconds > 0 {
		details = append(details, fmt.Sprintf("%d ns", link.LatencyNanoseconds))
	}
	if link.Hops == 1 {
		details = append(details, "1 hop")
	} else if link.Hops > 1 {
		details = append(details, fmt.Sprintf("%d hops", link.Hops))
	}
	return strings.Join(append(details, lists.Strings(link.Capabilities)...), ", ")
}

// dotString quotes lines of text as one string of Graphviz, without an empty last line.
func dotString(lines ...string) string {
	joined := strings.TrimSuffix(strings.Join(lists.Map(lines, text.Line), "\n"), "\n")
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(joined) + `"`
}

// Dot draws the graph for Graphviz: the PCI tree in grey, and fabrics in bold.
func (g Graph) Dot() string {
	var out strings.Builder
	// Devices share bridges and switches, and each is drawn once.
	written := map[string]bool{}
	write := func(format string, args ...any) {
		if line := fmt.Sprintf("  "+format+";\n", args...); !written[line] {
			written[line] = true
			out.WriteString(line)
		}
	}
	for i, device := range g.Devices {
		name := dotString(device.QualifiedName())
		write("%s [shape=box, label=%s]", name, dotString(device.QualifiedName(), device.Model))
		var chain []string
		if device.NUMANode != nil {
			chain = append(chain, fmt.Sprint("NUMA ", *device.NUMANode))
		}
		if device.PCI != nil && device.PCI.Root != "" {
			chain = append(append(chain, device.PCI.Root), device.PCI.Bridges...)
		}
		for j, below := range append(chain, device.QualifiedName())[1:] {
			write("%s -- %s [color=grey]", dotString(chain[j]), dotString(below))
		}
		for j := i + 1; j < len(g.Devices); j++ {
			link := g.Link(i, j)
			if link.Fabric == "" && link.Path != devices.SameBoard {
				continue
			}
			other := dotString(link.To)
			if hub := dotString(link.Fabric + " switches"); link.Switched {
				write("%s [shape=diamond]", hub)
				write("%s -- %s [style=bold]", name, hub)
				write("%s -- %s [style=bold]", other, hub)
			} else {
				write("%s -- %s [style=bold, constraint=false, label=%s]", name, other, dotString(Label(link)))
			}
		}
	}
	return "graph topology {\n" + out.String() + "}\n"
}

// WriteJSON writes what `davit topo --json` prints, one link at a time. It leaves failed writes to out.
func (g Graph) WriteJSON(out io.Writer) {
	all, _ := json.MarshalIndent(g.Devices, "  ", "  ")
	fmt.Fprintf(out, "{\n  \"version\": 1,\n  \"devices\": %s,\n  \"links\": [", all)
	separator, end := "", "]"
	for link := range g.Links {
		one, _ := json.MarshalIndent(link, "    ", "  ")
		fmt.Fprintf(out, "%s\n    %s", separator, one)
		separator, end = ",", "\n  ]"
	}
	fmt.Fprintf(out, "%s\n}\n", end)
}
