package specdir

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/lists"
)

// oneOutline keeps the kinds that are written side by side from each running the YAML parser at once.
var oneOutline sync.Mutex

// Outlines is ReadAll for whoever needs only the kind of other tools' specs, which may be large.
// Of those it keeps nothing else.
func Outlines(dir string) ([]File, error) {
	paths, err := List(dir)
	return lists.Map(paths, outline), err
}

// Outlines is Files in the same way.
func (c Catalog) Outlines() []File {
	var all []File
	for _, dir := range c {
		found, _ := Outlines(dir)
		all = append(all, found...)
	}
	return all
}

func outline(path string) File {
	if strings.HasPrefix(filepath.Base(path), ownPrefix) {
		return Read(path)
	}
	if kind := kindOfLarge(path); kind != "" {
		return File{Path: path, Spec: &specs.Spec{Kind: kind}}
	}
	oneOutline.Lock()
	defer oneOutline.Unlock()
	file := Read(path)
	file.Data = nil
	if file.Spec != nil {
		file.Spec = &specs.Spec{Kind: file.Spec.Kind}
	}
	return file
}

// kindOfLarge reads a large spec only as far as its kind, and so takes the rest to be valid.
// It returns "" for any other file.
func kindOfLarge(path string) string {
	if info, err := os.Stat(path); err != nil || info.Size() <= MaxYAMLBytes || info.Size() > maxSpecBytes {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	if filepath.Ext(path) == ".json" {
		return kindInJSON(json.NewDecoder(f))
	}
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, MaxYAMLBytes)
	for lines.Scan() {
		var spec specs.Spec
		if bytes.HasPrefix(lines.Bytes(), []byte("kind:")) && yaml.Unmarshal(lines.Bytes(), &spec) == nil {
			return spec.Kind
		}
	}
	return ""
}

func kindInJSON(in *json.Decoder) string {
	depth := 0
	var previous json.Token
	for token, err := in.Token(); err == nil; token, err = in.Token() {
		if value, isText := token.(string); isText && depth == 1 && previous == "kind" {
			return value
		}
		switch previous = token; token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
	return ""
}
