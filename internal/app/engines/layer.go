package engines

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

// layer is one file of a config. It need not exist.
type layer struct {
	path   string
	format document.Format
	exists bool
	data   []byte
	*document.Document
}

// layers are in the order that the engine reads them: later ones win.
type layers []*layer

func readLayer(path string, format document.Format) (*layer, error) {
	data, exists, err := readFile(path)
	if err != nil {
		return nil, err
	}
	doc, err := document.Parse(format, data)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid %s, so it is left alone: %w", path, strings.ToUpper(string(format)), err)
	}
	return &layer{path, format, exists, data, doc}, nil
}

// readLayers reads TOML files, and then those of a drop-in folder with the given ending.
func readLayers(paths []string, dropIns, ending string) (layers, error) {
	entries, err := os.ReadDir(dropIns)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && strings.HasSuffix(name, ending) {
			paths = append(paths, filepath.Join(dropIns, name))
		}
	}
	var all layers
	for _, path := range paths {
		file, err := readLayer(path, document.TOML)
		if err != nil {
			return nil, err
		}
		all = append(all, file)
	}
	return all, nil
}

func (ls layers) files() layers { return ls }

// last returns the file that decides key, or nil.
func (ls layers) last(key document.Key) *layer {
	for _, file := range slices.Backward(ls) {
		if file.Get(key) != nil {
			return file
		}
	}
	return nil
}

func (ls layers) get(key document.Key) any {
	if file := ls.last(key); file != nil {
		return file.Get(key)
	}
	return nil
}

// checkTypes refuses a setting whose type is not that of the example, as the engine would.
func (l *layer) checkTypes(example any, keys ...document.Key) error {
	for _, key := range keys {
		if value := l.Get(key); value != nil && typeName(value) != typeName(example) {
			return fmt.Errorf("%s: %s must be %s, but it is %s", l.path, key, typeName(example), typeName(value))
		}
	}
	return nil
}

func typeName(value any) string {
	switch value.(type) {
	case bool:
		return "true or false"
	case string:
		return "a string"
	case []any:
		return "a list"
	case document.Table:
		return "a table"
	}
	return "a number"
}

// place puts changes into the main file if the user named it, and otherwise into a drop-in that
// no package upgrade touches. A file that the engine reads later still, and that sets the
// first change's key, would override either, and so takes the changes itself.
func (ls layers) place(main string, named bool, changes []change) ([]edit, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	path := filepath.Join(main+".d", dropInName+".conf")
	if named {
		path = main
	}
	// The main file sorts before its drop-ins, and they are read in order of name.
	if decider := ls.last(changes[0].Key); decider != nil && filepath.Dir(decider.path) == main+".d" && decider.path > path {
		path = decider.path
	}
	file, err := readLayer(path, document.TOML)
	return []edit{{file, changes}}, err
}

const dropInName = "99-davit"

func asString(value any) string {
	s, _ := value.(string)
	return s
}

func asTable(value any) document.Table {
	table, _ := value.(document.Table)
	return table
}

// asStrings returns a list's strings, and nil only if there is no list.
func asStrings(value any) []string {
	list, ok := value.([]any)
	if !ok {
		return nil
	}
	items := []string{}
	for _, item := range list {
		if s, ok := item.(string); ok {
			items = append(items, s)
		}
	}
	return items
}

func asSwitch(value any, unset Switch) Switch {
	switch on, set := value.(bool); {
	case !set:
		return unset
	case on:
		return On
	}
	return Off
}
