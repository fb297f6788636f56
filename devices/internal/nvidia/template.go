package nvidia

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
)

// A GPU's memory has this many slices, and none has more compute slices.
const eighths = 8

func (p gpuProfile) template() string { return strings.TrimPrefix(dl.String(p.Name[:]), "MIG ") }

// profiles returns none on drivers that tell them only in MIG mode.
func (n *nvml) profiles(gpu handle) []gpuProfile {
	var all []gpuProfile
	for number := range uint32(gpuProfiles) {
		p := gpuProfile{Version: gpuProfileVersion}
		if n.mig.gpuProfile != nil && n.mig.gpuProfile(gpu, number, &p) == success {
			all = append(all, p)
		} else if old, ok := n.mig.gpuProfileV1.of(gpu, number); ok {
			total, _, _ := n.memoryOf(gpu)
			all = append(all, old.named(number, total))
		}
	}
	return all
}

// named gives a profile the name that nvidia-smi shows for it.
func (old gpuProfileV1) named(number uint32, totalBytes uint64) gpuProfile {
	gigabytes := math.Ceil(float64(totalBytes) / (1 << 30))
	name := fmt.Sprintf("%dg.%.0fgb", old.Slices, math.Round(memoryShare(old.MemoryMiB, totalBytes)*gigabytes))
	if number == profileOneWithMedia || number == profileTwoWithMedia {
		name += "+me"
	}
	p := gpuProfile{profileCounts: old.profileCounts, MemoryMiB: old.MemoryMiB}
	copy(p.Name[:], name)
	return p
}

// memoryShare rounds to whole slices, because an instance gets a little less than those hold.
func memoryShare(mebibytes, totalBytes uint64) float64 {
	if totalBytes == 0 {
		return 0
	}
	return math.Round(float64(mebibytes<<20)/float64(totalBytes)*eighths) / eighths
}

func (b *backend) Templates(gpu devices.Device) (templates []devices.Template, err error) {
	err = b.withGPU(gpu, func(h handle) error {
		profiles := b.nvml.profiles(h)
		computeSlices := uint32(1)
		for _, p := range profiles {
			computeSlices = max(computeSlices, p.Slices)
		}
		for _, p := range profiles {
			t := devices.Template{
				Name: p.template(), MemoryBytes: p.MemoryMiB << 20, ComputeUnits: int(p.Multiprocessors),
				Most: int(p.Most),
			}
			t.Takes.Compute = float64(p.Slices) / float64(computeSlices)
			t.Takes.Memory = memoryShare(p.MemoryMiB, gpu.MemoryBytes)
			if !gpu.Split {
				t.Fits = new(t.Most)
			} else if fits, ok := b.nvml.mig.capacity.of(h, p.ID); ok {
				t.Fits = new(int(fits))
			}
			templates = append(templates, t)
		}
		return nil
	})
	return templates, err
}

// GuessTemplate catches a typo before MIG mode is on, when some drivers do not list the templates yet.
func (b *backend) GuessTemplate(gpu devices.Device, name string) (devices.Template, error) {
	// templateName states a GPU instance's slices and its memory in GB, then maybe attributes such as +me.
	templateName := regexp.MustCompile(`^([1-8])g\.(\d+)gb([+-](me|me\.all|gfx))*$`)
	t := devices.Template{Name: strings.ToLower(name)}
	stated := templateName.FindStringSubmatch(t.Name)
	if stated == nil {
		return t, errors.New("a MIG template is written like 1g.10gb or 1g.10gb+me")
	}
	computeSlices, _ := strconv.ParseFloat(stated[1], 64)
	size, _ := strconv.ParseFloat(stated[2], 64)
	total := float64(gpu.MemoryBytes) / (1 << 30)
	if total == 0 {
		return t, nil
	}
	// An instance has a power of two of the memory's slices, and no fewer than it has compute slices.
	var sizes []string
	for memorySlices := 1.0; memorySlices <= eighths; memorySlices *= 2 {
		if memorySlices < computeSlices {
			continue
		}
		// Names round, and count what the driver reserves.
		share := memorySlices / eighths
		if math.Abs(size-share*total) <= max(0.75, share*total*0.04) {
			t.Takes = devices.Shares{Compute: computeSlices / eighths, Memory: share}
			return t, nil
		}
		sizes = append(sizes, fmt.Sprintf("%sg.%.0fgb", stated[1], share*total))
	}
	return t, fmt.Errorf("with %.0f GB of memory, its sizes can only be near %s", total, strings.Join(sizes, ", "))
}
