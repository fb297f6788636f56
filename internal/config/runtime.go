package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Runtime says what davit-runtime hands over to.
type Runtime struct {
	Program string `toml:"program"`
}

// RuntimeProgram reads that one setting past any mistake elsewhere, so that a typo stops no container.
// It fails where the mistake may be in the setting itself, because the runtime that was meant may be a sandbox.
// The last good config is no help here: the edit that broke the config may also have changed the runtime.
func RuntimeProgram(path string) (program string, _ error) {
	const unknown = "cannot tell which runtime to hand over to: %w"
	all, err := readFiles(path)
	if err != nil {
		return "", fmt.Errorf(unknown, err)
	}
	for _, f := range all {
		lines := lists.Filter(slices.Collect(strings.Lines(f.Text)), resemblesRuntimeSetting)
		if len(lines) == 0 {
			continue
		}
		one, err := parse(f.Path, []byte(f.Text))
		if err != nil {
			var aloneErr error
			if one, aloneErr = parse(f.Path, []byte(strings.Join(lines, ""))); aloneErr != nil || one.Runtime.Program == "" {
				return "", fmt.Errorf(unknown, err)
			}
		}
		program = cmp.Or(one.Runtime.Program, program)
	}
	if program != "" {
		return program, nil
	}
	if program, err = toolkitRuntime(); err != nil {
		return "", fmt.Errorf(unknown, err)
	}
	return program, nil
}

// resemblesRuntimeSetting reports whether a line's key or table is "runtime" or "program", or a typo of one.
func resemblesRuntimeSetting(line string) bool {
	line, _, _ = strings.Cut(line, "#")
	key, _, _ := strings.Cut(line, "=")
	words := strings.FieldsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		// A kind's `programs` is another key.
		return !strings.EqualFold(word, "programs") && text.DidYouMean(word, []string{"runtime", "program"}) != ""
	})
}
