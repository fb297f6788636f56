package nvidia

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// This file makes a Jetson's kind from its manifests, the CSV files in which JetPack lists the driver.

const manifestDir = "/etc/nvidia-container-runtime/host-files-for-container.d"

var manifestRule = rules.Manifests{Dir: manifestDir, Names: words("devices.csv drivers.csv l4t.csv")}

// manifests are a host's CSV files: the usual ones, which every container gets, and further ones, given on request.
type manifests struct {
	usual, further []resolve.Manifest
}

func (b *backend) readManifests() (m manifests, err error) {
	m.usual, m.further, err = resolve.Manifests(string(b.host.Driver), manifestRule)
	if err == nil && len(m.usual) == 0 {
		err = fmt.Errorf("this is a Jetson, but %s has none of %s, which list its driver; restore them from JetPack",
			manifestDir, strings.Join(manifestRule.Names, ", "))
	}
	return m, err
}

func (m manifests) all() []resolve.Manifest { return slices.Concat(m.usual, m.further) }

// patternsIn returns the paths of the entries that match.
func patternsIn(all []resolve.Manifest, matches func(resolve.ManifestEntry) bool) (patterns []string) {
	for _, m := range all {
		for _, entry := range lists.Filter(m.Entries, matches) {
			patterns = append(patterns, entry.Pattern)
		}
	}
	return patterns
}

func isNode(e resolve.ManifestEntry) bool { return e.InDev() && e.Type != resolve.DirEntry }

// jetson completes the GPUs with what the manifests list.
func (b *backend) jetson(all []devices.Device) (devices.Found, error) {
	m, err := b.readManifests()
	if err != nil {
		return devices.Found{}, err
	}
	for _, file := range m.all() {
		for _, mistake := range file.Mistakes {
			slog.Warn(mistake)
		}
	}
	kind := newKind()
	if b.needsUVM() {
		kind.Shared.Nodes = b.controlNodes()
		kind.Optional = b.optionalNodes()
	}
	b.addListedNodes(&kind, all, m)
	kind.Rules = b.jetsonRules(all, m)
	kind.Rules.Needs = needs(kind, all, b.needsUVM() && b.hasCUDA())
	return devices.Found{Kind: kind, Devices: all}, nil
}

// needsUVM reports whether a GPU has the kernel driver of the cards. Before Thor, that serves only the display.
func (b *backend) needsUVM() bool { return !b.hasNVGPU() || len(b.boundCards()) > 0 }

func (b *backend) jetsonRules(all []devices.Device, m manifests) rules.Rules {
	isLinkDir := func(e resolve.ManifestEntry) bool { return e.InDev() && e.Type == resolve.DirEntry }
	r := rules.Rules{
		Format:    rules.ManifestFormat,
		Manifests: new(manifestRule),
		Files:     []rules.Search{{Type: rules.RegularFile, Dirs: words("/etc"), Names: words("nv_tegra_release")}},
		Links: []rules.Link{
			{Path: "libcuda.so", Target: cudaName},
			{Path: "libGLX_indirect.so.0", Target: "libGLX_nvidia.so.0"},
			{Path: "libnvidia-opticalflow.so", Target: "libnvidia-opticalflow.so.1"},
		},
		// Images for other releases have leftovers in the directories that those releases use.
		StaleDirs: text.JoinEach([]string{rules.LibDirVar}, "nvidia", "tegra", "tegra-egl"),
		NodeLinks: patternsIn(m.usual, isLinkDir),
		Facts:     facts(all),
	}
	// A host may lack CUDA on purpose. If it has libcuda now, require it: it goes missing only during an upgrade.
	if b.hasCUDA() {
		r.Manifests.Witness = cudaName
	}
	gpu, _ := lists.Find(all, devices.Device.Usable)
	// The hook finds no version of this driver in sysfs.
	for _, set := range r.Facts {
		if gpu.DriverVersion != "" {
			set.Values["driver"] = gpu.DriverVersion
		}
	}
	if cuda := gpu.Properties[propertyCUDA]; cuda != "" && !slices.ContainsFunc(all, refusesForwardCompatibility) {
		r.Newer = forwardCompatibility("CUDA Version")
		r.Newer.Above = cuda
		if slices.ContainsFunc(all, func(d devices.Device) bool { return strings.Contains(d.Model, "Orin (nvgpu)") }) {
			r.Newer.Dir += "_orin"
		}
	}
	return r
}

func (b *backend) hasCUDA() bool {
	_, found := b.findLibrary(cudaName)
	return found || b.host.Driver.Exists(multiarchDir+"/tegra/"+cudaName)
}

// addJetsonFootprint adds the manifests and all that they list, which a plain spec depends on.
func (b *backend) addJetsonFootprint(f *host.Footprint) {
	if !b.isTegra() {
		return
	}
	m, _ := b.readManifests() // discovery reports that
	f.Drivers = append(f.Drivers, nvgpuModule)
	f.Nodes = slices.Concat(f.Nodes, nvgpuNodes, patternsIn(m.all(), isNode))
	isFile := func(e resolve.ManifestEntry) bool { return !e.InDev() }
	f.Files = slices.Concat(f.Files, []string{releaseFile, manifestDir + "/*"}, patternsIn(m.usual, isFile))
}

// checkJetson runs doctor's checks for a Jetson. nvmlErr is the error from starting NVML, if any.
func (b *backend) checkJetson(nvmlErr error) []devices.Concern {
	var concerns []devices.Concern
	m, _ := b.readManifests() // discovery reports that
	for _, file := range m.all() {
		for _, mistake := range file.Mistakes {
			concerns = append(concerns, devices.Concern{
				ID: "jetson-list", Minor: true, Problem: mistake,
				Fixes: [][]string{{"editor", b.host.Driver.Path(file.Path)}},
			})
		}
	}
	if trouble := nvmlTrouble(nvmlErr); trouble != "" {
		concerns = append(concerns, devices.Concern{
			ID: "jetson-nvml", Minor: true, Problem: trouble, Fixes: [][]string{{"nvidia-smi"}, {"dmesg"}},
		})
	}
	if !b.hasCUDA() {
		return append(concerns, b.missingPart(cudaName, "CUDA", "run ldconfig"))
	}
	if b.needsUVM() {
		concerns = append(concerns, b.checkUVM()...)
	}
	return concerns
}
