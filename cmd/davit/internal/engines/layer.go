package engines

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
)

// layer is one file of a config. It need not exist.
type layer struct {
	path   string
	format document.Format
	content
	*document.Document
	// version is that of a containerd file, and decides its section. Other engines' files have neither.
	version int64
}

// section is the table below which a file has the settings that matter to Davit.
func (l *layer) section() document.Key { return criSections[l.version] }

// layers are all the files of one config.
type layers struct {
	installed Installed
	// files are in the order that the engine reads them: later ones win.
	files []*layer
	main  *layer
	// target takes the changes: the file that the user named, or else a drop-in that no package upgrade touches.
	target string
	// lastSectionOnly is set if a file's section replaces those of the files before it.
	lastSectionOnly bool
}

// readLayer reads one file, whose settings must have the types of the examples.
func readLayer(path string, format document.Format, examples ...example) (*layer, error) {
	now, err := readFile(path)
	if err != nil {
		return nil, err
	}
	doc, err := document.Parse(format, now.data)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid %s, so it is left alone: %w",
			path, strings.ToUpper(string(format)), err)
	}
	file := &layer{path: path, format: format, content: now, Document: doc}
	return file, file.checkTypes(examples...)
}

// readLayers reads TOML files, of which the last is the main one, and then its drop-ins with the given ending.
// named is the file that the user named, if any.
func readLayers(installed Installed, named string, paths []string, ending string, examples ...example) (layers, error) {
	mainIndex := len(paths) - 1
	dropIns := paths[mainIndex] + ".d"
	entries, err := os.ReadDir(dropIns)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return layers{}, err
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && strings.HasSuffix(name, ending) {
			paths = append(paths, filepath.Join(dropIns, name))
		}
	}
	var files []*layer
	for _, path := range paths {
		file, err := readLayer(path, document.TOML, examples...)
		if err != nil {
			return layers{}, err
		}
		files = append(files, file)
	}
	target := cmp.Or(named, filepath.Join(dropIns, dropInName+".conf"))
	return layers{installed: installed, files: files, main: files[mainIndex], target: target}, nil
}

func (ls layers) allLayers() layers { return ls }

// inForce returns the files whose sections count.
func (ls layers) inForce() []*layer {
	for i, file := range slices.Backward(ls.files) {
		if ls.lastSectionOnly && file.Get(file.section()) != nil {
			return ls.files[i:]
		}
	}
	return ls.files
}

// lookUp returns the value of a key below each file's section, and the file that decides it. Both may be nil.
func (ls layers) lookUp(key document.Key) (any, *layer) {
	for _, file := range slices.Backward(ls.inForce()) {
		if value := file.Get(file.section().With(key...)); value != nil {
			return value, file
		}
	}
	return nil, nil
}

func (ls layers) get(key document.Key) any {
	value, _ := ls.lookUp(key)
	return value
}

// example is a setting with a value of the type that the engine demands.
type example struct {
	key   document.Key
	value any
}

// checkTypes refuses a setting whose type is not that of its example, as the engine would.
func (l *layer) checkTypes(examples ...example) (err error) {
	for _, e := range examples {
		if mistake := checkType(e.key, l.Get(e.key), e.value); mistake != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", l.path, mistake))
		}
	}
	return err
}

func checkType(key document.Key, value, example any) error {
	if value != nil && typeName(value) != typeName(example) {
		return fmt.Errorf("%s must be %s, but it is %s", key, typeName(example), typeName(value))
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

// place puts changes into the target. A file that the engine reads later, and that
// sets one of their keys, would override it, and so takes the changes itself.
func (ls layers) place(changes []change, notes ...string) (proposal, error) {
	if len(changes) == 0 {
		return proposal{}, nil
	}
	path := ls.target
	for _, c := range changes {
		// The main file sorts before its drop-ins, and they are read in order of name.
		_, last := ls.lookUp(c.Key)
		if last != nil && filepath.Dir(last.path) == ls.main.path+".d" && last.path > path {
			path = last.path
		}
	}
	file, err := readLayer(path, ls.main.format)
	return proposal{[]edit{{file, changes}}, notes}, err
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
	list, _ := value.([]any)
	if list == nil {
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
