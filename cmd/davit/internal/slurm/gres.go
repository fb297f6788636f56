// Package slurm owns the description of a host's devices as Slurm's generic resources, in the syntax of gres.conf(5).
package slurm

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Slurm's own limits.
const (
	maxDevices = 1024
	maxLinks   = 1023
)

// gpuName is the one resource for which Slurm sets the vendors' variables.
const gpuName = "gpu"

// resource is one line of gres.conf.
type resource struct {
	device devices.Device
	// whole is the device itself, or the one that it is a partition of.
	whole devices.Device
	roots devices.Roots
}

// GresConf returns a gres.conf with the members of each kind's `all`. A resource is named for its kind's class.
func GresConf(inventory devices.Inventory, graph topology.Graph) (string, error) {
	byName := map[string][]resource{}
	for _, kind := range inventory.Kinds {
		name := word(path.Base(kind.Name))
		if earlier := byName[name]; len(earlier) > 0 {
			slog.Warn(fmt.Sprintf("Slurm numbers %s and %s as one resource, %s; choose one with --kind",
				earlier[0].device.Kind, kind.Name, name))
		}
		all := inventory.OfKind(kind.Name)
		for _, device := range cdi.MembersOfAll(all) {
			if len(device.Nodes) == 0 {
				slog.Warn(device.QualifiedName() + " has no device node, so it is left out")
				continue
			}
			byName[name] = append(byName[name], resource{device, graph.Devices[graph.IndexOf(device)], kind.Roots})
		}
	}
	var body strings.Builder
	var counts []string
	names := slices.Sorted(maps.Keys(byName))
	for _, name := range names {
		lines, err := describe(name, byName[name], graph)
		if err != nil {
			return "", err
		}
		body.WriteString(lines)
		counts = append(counts, countByType(name, byName[name])...)
	}
	if len(names) == 0 {
		return "", nil
	}
	return fmt.Sprintf("# In slurm.conf: GresTypes=%s\n# On this node's line there: Gres=%s\nAutoDetect=off\n%s",
		strings.Join(names, ","), strings.Join(counts, ","), body.String()), nil
}

// describe returns the lines of the resources with one name.
func describe(name string, all []resource, graph topology.Graph) (string, error) {
	if len(all) > maxDevices {
		return "", fmt.Errorf("the host has %d resources named %s, and Slurm takes %d; hide some", len(all), name, maxDevices)
	}
	sockets := readSockets(hostfs.FS(all[0].roots.System))
	flags := envFlags(all)
	places := lists.Map(all, func(r resource) int { return graph.IndexOf(r.device) })
	var out strings.Builder
	for i, r := range all {
		files, err := r.files()
		if err != nil {
			return "", err
		}
		fields := []string{"Name=" + name, "Type=" + r.typeName(), files}
		if r.whole.PCI != nil {
			if cores := sockets.coresNear(r.whole.PCI.CPUs); cores != "" {
				fields = append(fields, "Cores="+cores)
			}
		}
		// Slurm also takes the order of GPUs from this, so it is there without any fabric too.
		links := make([]string, len(all))
		for j, other := range all {
			count := 0
			if link := graph.Link(places[i], places[j]); i == j {
				count = -1
			} else if link.Fabric != "" && r.device.Partition == nil && other.device.Partition == nil {
				count = min(max(link.Count, 1), maxLinks)
			}
			links[j] = strconv.Itoa(count)
		}
		fields = append(fields, "Links="+strings.Join(links, ","))
		if name == gpuName {
			fields = append(fields, "Flags="+flags)
		}
		fmt.Fprintln(&out, strings.Join(fields, " "))
	}
	return out.String(), nil
}

// files names the node that Slurm keeps from other jobs: the first one that is no DRM node, or else the render node.
// A partition that shares its parent's node, as with MIG, is told apart by further ones.
func (r resource) files() (string, error) {
	nodes := lists.Filter(r.device.Nodes, func(node string) bool { return path.Dir(node) != "/dev/dri" })
	if len(nodes) == 0 {
		isRender := func(node string) bool { return strings.HasPrefix(node, "/dev/dri/renderD") }
		render, _ := lists.Find(r.device.Nodes, isRender)
		nodes = []string{cmp.Or(render, r.device.Nodes[0])}
	}
	if r.device.Partition == nil {
		nodes = nodes[:1]
	}
	paths := lists.Map(nodes, func(node string) string { return path.Join(r.roots.Dev, node) })
	if odd, found := lists.Find(paths, unsafeInPath.MatchString); found {
		return "", fmt.Errorf("gres.conf cannot name %q; hide %s", odd, r.device.QualifiedName())
	}
	if len(paths) > 1 {
		return "MultipleFiles=" + strings.Join(paths, ","), nil
	}
	return "File=" + paths[0], nil
}

// typeName follows Slurm's own detection: nvidia_h100_80gb_hbm3, and for a partition nvidia_h100_80gb_hbm3_1g.10gb.
func (r resource) typeName() string {
	name := cmp.Or(word(r.whole.Model), word(r.device.Kind))
	if p := r.device.Partition; p != nil {
		return word(name + " " + cmp.Or(p.Template, p.Type))
	}
	return name
}

var (
	unsafeInWord = regexp.MustCompile(`[^a-z0-9.+-]+`)
	unsafeInPath = regexp.MustCompile(`[^\w/.:+@-]`)
)

// word spells a driver's text so that neither gres.conf nor --gres takes any of it for syntax.
func word(text string) string {
	return strings.Trim(unsafeInWord.ReplaceAllString(strings.ToLower(text), "_"), "_")
}

// envFlags choose the variables that a job gets. Slurm wants the same flags on all GPUs of a node.
func envFlags(all []resource) string {
	var flags []string
	for _, vendor := range []string{"nvidia", "amd", "intel"} {
		if slices.ContainsFunc(all, func(r resource) bool { return strings.HasPrefix(r.device.Kind, vendor+".") }) {
			flags = append(flags, vendor+"_gpu_env")
		}
	}
	return cmp.Or(strings.Join(flags, ","), "no_gpu_env")
}

// countByType returns the entries of a node's Gres= in slurm.conf.
func countByType(name string, all []resource) []string {
	counts := map[string]int{}
	for _, r := range all {
		counts[r.typeName()]++
	}
	return lists.Map(slices.Sorted(maps.Keys(counts)), func(typeName string) string {
		return fmt.Sprintf("%s:%s:%d", name, typeName, counts[typeName])
	})
}
