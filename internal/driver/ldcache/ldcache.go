// Package ldcache reads and writes glibc's /etc/ld.so.cache.
package ldcache

import (
	"cmp"
	"slices"

	"github.com/davit-project/davit/internal/driver/elfinfo"
)

// Path is where the loader looks for its cache.
const Path = "/etc/ld.so.cache"

// MaxBytes is the largest cache that is read. One with 10,000 libraries takes 1 MiB.
const MaxBytes = 16 << 20

// Flags says which loader an entry is for.
type Flags int32

// FlagsFor returns the flags that ldconfig gives a library of this machine.
func FlagsFor(machine elfinfo.Machine) Flags {
	const glibc = 0x0003
	switch machine {
	case elfinfo.AMD64:
		return 0x0300 | glibc
	case elfinfo.AArch64:
		return 0x0a00 | glibc
	default:
		return glibc
	}
}

// Entry maps one name to a file.
type Entry struct {
	Name, Path string
	Flags      Flags
	OSVersion  uint32
	// HWCap is a mask of CPU features, or an index into the cache's HWCaps.
	HWCap uint64
}

// Cache is the content of the file.
type Cache struct {
	// Entries are in the order that the loader's binary search relies on.
	Entries []Entry
	// HWCaps names the glibc-hwcaps subdirectories.
	HWCaps    []string
	Generator string
}

// Lookup returns the paths for a name, in the order in which the loader considers them.
func (c *Cache) Lookup(name string, flags Flags) (paths []string) {
	wanted := Entry{Name: name, Flags: flags}
	first, _ := slices.BinarySearchFunc(c.Entries, wanted, compareEntries)
	for at := first; at < len(c.Entries) && compareEntries(c.Entries[at], wanted) == 0; at++ {
		paths = append(paths, c.Entries[at].Path)
	}
	return paths
}

// Prepend adds entries so that the loader prefers them to others of the same name,
// and earlier ones to later ones.
func (c *Cache) Prepend(entries []Entry) {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, compareEntries)
	merged := make([]Entry, 0, len(c.Entries)+len(entries))
	rest := c.Entries
	for _, entry := range entries {
		at, _ := slices.BinarySearchFunc(rest, entry, compareEntries)
		merged = append(append(merged, rest[:at]...), entry)
		rest = rest[at:]
	}
	merged = append(merged, rest...)
	c.Entries = merged
}

// compareEntries is the order of the file: descending by name, then by flags.
func compareEntries(a, b Entry) int {
	return cmp.Or(compareNames(b.Name, a.Name), cmp.Compare(b.Flags, a.Flags))
}

// compareNames orders names as the loader does: numbers by value, and after any other character.
func compareNames(a, b string) int {
	for a != "" {
		switch {
		case isDigit(a) && isDigit(b):
			var x, y int32
			x, a = number(a)
			y, b = number(b)
			if x != y {
				return int(x - y) // overflows as the loader's int does
			}
		case isDigit(a):
			return 1
		case isDigit(b):
			return -1
		case b == "":
			return char(a[0])
		case a[0] != b[0]:
			return char(a[0]) - char(b[0])
		default:
			a = a[1:]
			b = b[1:]
		}
	}
	if b == "" {
		return 0
	}
	return -char(b[0])
}

// char is C's plain char, which is signed on x86 only.
func char(b byte) int {
	if elfinfo.Native() == elfinfo.AMD64 {
		return int(int8(b))
	}
	return int(b)
}

func isDigit(s string) bool { return s != "" && s[0] >= '0' && s[0] <= '9' }

func number(s string) (value int32, rest string) {
	for ; isDigit(s); s = s[1:] {
		value = value*10 + int32(s[0]-'0')
	}
	return value, s
}
