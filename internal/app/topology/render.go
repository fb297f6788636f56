package topology

import (
	"fmt"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text"
)

// Legend explains the labels of bus paths, from nearest to farthest.
var Legend = []struct {
	Path           devices.Path
	Label, Meaning string
}{
	{devices.SameBoard, "BRD", "on one board"},
	{devices.OneSwitch, "PIX", "through one PCIe switch"},
	{devices.ManySwitches, "PXB", "through several PCIe switches"},
	{devices.HostBridge, "PHB", "through a host bridge"},
	{devices.SameNUMA, "NODE", "within a NUMA node"},
	{devices.AcrossNUMA, "SYS", "across NUMA nodes"},
	{devices.UnknownPath, "?", "not known"},
}

// Label is a link in one word.
func Label(link devices.Link) string {
	if link.Fabric != "" && link.Count > 0 {
		return fmt.Sprintf("%s:%d", link.Fabric, link.Count)
	} else if link.Fabric != "" {
		return link.Fabric
	}
	for _, entry := range Legend {
		if entry.Path == link.Path {
			return entry.Label
		}
	}
	return "?"
}

// Details is what Label leaves out of a fabric link.
func Details(link devices.Link) string {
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
	for _, capability := range link.Capabilities {
		details = append(details, string(capability))
	}
	return strings.Join(details, ", ")
}

// Dot draws the graph for Graphviz: the PCI tree in grey, and fabrics in bold.
func (g Graph) Dot() string {
	var out strings.Builder
	written := map[string]bool{}
	write := func(format string, words ...string) {
		quoted := make([]any, len(words))
		for i, word := range words {
			lines := strings.Split(word, "\x00")
			for j, line := range lines {
				lines[j] = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text.Line(line))
			}
			quoted[i] = `"` + strings.Join(lines, `\n`) + `"`
		}
		if line := fmt.Sprintf("  "+format+";\n", quoted...); !written[line] {
			written[line] = true
			out.WriteString(line)
		}
	}
	for i, device := range g.Devices {
		name := device.QualifiedName()
		write("%s [shape=box, label=%s]", name, strings.TrimSuffix(name+"\x00"+device.Model, "\x00"))
		var chain []string
		if device.NUMANode != nil {
			chain = append(chain, fmt.Sprint("NUMA ", *device.NUMANode))
		}
		if device.PCI != nil && device.PCI.Root != "" {
			chain = append(append(chain, device.PCI.Root), device.PCI.Bridges...)
		}
		for j, below := range append(chain, name)[1:] {
			write("%s -- %s [color=grey]", chain[j], below)
		}
		for _, link := range g.links[i][i+1:] {
			if hub := link.Fabric + " switches"; link.Switched {
				write("%s [shape=diamond]", hub)
				write("%s -- %s [style=bold]", link.From, hub)
				write("%s -- %s [style=bold]", link.To, hub)
			} else if link.Fabric != "" || link.Path == devices.SameBoard {
				write("%s -- %s [style=bold, constraint=false, label=%s]", link.From, link.To, Label(link))
			}
		}
	}
	return "graph topology {\n" + out.String() + "}\n"
}
