package nvidia

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
)

// templateName states a GPU instance's slices and its memory in GB, then maybe attributes such as +me.
var templateName = regexp.MustCompile(`^([1-8])g\.(\d+)gb([+-](me|me\.all|gfx))*$`)

// SpellTemplate catches a typo before MIG mode is on, when some drivers do not list the templates yet.
func (b *backend) SpellTemplate(gpu devices.Device, template string) (string, error) {
	template = strings.ToLower(template)
	stated := templateName.FindStringSubmatch(template)
	if stated == nil {
		return "", errors.New("a MIG template is written like 1g.10gb or 1g.10gb+me")
	}
	computeSlices, _ := strconv.ParseFloat(stated[1], 64)
	size, _ := strconv.ParseFloat(stated[2], 64)
	total := float64(gpu.MemoryBytes) / (1 << 30)
	// An instance has a power of two of the memory's eighths, and no fewer than it has compute slices.
	var sizes []string
	for eighths := 1.0; eighths <= 8; eighths *= 2 {
		if eighths < computeSlices {
			continue
		}
		// Names round, and count what the driver reserves.
		share := total * eighths / 8
		if total == 0 || math.Abs(size-share) <= max(0.75, share*0.04) {
			return template, nil
		}
		sizes = append(sizes, fmt.Sprintf("%sg.%.0fgb", stated[1], share))
	}
	return "", fmt.Errorf("with %.0f GB of memory, its sizes can only be near %s", total, strings.Join(sizes, ", "))
}
