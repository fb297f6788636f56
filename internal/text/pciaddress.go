package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The widths of the parts of an address.
const domainBits, busBits, deviceBits, functionBits = 32, 8, 5, 3

// PCIAddress spells an address from its parts.
func PCIAddress(domain, bus, device, function uint32) string {
	return fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, device, function)
}

// PCIAddressOfID spells an address whose bus, device and function are packed into 8, 5 and 3 bits.
func PCIAddressOfID(domain, id uint32) string {
	return PCIAddress(domain, id>>(deviceBits+functionBits)&0xff, id>>functionBits&0x1f, id&0x7)
}

// ParsePCIAddress takes any vendor's spelling, such as 00000000:3B:00.0, and returns that of sysfs.
func ParsePCIAddress(text string) (string, bool) {
	rest, function, _ := strings.Cut(strings.TrimSpace(text), ".")
	fields := append(strings.Split(rest, ":"), function)
	if len(fields) == 3 {
		fields = slices.Insert(fields, 0, "0")
	}
	if len(fields) != 4 {
		return "", false
	}
	var numbers [4]uint32
	for i, bits := range [...]int{domainBits, busBits, deviceBits, functionBits} {
		n, err := strconv.ParseUint(fields[i], 16, bits)
		if err != nil {
			return "", false
		}
		numbers[i] = uint32(n)
	}
	return PCIAddress(numbers[0], numbers[1], numbers[2], numbers[3]), true
}
