package nvidia

import (
	"errors"
	"strings"

	"github.com/davit-project/davit/devices"
)

const persistencedSocket = "/run/nvidia-persistenced/socket"

var errFirstClient = errors.New("in a confidential VM a GPU starts only once, and the first program to use it has to stay; " +
	"start nvidia-persistenced with --uvm-persistence-mode")

// awaitsFirstClient reports whether NVML would start a GPU in confidential mode. The driver destroys the GPU's keys
// when its last client exits, and cannot make new ones until a reset. In a confidential VM it takes no other GPUs.
func (b *backend) awaitsFirstClient() bool {
	if !b.host.IsConfidentialGuest() {
		return false
	}
	var started, waiting int
	for _, address := range b.host.System.List(gpuInfoDir) {
		// The driver learns the version of the BIOS when it starts a GPU.
		if info := b.kernelInfo(address); !strings.Contains(info["Video BIOS"], "?") {
			started++
		} else if info["GPU Excluded"] != "Yes" {
			waiting++
		}
	}
	// The daemon makes its socket after it has tried every GPU, so one that is left then has failed.
	return waiting > 0 && (started == 0 || !b.host.Driver.Exists(persistencedSocket))
}

// checkReadyState gives no command to paste, because setting the state vouches for the GPUs.
func (b *backend) checkReadyState(gpus []handle) []devices.Concern {
	var state uint32
	if len(gpus) == 0 || b.nvml.readyState == nil || !b.host.IsConfidentialGuest() ||
		b.nvml.readyState(&state) != success || state != notAcceptingWork {
		return nil
	}
	return []devices.Concern{{
		ID: "confidential-ready",
		Problem: "the GPUs are in confidential mode, and CUDA fails until they are set ready; " +
			"attest them, and then run `nvidia-smi conf-compute -srs 1` unless the verifier does",
	}}
}
