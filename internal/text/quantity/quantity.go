// Package quantity reads amounts of memory as people write them.
package quantity

import (
	"fmt"
	"strconv"
	"strings"
)

// ParseBytes reads 512MiB, 1.5G or 4096. K, M, G and T are powers of 1024 as in `docker run --memory`,
// with or without i or iB, and KB, MB, GB and TB are powers of 1000.
func ParseBytes(text string) (uint64, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	unit := strings.TrimLeft(spelled, "0123456789.")
	number, err := strconv.ParseFloat(spelled[:len(spelled)-len(unit)], 64)
	bytes := number * scale(strings.TrimSpace(unit))
	if err != nil || bytes < 1 || bytes > 1<<62 {
		return 0, fmt.Errorf("%.40q is not an amount of memory; write it like 512MiB or 8GiB", text)
	}
	return uint64(bytes), nil
}

// scale returns 0 for an unknown unit.
func scale(unit string) float64 {
	if unit == "" || unit == "b" {
		return 1
	}
	binary, decimal := 1.0, 1.0
	for _, prefix := range []string{"k", "m", "g", "t"} {
		binary, decimal = binary*1024, decimal*1000
		switch unit {
		case prefix, prefix + "i", prefix + "ib":
			return binary
		case prefix + "b":
			return decimal
		}
	}
	return 0
}
