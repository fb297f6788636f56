// Package elfinfo reads the few facts that the loader needs from a little-endian shared library.
// It does a handful of small reads, where debug/elf would load every section header.
package elfinfo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime"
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

// Triplet names the machine's library folder on Debian.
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

const (
	typeShared    = 3
	segmentLoad   = 1
	segmentDyn    = 2
	tagNeeded     = 1
	tagStrings    = 5
	tagSONAME     = 14
	maxTableBytes = 64 << 10
	maxNameBytes  = 256
)

var le = binary.LittleEndian

// file reads words of the size that the ELF class says.
type file struct {
	io.ReaderAt
	head []byte
	word int
}

func open(r io.ReaderAt) (file, bool) {
	// One read brings the header and, nearly always, the program headers.
	head := make([]byte, 1024)
	n, _ := r.ReadAt(head, 0)
	if n < 64 || string(head[:4]) != "\x7fELF" || head[4] != 1 && head[4] != 2 || head[5] != 1 {
		return file{}, false
	}
	return file{r, head[:n], 4 * int(head[4])}, true
}

func (f file) wordAt(b []byte, offset int) uint64 {
	if f.word == 8 {
		return le.Uint64(b[offset:])
	}
	return uint64(le.Uint32(b[offset:]))
}

// read returns up to size bytes; fewer at the end of the file, none past the limits.
func (f file) read(offset, size uint64) []byte {
	if size > maxTableBytes || offset > math.MaxInt64-maxTableBytes {
		return nil
	}
	if offset+size <= uint64(len(f.head)) {
		return f.head[offset : offset+size]
	}
	b := make([]byte, size)
	n, _ := f.ReadAt(b, int64(offset))
	return b[:n]
}

// table returns the program headers (which 0) or the section headers (which 1).
func (f file) table(which, leastSize int) [][]byte {
	sizes := 24 + 3*f.word + 6 + 4*which
	size, count := int(le.Uint16(f.head[sizes:])), int(le.Uint16(f.head[sizes+2:]))
	if size < leastSize {
		return nil
	}
	var entries [][]byte
	for b := f.read(f.wordAt(f.head, 24+(1+which)*f.word), uint64(size*count)); len(b) >= size; b = b[size:] {
		entries = append(entries, b[:size])
	}
	return entries
}

type segment struct{ offset, address, size uint64 }

// Read describes a library, without the libraries that it needs.
func Read(r io.ReaderAt) (Library, error) { return read(r, false) }

// ReadWithNeeded is Read with Needed.
func ReadWithNeeded(r io.ReaderAt) (Library, error) { return read(r, true) }

func read(r io.ReaderAt, withNeeded bool) (Library, error) {
	f, ok := open(r)
	if !ok || le.Uint16(f.head[16:]) != typeShared {
		return Library{}, ErrNotLibrary
	}
	var loads []segment
	var dynamic []byte
	for _, header := range f.table(0, 7*f.word) {
		s := segment{f.wordAt(header, f.word), f.wordAt(header, 2*f.word), f.wordAt(header, 4*f.word)}
		if kind := le.Uint32(header); kind == segmentLoad {
			loads = append(loads, s)
		} else if kind == segmentDyn && dynamic == nil {
			dynamic = f.read(s.offset, s.size)
		}
	}
	var stringsAt uint64
	var soname, needed []uint64
	for ; len(dynamic) >= 2*f.word && f.wordAt(dynamic, 0) != 0; dynamic = dynamic[2*f.word:] {
		switch value := f.wordAt(dynamic, f.word); f.wordAt(dynamic, 0) {
		case tagStrings:
			for _, load := range loads {
				if value >= load.address && value-load.address < load.size {
					stringsAt = load.offset + value - load.address
				}
			}
		case tagSONAME:
			soname = []uint64{value}
		case tagNeeded:
			if withNeeded {
				needed = append(needed, value)
			}
		}
	}
	if stringsAt == 0 {
		return Library{}, ErrNotLibrary
	}
	library := Library{Machine: Machine(le.Uint16(f.head[18:]))}
	for _, offset := range soname {
		library.SONAME = f.name(stringsAt + offset)
	}
	for _, offset := range needed {
		library.Needed = append(library.Needed, f.name(stringsAt+offset))
	}
	return library, nil
}

// name returns the string at offset if it can be a file's name, else "".
func (f file) name(offset uint64) string {
	b, _, terminated := bytes.Cut(f.read(offset, maxNameBytes), []byte{0})
	if name := string(b); terminated && name != "." && name != ".." && !strings.ContainsAny(name, "/\n") {
		return name
	}
	return ""
}

// Note returns the description in the note section with this name, or nil.
func Note(r io.ReaderAt, section string) []byte {
	f, ok := open(r)
	if !ok {
		return nil
	}
	headers := f.table(1, 16+6*f.word)
	namesIndex := int(le.Uint16(f.head[24+3*f.word+14:]))
	if namesIndex >= len(headers) {
		return nil
	}
	content := func(header []byte) []byte {
		return f.read(f.wordAt(header, 8+2*f.word), f.wordAt(header, 8+3*f.word))
	}
	names := content(headers[namesIndex])
	for _, header := range headers {
		at := uint64(le.Uint32(header))
		if at >= uint64(len(names)) || !bytes.HasPrefix(names[at:], []byte(section+"\x00")) {
			continue
		}
		note := content(header)
		if len(note) < 12 {
			return nil
		}
		start := 12 + (uint64(le.Uint32(note))+3)&^3
		if start > uint64(len(note)) {
			return nil
		}
		// Some linkers pad the owner's name to eight bytes.
		description := bytes.TrimLeft(note[start:], "\x00")
		return bytes.TrimRight(description[:min(uint64(len(description)), uint64(le.Uint32(note[4:])))], "\x00")
	}
	return nil
}

// IsCLibrary reports whether a file of this name is a loader or part of the C library.
// Those belong to one system and break any other.
func IsCLibrary(name string) bool {
	stem, _, isLibrary := strings.Cut(name, ".so")
	if !isLibrary {
		return false
	}
	// Before 2.34, glibc named its files libc-2.28.so.
	stem, _, _ = strings.Cut(stem, "-2.")
	switch stem {
	case "ld", "ld64", "libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libresolv", "libutil",
		"libanl", "libBrokenLocale", "libthread_db", "libc_malloc_debug":
		return true
	}
	for _, prefix := range [...]string{"ld-linux", "ld-musl", "libc.musl", "libnss_"} {
		if strings.HasPrefix(stem, prefix) {
			return true
		}
	}
	return false
}
