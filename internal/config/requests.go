package config

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/davit-project/davit/internal/sys/files"
)

// RequestVariables maps each request_env to its kind.
func (c *Config) RequestVariables() map[string]string {
	variables := map[string]string{}
	for _, declared := range c.Declared {
		variables[declared.RequestEnv] = declared.Kind
	}
	for _, provider := range c.Providers {
		variables[provider.RequestEnv] = provider.Kind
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
	path = cmp.Or(path, DefaultPath)
	dropIns, _ := dropInFiles(filepath.Join(filepath.Dir(path), "config.d"))
	program := ""
	for _, file := range append([]string{path}, dropIns...) {
		data, _ := files.ReadText(file, maxFileBytes)
		var lenient struct{ Runtime Runtime }
		if strings.Contains(strings.ToLower(string(data)), "program") {
			_ = toml.Unmarshal(data, &lenient) // keeps what came before a syntax error
		}
		override(&program, strings.TrimSpace(lenient.Runtime.Program))
	}
	return program
}
