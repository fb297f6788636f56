package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/text"
)

// Runtime says what davit-runtime hands over to.
type Runtime struct {
	Program string `toml:"program"`
}

// RuntimeProgram reads that one setting, past any mistake elsewhere, so that a typo stops no container.
// It fails where the mistake may be in the setting itself: the runtime that was meant may be a sandbox.
func RuntimeProgram(path string) (string, error) {
	program, err := readRuntimeProgram(path)
	if err != nil {
		return "", fmt.Errorf("cannot tell which runtime to hand over to: %w", err)
	}
	return program, nil
}

func readRuntimeProgram(path string) (program string, _ error) {
	paths, err := filesOf(path)
	if err != nil {
		return "", err
	}
	for _, file := range paths {
		data, err := files.ReadText(file, maxFileBytes)
		if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(strings.Split(string(data), "\n"), resemblesRuntimeSetting) {
			continue
		}
		one, err := parse(file, data)
		if err == nil {
			program = cmp.Or(one.Runtime.Program, program)
		} else if program = programByLines(string(data)); program == "" {
			return "", err
		}
	}
	return program, nil
}

// resemblesRuntimeSetting reports whether a line's key or table is "runtime" or "program", or a typo of one.
func resemblesRuntimeSetting(line string) bool {
	line, _, _ = strings.Cut(line, "#")
	line, _, _ = strings.Cut(line, "=")
	words := strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		// A kind's `programs` is another key.
		return !strings.EqualFold(word, "programs") && text.DidYouMean(word, []string{"runtime", "program"}) != ""
	})
}

// programByLines reads each line of a broken file by itself, below the table that it stands in.
// It returns "" unless every line that resembles the setting is understood.
func programByLines(content string) (program string) {
	table := ""
	for line := range strings.Lines(content) {
		if strings.HasPrefix(strings.TrimSpace(line), "[") {
			table = line
		}
		if !resemblesRuntimeSetting(line) {
			continue
		}
		if line != table {
			line = table + line
		}
		one, err := parse("", []byte(line))
		if err != nil {
			return ""
		}
		program = cmp.Or(one.Runtime.Program, program)
	}
	return program
}
