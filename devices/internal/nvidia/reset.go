package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text"
)

// PlanReset goes by nvidia-smi(1), since NVML has no public call for a reset.
func (b *backend) PlanReset(gpu devices.Device, all []devices.Device) (devices.ResetPlan, error) {
	plan := devices.ResetPlan{
		Method: "nvidia-smi --gpu-reset",
		// The first lets go when persistence mode is switched off. The second takes part in the reset.
		Daemons: []string{"nvidia-persiste", "nv-fabricmanage"},
	}
	switch {
	case b.isWSL():
		return plan, errors.New("under WSL the GPU belongs to Windows; reset it there")
	case isIntegrated(gpu):
		return plan, errors.New("it is part of the processor; reboot")
	case b.isUnloaded():
		return plan, fmt.Errorf("the driver is not running; %w", devices.DriverNotLoaded)
	case selector(gpu) == "":
		return plan, errors.New("neither its PCI address nor its UUID is known; reboot")
	}
	if _, err := b.having(libraryName).findSMI(); err != nil {
		return plan, err
	}
	peers, reason, err := b.resetPeers(gpu, all)
	plan.Cards = host.ResetGroup(gpu, all, func(d devices.Device) bool { return slices.Contains(peers, d.Name) })
	plan.Reason = reason
	for i, card := range plan.Cards {
		if card.PCI != nil {
			node := gpuNodePrefix + b.kernelInfo(card.PCI.Address)[infoMinor]
			plan.Cards[i].Nodes = lists.Union(card.Nodes, b.host.Dev.Nodes(node))
		}
	}
	return plan, err
}

// resetPeers names the GPUs that have to be reset in the same command. If one is missed, nvidia-smi refuses and names it.
func (b *backend) resetPeers(gpu devices.Device, all []devices.Device) (names []string, reason string, err error) {
	const ampere, hopper = 8, 9
	linked := lists.Filter(all, func(d devices.Device) bool { return d.Can(devices.CanLink) && !d.Lost() })
	if len(linked) == 0 {
		return nil, "", nil
	}
	// A lost GPU does not tell its generation, but NVLink joins only GPUs that are alike.
	arch, _ := strconv.ParseFloat(cmp.Or(gpu.Properties[propertyArch], linked[0].Properties[propertyArch]), 64)
	hasSwitches := len(b.host.Dev.Nodes("/dev/nvidia-nvswitch[0-9]*")) > 0
	switch {
	case arch < ampere:
		reason = "before Ampere, GPUs that NVLink joins are reset together"
	case arch < hopper && hasSwitches && !b.fabricManagerRuns():
		reason = "while nv-fabricmanager is not running, GPUs that NVSwitches join are reset together"
	default:
		return nil, "", nil
	}
	if hasSwitches {
		return lists.Map(all, func(d devices.Device) string { return d.Name }), reason, nil
	}
	links, err := b.Links(linked)
	names = []string{gpu.Name}
	// Each peer's own peers have to come along too.
	for range linked {
		for _, link := range links {
			if slices.Contains(names, link.From) || slices.Contains(names, link.To) {
				names = lists.Union(names, []string{link.From, link.To})
			}
		}
	}
	return names, reason, err
}

// selector names a GPU to nvidia-smi. A lost one may not know its UUID, and numbers move when a GPU fails to start.
func selector(gpu devices.Device) string {
	if gpu.PCI != nil {
		return gpu.PCI.Address
	}
	return gpu.UUID
}

func (b *backend) Reset(plan devices.ResetPlan) error {
	ids := lists.Map(plan.Cards, selector)
	for _, id := range ids {
		defer b.suspendPersistence(id)()
	}
	said, err := b.runSMI("--gpu-reset", "-i", strings.Join(ids, ","))
	switch {
	case err == nil:
		return nil
	case strings.Contains(strings.ToLower(said), "in use by another"):
		return fmt.Errorf("%w; unload nvidia_drm if that is loaded, and %w", err, devices.DeviceBusy)
	default:
		return fmt.Errorf("%w; see dmesg, and reboot", err)
	}
}

// suspendPersistence switches persistence mode off, in which the driver counts a GPU as in use. A file notes that,
// so that the next reset restores the mode if this one is killed.
func (b *backend) suspendPersistence(id string) (restore func()) {
	note := filepath.Join(b.host.StateDir, "nvidia-persistence-"+devices.SafeName(id))
	if mode, _ := b.runSMI("--query-gpu=persistence_mode", "--format=csv,noheader", "-i", id); mode == "Enabled" {
		err := files.Write(note, nil, 0o644)
		if err == nil {
			_, err = b.runSMI("-pm", "0", "-i", id)
		}
		if err != nil {
			slog.Warn("cannot switch persistence mode off for the reset: " + err.Error())
		}
	}
	return func() {
		if _, err := os.Stat(note); err != nil {
			return
		}
		_, err := b.runSMI("-pm", "1", "-i", id)
		if err == nil {
			err = files.Remove(note)
		}
		if err != nil {
			slog.Warn("cannot switch persistence mode on again: " + err.Error())
		}
	}
}

func (b *backend) findSMI() (string, error) {
	// On NixOS only the patched program runs on the host.
	dirs := append([]string{nixSystem + "/sw/bin"}, fileTable(b.places(), "").Programs[0].Dirs...)
	found := b.host.Driver.Glob(text.JoinEach(dirs, "nvidia-smi")...)
	if len(found) == 0 {
		return "", errors.New("nvidia-smi is missing; install it, or add its directory to driver_dirs")
	}
	return found[0], nil
}

// runSMI runs nvidia-smi inside the driver's root if that is a container's, with nodes of its own, or else in the host's.
func (b *backend) runSMI(args ...string) (said string, err error) {
	b = b.having(libraryName)
	smi, err := b.findSMI()
	if err != nil {
		return "", err
	}
	root := b.host.System
	if b.host.Driver.Exists("/dev/nvidiactl") {
		root = b.host.Driver
	}
	inRoot := func(name string) string {
		return path.Join("/", strings.TrimPrefix(string(b.host.Driver), string(root)), b.host.Driver.Resolve(name))
	}
	cmd := exec.Command(inRoot(smi), args...)
	if library, found := b.findLibrary(libraryName); found {
		cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+inRoot(path.Dir(library)))
	}
	if root != "/" {
		cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: string(root)}
		cmd.Dir = "/"
	}
	output, err := cmd.CombinedOutput()
	said = strings.Join(strings.Fields(string(output)), " ")
	if err != nil {
		err = fmt.Errorf("nvidia-smi said %.600q (%w)", said, err)
	}
	return said, err
}
