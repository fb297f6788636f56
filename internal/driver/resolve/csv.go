package resolve

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text"
)

// EntryType is what a line says its path is.
type EntryType string

// The types.
const (
	NodeEntry EntryType = "dev"
	// FileEntry is any file, though it is spelled like a library.
	FileEntry    EntryType = "lib"
	SymlinkEntry EntryType = "sym"
	DirEntry     EntryType = "dir"
)

// ManifestEntry is one line.
type ManifestEntry struct {
	Type EntryType
	// Pattern is a clean absolute path, which may hold wildcards.
	Pattern string
}

// InDev reports whether the entry is below /dev, where a container gets nodes and no files.
func (e ManifestEntry) InDev() bool { return strings.HasPrefix(e.Pattern+"/", "/dev/") }

// Manifest is one file.
type Manifest struct {
	Path    string
	Entries []ManifestEntry
	// Mistakes has a message for the first lines that were skipped, and one for the rest.
	// One such line must not cost a host all of its driver.
	Mistakes []string
}

// namedMistakes keeps a file that is no list at all from filling the screen.
const namedMistakes = 5

// separators are those that spreadsheets write, depending on the language.
const separators = ",;\t"

// ParseManifest reads the content of the manifest at file.
func ParseManifest(file string, content []byte) (Manifest, error) {
	decoded, err := files.DecodeText(content)
	if err != nil {
		return Manifest{}, err
	}
	m := Manifest{Path: file}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	skipped := 0
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, " #")
		line = trim(line)
		if line == "" || line[0] == '#' {
			continue
		}
		entry, err := parseLine(line)
		if err != nil {
			if skipped++; skipped <= namedMistakes {
				m.Mistakes = append(m.Mistakes, fmt.Sprintf("%s:%d: %v, so the line is skipped", file, i+1, err))
			}
			continue
		}
		m.Entries = append(m.Entries, entry)
	}
	if skipped > namedMistakes {
		m.Mistakes = append(m.Mistakes, fmt.Sprintf("%s: %d more lines are skipped", file, skipped-namedMistakes))
	}
	return m, nil
}

func parseLine(line string) (ManifestEntry, error) {
	at := strings.IndexAny(line, separators)
	if at < 0 {
		return ManifestEntry{}, fmt.Errorf(`%.80q is not like "lib, /usr/lib/libx.so"`, line)
	}
	word := trim(line[:at])
	pattern := trim(line[at:])
	entry := ManifestEntry{Type: EntryType(strings.ToLower(word)), Pattern: path.Clean(pattern)}
	switch {
	case !slices.Contains([]EntryType{NodeEntry, FileEntry, SymlinkEntry, DirEntry}, entry.Type):
		return ManifestEntry{}, fmt.Errorf("%.80q is not dev, lib, sym or dir", word)
	case !path.IsAbs(pattern) || strings.ContainsFunc(pattern, unicode.IsControl):
		return ManifestEntry{}, fmt.Errorf("%.80q is not an absolute path", pattern)
	case strings.Contains(pattern, ", "):
		return ManifestEntry{}, errors.New("it has more than a type and a path")
	case !text.IsValidGlob(pattern):
		return ManifestEntry{}, fmt.Errorf("%.80q has a broken wildcard", pattern)
	case entry.Type == NodeEntry && !entry.InDev():
		return ManifestEntry{}, fmt.Errorf("the device node %.80q is not below /dev", pattern)
	}
	return entry, nil
}

// trim takes off spaces, quotes, and the separators of empty columns.
func trim(field string) string {
	return strings.TrimFunc(field, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(separators+`"'`, r)
	})
}
