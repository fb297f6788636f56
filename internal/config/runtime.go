package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/davit-project/davit/internal/lists"
)

// Runtime says what davit-runtime hands over to.
type Runtime struct {
	Program string `toml:"program"`
}

// RuntimeProgram returns that one setting even from a broken config, so that a typo stops no container.
// It then goes by the last good config or, if that names no runtime, by the files without a mistake.
// It fails if a broken file may be the first to name one, since that runtime may be a sandbox.
func RuntimeProgram(path string) (string, error) {
	if c, err := Load(path); err == nil {
		return c.Runtime.Program, nil
	}
	last, lastErr := LastGood(path)
	if lastErr == nil && last.Runtime.Program != "" {
		return last.Runtime.Program, nil
	}
	const unknown = "cannot tell which runtime to hand over to: %w"
	all, err := readFiles(path)
	if err != nil && lastErr != nil {
		return "", fmt.Errorf(unknown, err)
	}
	program := ""
	for _, f := range lists.Filter(all, mentionsRuntime) {
		one, err := parse(f.Path, []byte(f.Text))
		if err != nil {
			return "", fmt.Errorf(unknown, err)
		}
		program = cmp.Or(one.Runtime.Program, program)
	}
	return program, nil
}

// mentionsRuntime reports whether a key or table of the file has either word of the setting.
func mentionsRuntime(f file) bool {
	for line := range strings.Lines(strings.ToLower(f.Text)) {
		line, _, _ = strings.Cut(line, "#")
		key, _, _ := strings.Cut(line, "=")
		// A kind's `programs` is another key.
		if strings.Contains(key, "runtime") || strings.Contains(key, "program") && !strings.Contains(key, "programs") {
			return true
		}
	}
	return false
}
