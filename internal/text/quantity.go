package text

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
	bytes := number * units[strings.TrimSpace(unit)]
	if err != nil || bytes < 1 || bytes > 1<<62 {
		return 0, fmt.Errorf("%.40q is not an amount of memory; write it like 512MiB or 8GiB", text)
	}
	return uint64(bytes), nil
}

// units are spelled in lower case. An unknown one counts as 0.
var units = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "ki": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mi": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gi": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "ti": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

// SpellBytes writes an amount so that ParseBytes reads the same, in the largest unit that divides it.
func SpellBytes(n uint64) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n /= 1024
		unit = larger
	}
	return strconv.FormatUint(n, 10) + unit
}
