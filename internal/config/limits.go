package config

import "fmt"

// maxDevices limits one kind, partitions included.
const maxDevices = 4096

// CheckDeviceCount refuses a kind with too many devices, whether a driver or a recording names them.
func CheckDeviceCount(count int) error {
	if count > maxDevices {
		return fmt.Errorf("it has %d devices, over the limit of %d; narrow its patterns or check its library",
			count, maxDevices)
	}
	return nil
}

// LeastMemoryLimit is the smallest memory limit that is taken for meant. A smaller one is a number that lacks its unit.
const LeastMemoryLimit = 1 << 20
