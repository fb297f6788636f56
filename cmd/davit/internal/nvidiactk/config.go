package nvidiactk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

// config changes single settings of the toolkit's, and leaves every other byte of their file as it is.
func (c Command) config(args []string) error {
	flags := c.newFlags()
	var file, output string
	var inPlace bool
	for _, alias := range []string{"config-file", "config", "c"} {
		flags.StringVar(&file, alias, config.ToolkitPath(), "")
	}
	for _, alias := range []string{"output", "o"} {
		flags.StringVar(&output, alias, "", "")
	}
	for _, alias := range []string{"in-place", "i"} {
		flags.BoolVar(&inPlace, alias, false, "")
	}
	separator := flags.String("set-list-separator", ":", "")
	var settings []string
	flags.Func("set", "", func(setting string) error {
		settings = append(settings, setting)
		return nil
	})
	// The default is a file that sets nothing.
	isDefault := len(args) > 0 && args[0] == "default"
	if isDefault {
		args = args[1:]
	}
	if err := parse(flags, args); err != nil {
		return err
	}
	if isDefault {
		file = os.DevNull
	}
	text, err := withSettings(file, settings, *separator)
	if inPlace {
		output = cmp.Or(output, file)
	}
	switch {
	case err != nil:
		return err
	case output == "":
		_, err = c.Stdout.Write(text)
		return err
	default:
		return engines.WriteFile(output, text)
	}
}

func withSettings(file string, settings []string, separator string) ([]byte, error) {
	const maxBytes = 1 << 20
	text, err := files.Read(file, maxBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	doc, err := document.Parse(document.TOML, text)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid TOML, so it is left alone: %w", file, err)
	}
	for _, setting := range settings {
		if err := set(doc, setting, separator); err != nil {
			return nil, fmt.Errorf("--set %.80s: %w", setting, err)
		}
	}
	return doc.Bytes(), nil
}

// set takes KEY=VALUE, or for a switch KEY alone. The value nil removes a feature.
func set(doc *document.Document, setting, separator string) error {
	name, value, hasValue := strings.Cut(setting, "=")
	key := document.Key(strings.Split(name, "."))
	switch kind := kindOf(key); {
	case kind == reflect.Bool && value == "nil":
		return doc.Remove(key)
	case kind == reflect.Bool:
		isOn, err := strconv.ParseBool(value)
		if err != nil && hasValue {
			return errors.New("it takes true or false")
		}
		return doc.Set(key, isOn || !hasValue)
	case kind != reflect.String && kind != reflect.Slice:
		return errors.New("the toolkit has no such setting; see nvidia-ctk(1)")
	case !hasValue:
		return errors.New("it needs a value, as in KEY=VALUE")
	case kind == reflect.String:
		return doc.Set(key, value)
	case !strings.Contains(value, separator):
		separator = ","
	}
	return doc.Set(key, lists.Map(strings.Split(value, separator), func(item string) any { return item }))
}

// kindOf returns reflect.Invalid for a key that the toolkit does not have.
func kindOf(key document.Key) reflect.Kind {
	t := reflect.TypeFor[config.Toolkit]()
	for _, name := range key {
		switch t.Kind() {
		case reflect.Map:
			t = t.Elem()
		case reflect.Struct:
			field, found := lists.Find(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("toml") == name })
			if !found {
				return reflect.Invalid
			}
			t = field.Type
		default:
			return reflect.Invalid
		}
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind()
}
