// Package elfinfo reads the few facts that the loader needs from a little-endian shared library.
// It does a handful of small reads, where debug/elf would load every section header.
package elfinfo

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Machine is an ELF e_machine value.
type Machine uint16

// The machines that Davit runs on, and their 32-bit relative.
const (
	I386    Machine = 3
	AMD64   Machine = 62
	AArch64 Machine = 183
)

// Native is the machine of this process.
func Native() Machine {
	if runtime.GOARCH == "arm64" {
		return AArch64
	}
	return AMD64
}

// Triplet names the machine's library directory on Debian.
func (m Machine) Triplet() string {
	switch m {
	case AArch64:
		return "aarch64-linux-gnu"
	case I386:
		return "i386-linux-gnu"
	default:
		return "x86_64-linux-gnu"
	}
}

// Library describes a shared library.
type Library struct {
	Machine Machine
	// SONAME is empty for a library that states none.
	SONAME string
	Needed []string
}

// ErrNotLibrary is the answer for anything but a well-formed shared library.
var ErrNotLibrary = errors.New("not a shared library")

// ErrTruncated is a file that is empty or ends too soon, as an interrupted installation leaves it.
var ErrTruncated = errors.New("it is empty or cut short")

const (
	typeShared     = 3
	segmentLoad    = 1
	segmentDynamic = 2

	tagNeeded      = 1
	tagStrings     = 5
	tagStringBytes = 10
	tagSONAME      = 14
)

// dynamic is a library's dynamic section. Its names are offsets into its string table.
type dynamic struct {
	file
	strings extent
	soname  *uint64
	needed  []uint64
}

func readDynamic(r io.ReaderAt) (dynamic, error) {
	f, err := open(r)
	if err != nil {
		return dynamic{}, err
	}
	if f.half(typeAt) != typeShared {
		return dynamic{}, ErrNotLibrary
	}
	var loads [][]byte
	var tags []byte
	var end uint64
	for _, header := range f.entries(f.segments) {
		segment := f.extentOf(f.segments, header)
		switch kind := le.Uint32(header); {
		case kind == segmentLoad && segment.size > 0:
			loads = append(loads, header)
			end = max(end, segment.offset+segment.size)
		case kind == segmentDynamic && tags == nil:
			tags = f.read(segment, maxTableBytes)
		}
	}
	if end > 0 && len(f.read(extent{end - 1, 1}, 1)) == 0 {
		return dynamic{}, ErrTruncated
	}
	d := dynamic{file: f}
	for ; len(tags) >= 2*f.wordBytes && f.word(tags, 0) != 0; tags = tags[2*f.wordBytes:] {
		value := f.word(tags, f.wordBytes)
		switch f.word(tags, 0) {
		case tagStrings:
			d.strings.offset = f.offsetOf(value, loads)
		case tagStringBytes:
			d.strings.size = value
		case tagSONAME:
			d.soname = &value
		case tagNeeded:
			d.needed = append(d.needed, value)
		}
	}
	if d.strings.offset == 0 {
		return dynamic{}, ErrNotLibrary
	}
	return d, nil
}

// offsetOf finds an address of the loaded library in the file, or returns 0.
func (f file) offsetOf(address uint64, loads [][]byte) uint64 {
	for _, header := range loads {
		segment := f.extentOf(f.segments, header)
		if start := f.word(header, f.addressAt); address >= start && address-start < segment.size {
			return segment.offset + address - start
		}
	}
	return 0
}

// Read describes a library, without the libraries that it needs.
func Read(r io.ReaderAt) (Library, error) { return read(r, false) }

// ReadWithNeeded is Read with Needed.
func ReadWithNeeded(r io.ReaderAt) (Library, error) { return read(r, true) }

func read(r io.ReaderAt, withNeeded bool) (Library, error) {
	d, err := readDynamic(r)
	if err != nil {
		return Library{}, err
	}
	library := Library{Machine: Machine(d.half(machineAt))}
	if d.soname != nil {
		library.SONAME = d.name(d.strings.offset + *d.soname)
	}
	if withNeeded {
		for _, offset := range d.needed {
			library.Needed = append(library.Needed, d.name(d.strings.offset+offset))
		}
	}
	return library, nil
}

// NewestGlibc returns the highest N of the symbol versions GLIBC_2.N that a library names, or 0.
// For the C library that is what it offers, and for any other what it needs.
func NewestGlibc(r io.ReaderAt) int {
	const maxStringBytes = 16 << 20
	d, err := readDynamic(r)
	if err != nil {
		return 0
	}
	newest := 0
	for name := range bytes.SplitSeq(d.read(d.strings, maxStringBytes), []byte{0}) {
		if version, ok := bytes.CutPrefix(name, []byte("GLIBC_2.")); ok {
			minor, _, _ := strings.Cut(string(version), ".")
			n, _ := strconv.Atoi(minor)
			newest = max(newest, n)
		}
	}
	return newest
}

// IsCLibrary reports whether a file of this name is a loader or part of the C library.
// Those belong to one system and break any other.
func IsCLibrary(name string) bool {
	stem, _, isLibrary := strings.Cut(name, ".so")
	if !isLibrary || name == "ld.so.conf" { // a Jetson's driver has text files of that name
		return false
	}
	// Before 2.34, glibc named its files libc-2.28.so.
	stem, _, _ = strings.Cut(stem, "-2.")
	switch stem {
	case "ld", "ld64", "libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libresolv", "libutil",
		"libanl", "libBrokenLocale", "libthread_db", "libc_malloc_debug":
		return true
	}
	prefixes := []string{"ld-linux", "ld-musl", "libc.musl", "libnss_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(stem, prefix) })
}
