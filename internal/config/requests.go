package config

import (
	"cmp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/davit-project/davit/internal/sys/files"
)

// RequestVariables maps each request_env to its kind.
func (c *Config) RequestVariables() map[string]string {
	variables := map[string]string{}
	for _, d := range c.definitions() {
		variables[d.requestEnv] = d.kind
	}
	for name, kind := range c.Kinds {
		variables[kind.RequestEnv] = name
	}
	delete(variables, "")
	return variables
}

// RuntimeProgram reads that one setting, past any mistake elsewhere: a typo must not
// hand running containers to another runtime than the one that made them.
func RuntimeProgram(path string) string {
	paths, _ := filesOf(path)
	program := ""
	for _, file := range paths {
		data, _ := files.ReadText(file, maxFileBytes)
		var lenient struct{ Runtime Runtime }
		if strings.Contains(strings.ToLower(string(data)), "program") {
			_ = toml.Unmarshal(data, &lenient) // keeps what came before a syntax error
		}
		program = cmp.Or(strings.TrimSpace(lenient.Runtime.Program), program)
	}
	return program
}
