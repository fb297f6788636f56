package text

import "strings"

// Pairs reads lines such as "NAME=value" or "Name: value". It takes off the space around both parts,
// and skips a line without the separator.
func Pairs(lines, separator string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.Lines(lines) {
		if name, value, found := strings.Cut(line, separator); found {
			pairs[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return pairs
}
