package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
)

var programNames = []string{"davit", "davit-hook", "davit-runtime"}

// standardLibrary is what vulnerability databases call Go's own code.
const standardLibrary = "stdlib"

// module is code that the linker put into at least one program.
type module struct {
	path, version string
	programs      []string
}

func (m module) purl() string {
	return "pkg:golang/" + m.path + "@" + strings.ReplaceAll(m.version, "+", "%2B")
}

// linkedModules reads the binaries, because go.mod also lists what only tests use.
func linkedModules(dir string) ([]module, error) {
	found := map[string]module{}
	for _, program := range programNames {
		info, err := buildinfo.ReadFile(filepath.Join(dir, program))
		if err != nil {
			return nil, err
		}
		standard := &debug.Module{Path: standardLibrary, Version: strings.TrimPrefix(info.GoVersion, "go")}
		for _, dep := range append(info.Deps, standard) {
			found[dep.Path] = module{dep.Path, dep.Version, append(found[dep.Path].programs, program)}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b module) int { return strings.Compare(a.path, b.path) }), nil
}

// sbom writes CycloneDX. It has no time stamp or serial number, which would differ between two builds.
func sbom(dir, version string, modules []module) (string, error) {
	type hash struct {
		Alg     string `json:"alg"`
		Content string `json:"content"`
	}
	type component struct {
		Ref     string `json:"bom-ref"`
		Type    string `json:"type"`
		Name    string `json:"name"`
		Version string `json:"version"`
		PURL    string `json:"purl,omitempty"`
		Hashes  []hash `json:"hashes,omitempty"`
	}
	type dependency struct {
		Ref       string   `json:"ref"`
		DependsOn []string `json:"dependsOn"`
	}
	var components []component
	dependencies := []dependency{{"package", programNames}}
	for _, program := range programNames {
		data, err := os.ReadFile(filepath.Join(dir, program))
		if err != nil {
			return "", err
		}
		sum := []hash{{"SHA-256", fmt.Sprintf("%x", sha256.Sum256(data))}}
		components = append(components, component{
			Ref: program, Type: "application", Name: program, Version: version, Hashes: sum,
		})
		uses := dependency{Ref: program}
		for _, m := range modules {
			if slices.Contains(m.programs, program) {
				uses.DependsOn = append(uses.DependsOn, m.purl())
			}
		}
		dependencies = append(dependencies, uses)
	}
	for _, m := range modules {
		components = append(components, component{
			Ref: m.purl(), Type: "library", Name: m.path, Version: m.version, PURL: m.purl(),
		})
	}
	whole := component{Ref: "package", Type: "application", Name: "davit", Version: version}
	out, err := json.MarshalIndent(map[string]any{
		"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1,
		"components": components, "dependencies": dependencies,
		"metadata": map[string]component{"component": whole},
	}, "", "  ")
	return string(out) + "\n", err
}

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// licenses joins the notices that the modules' licences require a binary to come with.
func licenses(modules []module) (string, error) {
	var out strings.Builder
	for _, m := range modules {
		source := m.path
		if m.path == standardLibrary {
			// Distributions move Go's own LICENSE; the golang.org/x modules carry the same text.
			source = "golang.org/x/sys"
		}
		listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", source).Output()
		if err != nil {
			return "", fmt.Errorf("find the source of %s: %w", m.path, err)
		}
		dir := strings.TrimSpace(string(listed))
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		length := out.Len()
		for _, entry := range entries {
			if entry.IsDir() || !licenseFile.MatchString(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&out, "==== %s %s: %s\n\n%s\n", m.path, m.version, entry.Name(), text)
		}
		if out.Len() == length {
			return "", fmt.Errorf("%s has no licence file, so it cannot be shipped", m.path)
		}
	}
	return out.String(), nil
}
