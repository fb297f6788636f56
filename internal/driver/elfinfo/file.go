package elfinfo

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"strings"
)

// Offsets that are the same in both classes of ELF file.
const (
	classAt   = 4
	dataAt    = 5
	typeAt    = 16
	machineAt = 18
)

const (
	magic        = "\x7fELF"
	littleEndian = 1
	headerBytes  = 64

	maxTableBytes = 64 << 10
	maxNameBytes  = 256
)

var le = binary.LittleEndian

// class has the sizes and offsets that differ between 32-bit and 64-bit files.
type class struct {
	wordBytes          int
	segments, sections table
	// sectionNamesAt is e_shstrndx.
	sectionNamesAt int
	// addressAt is a program header's p_vaddr.
	addressAt int
}

// table describes the program headers or the section headers.
type table struct {
	// These are offsets in the file's header.
	startAt, entrySizeAt, countAt int
	// These are offsets in an entry: where its content is in the file, and how long it is.
	offsetAt, sizeAt int
}

// classes are keyed by EI_CLASS.
var classes = map[byte]*class{
	1: {
		wordBytes: 4, sectionNamesAt: 50, addressAt: 8,
		segments: table{startAt: 28, entrySizeAt: 42, countAt: 44, offsetAt: 4, sizeAt: 16},
		sections: table{startAt: 32, entrySizeAt: 46, countAt: 48, offsetAt: 16, sizeAt: 20},
	},
	2: {
		wordBytes: 8, sectionNamesAt: 62, addressAt: 16,
		segments: table{startAt: 32, entrySizeAt: 54, countAt: 56, offsetAt: 8, sizeAt: 32},
		sections: table{startAt: 40, entrySizeAt: 58, countAt: 60, offsetAt: 24, sizeAt: 32},
	},
}

// file is an ELF file that may be hostile. A read outside it gives no bytes.
type file struct {
	io.ReaderAt
	*class
	head []byte
}

// extent is a part of the file.
type extent struct{ offset, size uint64 }

// open fails with ErrTruncated for an empty file.
func open(r io.ReaderAt) (file, error) {
	// One read brings the header and, nearly always, the program headers.
	head := make([]byte, 1024)
	n, err := r.ReadAt(head, 0)
	if n == 0 && err == io.EOF {
		return file{}, ErrTruncated
	}
	class := classes[head[classAt]]
	if n < headerBytes || !bytes.HasPrefix(head, []byte(magic)) || class == nil || head[dataAt] != littleEndian {
		return file{}, ErrNotLibrary
	}
	return file{r, class, head[:n]}, nil
}

func (f file) half(offset int) int { return int(le.Uint16(f.head[offset:])) }

func (f file) word(b []byte, offset int) uint64 {
	if f.wordBytes == 8 {
		return le.Uint64(b[offset:])
	}
	return uint64(le.Uint32(b[offset:]))
}

// read returns fewer bytes at the end of the file, and none for an extent over the limit.
func (f file) read(e extent, limit uint64) []byte {
	if e.size > limit || e.offset > math.MaxInt64-limit {
		return nil
	}
	if e.offset+e.size <= uint64(len(f.head)) {
		return f.head[e.offset : e.offset+e.size]
	}
	b := make([]byte, e.size)
	n, _ := f.ReadAt(b, int64(e.offset))
	return b[:n]
}

func (f file) entries(t table) [][]byte {
	size := f.half(t.entrySizeAt)
	if size < t.sizeAt+f.wordBytes {
		return nil
	}
	all := extent{f.word(f.head, t.startAt), uint64(size * f.half(t.countAt))}
	var entries [][]byte
	for b := f.read(all, maxTableBytes); len(b) >= size; b = b[size:] {
		entries = append(entries, b[:size])
	}
	return entries
}

func (f file) extentOf(t table, entry []byte) extent {
	return extent{f.word(entry, t.offsetAt), f.word(entry, t.sizeAt)}
}

// name returns the string at offset if it can be a file's name, else "".
func (f file) name(offset uint64) string {
	b, _, terminated := bytes.Cut(f.read(extent{offset, maxNameBytes}, maxNameBytes), []byte{0})
	name := string(b)
	if !terminated || name == "." || name == ".." || strings.ContainsAny(name, "/\n") {
		return ""
	}
	return name
}

// Note returns the description in the note section with this name, or nil.
func Note(r io.ReaderAt, section string) []byte {
	f, err := open(r)
	if err != nil {
		return nil
	}
	headers := f.entries(f.sections)
	if f.half(f.sectionNamesAt) >= len(headers) {
		return nil
	}
	names := f.read(f.extentOf(f.sections, headers[f.half(f.sectionNamesAt)]), maxTableBytes)
	for _, header := range headers {
		nameAt := uint64(le.Uint32(header))
		if nameAt < uint64(len(names)) && bytes.HasPrefix(names[nameAt:], []byte(section+"\x00")) {
			return description(f.read(f.extentOf(f.sections, header), maxTableBytes))
		}
	}
	return nil
}

func description(note []byte) []byte {
	const ownerSizeAt, descriptionSizeAt, ownerAt = 0, 4, 12
	if len(note) < ownerAt {
		return nil
	}
	ownerEnd := ownerAt + uint64(le.Uint32(note[ownerSizeAt:]))
	if ownerEnd > uint64(len(note)) {
		return nil
	}
	// Linkers pad the owner's name to four or to eight bytes.
	text := bytes.TrimLeft(note[ownerEnd:], "\x00")
	size := min(uint64(len(text)), uint64(le.Uint32(note[descriptionSizeAt:])))
	return bytes.TrimRight(text[:size], "\x00")
}
