package generate

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/sys/files"
)

// numbersFile has a line for each kind, with the NodeNumbers that its spec was last written for.
const numbersFile = ".davit-nodes"

func (f Folder) readNumbers() map[string]string {
	data, _ := os.ReadFile(filepath.Join(string(f), numbersFile))
	numbers := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if kind, value, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			numbers[kind] = value
		}
	}
	return numbers
}

func (f Folder) recordNumbers(kind, value string) error {
	numbers := f.readNumbers()
	if value == "" || numbers[kind] == value {
		return nil
	}
	numbers[kind] = value
	var content []byte
	for _, kind := range slices.Sorted(maps.Keys(numbers)) {
		content = append(content, kind+" "+numbers[kind]+"\n"...)
	}
	return files.Write(filepath.Join(string(f), numbersFile), content, specMode)
}
