package ldcache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	oldMagic       = "ld.so-1.7.0"
	oldHeaderBytes = 16
	oldEntryBytes  = 12

	magic        = "glibc-ld.so.cache1.1"
	headerBytes  = 48
	entryBytes   = 24
	littleEndian = 2

	extensionMagic   = 0xeaa42174
	sectionBytes     = 16
	sectionGenerator = 0
	sectionHWCaps    = 1

	maxStringBytes = 4096
	maxSections    = 16
)

// Offsets in the header, in an entry, in the extension and in one of its sections.
const (
	oldCountAt = 12

	countAt       = 20
	stringBytesAt = 24
	byteOrderAt   = 28
	extensionAt   = 32

	nameAt      = 4
	pathAt      = 8
	osVersionAt = 12
	hwCapAt     = 16

	sectionCountAt = 4
	sectionsAt     = 8

	sectionOffsetAt = 8
	sectionSizeAt   = 12
)

var le = binary.LittleEndian

// ErrDamaged marks a file that the loader would ignore too.
var ErrDamaged = errors.New("not a loader cache")

// ErrTooLarge marks a cache past MaxBytes, as a file or with its shared strings spelled out.
var ErrTooLarge = fmt.Errorf("the loader cache is over the limit of %d MiB", MaxBytes>>20)

// Parse reads the new format, the old one, or the file that holds both. With an error it returns an empty cache.
func Parse(data []byte) (*Cache, error) {
	if len(data) > MaxBytes {
		return new(Cache), ErrTooLarge
	}
	p := parser{data: data, text: string(data)}
	cache := p.cache()
	if p.err != nil {
		return new(Cache), p.err
	}
	return cache, nil
}

// parser keeps its first error, after which reads give zero.
type parser struct {
	data []byte
	// text is the same bytes, so that names are slices of it and cost no allocation.
	text string
	// spelled is how many bytes the entries read so far would take to write.
	spelled int
	err     error
}

func (p *parser) cache() *Cache {
	start := 0
	if strings.HasPrefix(p.text, oldMagic) {
		count := p.count(oldCountAt, oldEntryBytes)
		end := oldHeaderBytes + count*oldEntryBytes
		start = (end + 7) &^ 7
		if !p.hasMagic(start) {
			return &Cache{Entries: p.entries(oldHeaderBytes, count, oldEntryBytes, end)}
		}
	}
	if !p.hasMagic(start) {
		p.fail(ErrDamaged)
		return nil
	}
	cache := &Cache{Entries: p.entries(start+headerBytes, p.count(start+countAt, entryBytes), entryBytes, start)}
	if at := p.word(start + extensionAt); at != 0 {
		p.extension(cache, at, start)
	}
	return cache
}

func (p *parser) hasMagic(at int) bool {
	return at+headerBytes <= len(p.text) && strings.HasPrefix(p.text[at:], magic)
}

func (p *parser) entries(first, count, size, stringsBase int) []Entry {
	entries := make([]Entry, count)
	for i := 0; i < count && p.err == nil; i++ {
		at := first + i*size
		entry := &entries[i]
		entry.Flags = Flags(p.word(at))
		entry.Name = p.string(stringsBase + p.word(at+nameAt))
		entry.Path = p.string(stringsBase + p.word(at+pathAt))
		if size == entryBytes {
			entry.OSVersion = uint32(p.word(at + osVersionAt))
			entry.HWCap = uint64(p.word(at+hwCapAt)) | uint64(p.word(at+hwCapAt+4))<<32
		}
	}
	return entries
}

// extension reads the sections after the strings. Their offsets count from the start of the file.
func (p *parser) extension(cache *Cache, at, stringsBase int) {
	count := p.word(at + sectionCountAt)
	if p.word(at) != extensionMagic || count > maxSections {
		p.fail(ErrDamaged)
		return
	}
	for i := range count {
		section := at + sectionsAt + i*sectionBytes
		offset := p.word(section + sectionOffsetAt)
		size := p.word(section + sectionSizeAt)
		if offset+size > len(p.text) {
			p.fail(ErrDamaged)
			return
		}
		switch p.word(section) {
		case sectionGenerator:
			cache.Generator = p.text[offset : offset+min(size, maxStringBytes)]
		case sectionHWCaps:
			cache.HWCaps = nil
			for j := 0; j+4 <= size && p.err == nil; j += 4 {
				cache.HWCaps = append(cache.HWCaps, p.string(stringsBase+p.word(offset+j)))
			}
		}
	}
}

func (p *parser) word(at int) int {
	if at+4 > len(p.data) {
		p.fail(ErrDamaged)
		return 0
	}
	return int(le.Uint32(p.data[at:]))
}

// count reads a number of entries, which must fit into the file before room is made for them.
func (p *parser) count(at, size int) int {
	n := p.word(at)
	if n*size > len(p.data) {
		p.fail(ErrDamaged)
		return 0
	}
	return n
}

func (p *parser) string(at int) string {
	at = min(at, len(p.text))
	s, _, terminated := strings.Cut(p.text[at:min(at+maxStringBytes, len(p.text))], "\x00")
	if !terminated {
		p.fail(ErrDamaged)
	}
	// Entries may share one long string, which writing would repeat for each.
	p.spelled += len(s) + entryBytes/2
	if p.spelled > 2*MaxBytes {
		p.fail(ErrTooLarge)
	}
	return s
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// Bytes writes the cache in the new format, which every glibc since 2.2 reads.
func (c *Cache) Bytes() []byte {
	tableEnd := headerBytes + len(c.Entries)*entryBytes
	capacity := tableEnd + 256
	for i := range c.Entries {
		capacity += len(c.Entries[i].Path) + 1
	}
	out := make([]byte, tableEnd, capacity)
	addString := func(s string) uint32 {
		at := len(out)
		out = append(append(out, s...), 0)
		return uint32(at)
	}
	for i := range c.Entries {
		entry := &c.Entries[i]
		path := addString(entry.Path)
		name := path + uint32(len(entry.Path)-len(entry.Name))
		if !strings.HasSuffix(entry.Path, entry.Name) {
			name = addString(entry.Name)
		}
		slot := out[headerBytes+i*entryBytes:]
		le.PutUint32(slot, uint32(entry.Flags))
		le.PutUint32(slot[nameAt:], name)
		le.PutUint32(slot[pathAt:], path)
		le.PutUint32(slot[osVersionAt:], entry.OSVersion)
		le.PutUint64(slot[hwCapAt:], entry.HWCap)
	}
	var hwcaps []byte
	for _, name := range c.HWCaps {
		hwcaps = le.AppendUint32(hwcaps, addString(name))
	}
	copy(out, magic)
	le.PutUint32(out[countAt:], uint32(len(c.Entries)))
	le.PutUint32(out[stringBytesAt:], uint32(len(out)-tableEnd))
	out[byteOrderAt] = littleEndian
	return appendExtension(out, []section{{sectionHWCaps, hwcaps}, {sectionGenerator, []byte(c.Generator)}})
}

type section struct {
	tag     uint32
	content []byte
}

// appendExtension writes the sections that have content, in order. Those that need alignment come first.
func appendExtension(out []byte, all []section) []byte {
	sections := slices.DeleteFunc(all, func(s section) bool { return len(s.content) == 0 })
	if len(sections) == 0 {
		return out
	}
	out = append(out, make([]byte, -len(out)&3)...)
	le.PutUint32(out[extensionAt:], uint32(len(out)))
	out = le.AppendUint32(le.AppendUint32(out, extensionMagic), uint32(len(sections)))
	at := len(out) + len(sections)*sectionBytes
	for _, s := range sections {
		for _, word := range [...]uint32{s.tag, 0, uint32(at), uint32(len(s.content))} {
			out = le.AppendUint32(out, word)
		}
		at += len(s.content)
	}
	for _, s := range sections {
		out = append(out, s.content...)
	}
	return out
}
