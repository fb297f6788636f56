package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
)

func compareWithSMI(dir string, all []devices.Device) error {
	smi, err := exec.LookPath(filepath.Join(dir, "nvidia-smi"))
	if err != nil {
		smi = "nvidia-smi"
	}
	table, err := output(exec.Command(smi, "--query-gpu=index,uuid,name,memory.total,pci.bus_id,driver_version,vbios_version", "--format=csv,noheader,nounits"))
	if err != nil {
		return err
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")
	gpus := slices.DeleteFunc(slices.Clone(all), func(d devices.Device) bool { return d.Partition != nil || d.Lost() })
	if len(rows) != len(gpus) {
		return fmt.Errorf("nvidia-smi has %d GPUs, and davit %d", len(rows), len(gpus))
	}
	for i, gpu := range gpus {
		address := ""
		if gpu.PCI != nil {
			address = strings.Repeat("0", len("00000000:00:00.0")-len(gpu.PCI.Address)) + gpu.PCI.Address
		}
		ours := []string{gpu.Name, gpu.UUID, gpu.Model, strconv.FormatUint(gpu.MemoryBytes>>20, 10), address, gpu.DriverVersion, gpu.FirmwareVersion}
		// nvidia-smi puts what the driver does not report in brackets.
		if !slices.EqualFunc(ours, strings.Split(rows[i], ", "), func(our, their string) bool {
			return strings.EqualFold(our, their) || strings.HasPrefix(their, "[") && (our == "" || our == "0")
		}) {
			return fmt.Errorf("nvidia-smi says %q, and davit %q", rows[i], strings.Join(ours, ", "))
		}
	}
	return nil
}
