package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/text"
)

// Set writes a sysfs attribute, and explains the kernel's usual refusals.
func (h Host) Set(attribute, value string) error {
	switch err := h.write(attribute, value); {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; run this as root on the host", err)
	case errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("%w; stop what uses the device", err)
	default:
		return fmt.Errorf("the kernel refused %s: %w; dmesg says why", value, err)
	}
}

func (h Host) write(attribute, value string) error {
	file, err := os.OpenFile(h.System.Path(attribute), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return errors.Join(err, file.Close())
}

// ReadSensors fills in power and temperature from the hwmon directory of the device with this sysfs directory.
func (h Host) ReadSensors(sysfsDir string, reading *devices.Reading) {
	first := func(scale float64, names ...string) *float64 {
		for _, file := range h.System.Glob(text.JoinEach([]string{sysfsDir + "/hwmon/hwmon*"}, names...)...) {
			if n, ok := h.System.Int(file); ok {
				return new(float64(n) / scale)
			}
		}
		return nil
	}
	reading.PowerWatts = first(1e6, "power1_average", "power1_input")
	reading.TemperatureCelsius = first(1e3, "temp1_input", "temp2_input")
	// amdgpu has these two.
	reading.ComputeClockHertz = first(1, "freq1_input")
	reading.MemoryClockHertz = first(1, "freq2_input")
}

// ParseNumbers reads the lines that have a name and a number, in either order, as many files in /proc and /sys do.
func ParseNumbers(lines string) map[string]uint64 {
	numbers := map[string]uint64{}
	for line := range strings.Lines(lines) {
		fields := strings.Fields(line)
		if len(fields) != 2 {
			continue
		}
		if n, err := strconv.ParseUint(fields[1], 10, 64); err == nil {
			numbers[fields[0]] = n
		} else if n, err := strconv.ParseUint(fields[0], 10, 64); err == nil {
			numbers[fields[1]] = n
		}
	}
	return numbers
}
