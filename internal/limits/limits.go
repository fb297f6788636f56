// Package limits checks the limits that input can reach by more than one way.
package limits

import "fmt"

// maxDevices limits one kind, partitions included.
const maxDevices = 4096

// CheckDevices refuses a kind with too many devices, whether a driver or a recording names them.
func CheckDevices(count int) error {
	if count > maxDevices {
		return fmt.Errorf("it has %d devices, over the limit of %d; narrow its patterns or check its library",
			count, maxDevices)
	}
	return nil
}

// LeastMemory is the smallest memory limit that is taken for meant. A smaller one is a number that lacks its unit.
const LeastMemory = 1 << 20
