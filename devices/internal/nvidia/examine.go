package nvidia

import (
	"fmt"
	"slices"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// Examine runs NVIDIA's checks for doctor. If NVML does not start, discovery reports that, and the GPUs go unchecked.
func (b *backend) Examine() []devices.Concern {
	var gpus []handle
	err := b.start()
	if err == nil {
		var h handle
		var count uint32
		b.nvml.count(&count)
		for index := range count {
			if b.nvml.handleByIndex(index, &h) == success {
				gpus = append(gpus, h)
			}
		}
	}
	all := lists.Map(gpus, func(h handle) devices.Device { return devices.Device{Model: b.modelOf(h)} })
	if b.worksWithoutNVML(all) || err == nil && b.hasListedDriver(all) {
		return b.checkJetson(err)
	}
	return slices.Concat(b.checkParts(), b.checkFabricManager(gpus), b.checkPersistence(gpus), b.checkReadyState(gpus))
}

// checkPersistence suggests persistence mode only if NVML was slow to start. A laptop saves power with the mode off.
func (b *backend) checkPersistence(gpus []handle) []devices.Concern {
	const slow = 2 * time.Second
	isOff := func(h handle) bool {
		mode, known := b.nvml.persistence.of(h)
		return known && mode == 0
	}
	if b.startTook < slow || !slices.ContainsFunc(gpus, isOff) {
		return nil
	}
	return []devices.Concern{{
		ID: "persistence-mode", Minor: true,
		Problem: fmt.Sprintf("the driver took %.0f seconds to start, as it will for every program "+
			"that finds the GPUs idle, because persistence mode is off", b.startTook.Seconds()),
		Fixes: [][]string{{"nvidia-smi", "--persistence-mode=1"}, {"systemctl", "enable", "--now", "nvidia-persistenced"}},
	}}
}
