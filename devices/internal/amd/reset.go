package amd

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/files"
)

// PlanReset takes in the card's whole XGMI hive, as amdgpu_device_gpu_recover does.
func (b backend) PlanReset(gpu devices.Device, all []devices.Device) (devices.ResetPlan, error) {
	_, err := b.recoveryFile(gpu)
	cards := b.cards()
	hiveOf := func(d devices.Device) uint64 {
		if nodes := cards[d.PCI.Address]; len(nodes) > 0 {
			return nodes[0].properties["hive_id"]
		}
		return 0
	}
	return devices.ResetPlan{
		Cards:  host.ResetGroup(gpu, all, func(d devices.Device) bool { return hiveOf(gpu) != 0 && hiveOf(d) == hiveOf(gpu) }),
		Method: "amdgpu_gpu_recover",
		Reason: "amdgpu resets an XGMI hive as a whole",
	}, err
}

// recoveryFile is what amd-smi and rocm-smi read to reset a card.
func (b backend) recoveryFile(gpu devices.Device) (string, error) {
	const debugDir = "/sys/kernel/debug/dri"
	system := b.host.System
	cards := system.Glob(host.PCIDir(gpu.PCI.Address) + "/drm/card[0-9]*")
	if len(cards) == 0 {
		return "", errors.New("amdgpu does not have it; see dmesg, and reboot")
	}
	file := debugDir + "/" + strings.TrimPrefix(path.Base(cards[0]), "card") + "/amdgpu_gpu_recover"
	switch {
	case system.Exists(file):
		return file, nil
	case os.Geteuid() != 0:
		return file, nil // only root may look into debugfs, and only root gets as far as the reset
	case !system.Exists(debugDir):
		return "", errors.New("amdgpu takes a reset only through debugfs; run `mount -t debugfs none /sys/kernel/debug`")
	default:
		return "", fmt.Errorf("%s is missing, as it is for an SR-IOV function; reset the card on its host", file)
	}
}

func (b backend) Reset(plan devices.ResetPlan) error {
	file, err := b.recoveryFile(plan.Cards[0])
	if err != nil {
		return err
	}
	answer, err := os.ReadFile(b.host.System.Path(file))
	if err != nil {
		return fmt.Errorf("%w; see dmesg, and reboot", err)
	}
	// Older kernels answer with words, and newer ones with 0 or a negative errno.
	if result, _ := strconv.Atoi(strings.TrimSpace(string(answer))); result < 0 {
		return fmt.Errorf("amdgpu could not recover it: %w; see dmesg, and reboot", syscall.Errno(-result))
	}
	for _, gpu := range plan.Cards {
		var counts strings.Builder
		for block, count := range b.uncorrectable(gpu.PCI.Address) {
			fmt.Fprintln(&counts, block, count)
		}
		if err := files.Write(b.countsFile(gpu.PCI.Address), []byte(b.countsHeader()+counts.String()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// countsFile has a card's error counts at its last reset, because amdgpu counts on until it is unloaded.
func (b backend) countsFile(address string) string {
	return filepath.Join(b.host.StateDir, "amd-errors-"+address)
}

// countsHeader differs once amdgpu has started counting anew.
func (b backend) countsHeader() string {
	return fmt.Sprintln("since", b.host.System.BootID(), b.host.DriverLoad(host.Footprint{Drivers: []string{"amdgpu"}}), "on:")
}

// uncorrectable returns the errors of each block that reports them, in a file with lines like "ue: 0".
// During a reset those files hold a sentence instead.
func (b backend) uncorrectable(address string) map[string]uint64 {
	counts := map[string]uint64{}
	dir := host.PCIDir(address)
	// Newer drivers count through ACA, and name the files for it.
	for _, file := range b.host.System.Glob(dir+"/ras/*_err_count", dir+"/ras/aca_*") {
		if count, known := host.ParseNumbers(b.host.System.Text(file))["ue:"]; known {
			block := strings.TrimPrefix(strings.TrimSuffix(path.Base(file), "_err_count"), "aca_")
			counts[block] = max(counts[block], count)
		}
	}
	return counts
}

// health is known only for cards with error reporting.
func (b backend) health(address string) (health *devices.Health) {
	var atReset map[string]uint64
	stored, _ := os.ReadFile(b.countsFile(address))
	if lines, isCurrent := strings.CutPrefix(string(stored), b.countsHeader()); isCurrent {
		atReset = host.ParseNumbers(lines)
	}
	counts := b.uncorrectable(address)
	for _, block := range slices.Sorted(maps.Keys(counts)) {
		own := devices.HealthOf(nil)
		if count := counts[block]; count > atReset[block] {
			own = host.Unhealthy(fmt.Sprintf("%d uncorrectable errors in %s", count-atReset[block], block), devices.Reset)
		}
		health = devices.MergeHealth(health, own)
	}
	return health
}
