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

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/davit-project/davit/internal/lists"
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
	var components []cdx.Component
	dependencies := []cdx.Dependency{{Ref: "package", Dependencies: &programNames}}
	for _, program := range programNames {
		data, err := os.ReadFile(filepath.Join(dir, program))
		if err != nil {
			return "", err
		}
		sum := []cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(data))}}
		components = append(components, cdx.Component{
			BOMRef: program, Type: cdx.ComponentTypeApplication, Name: program, Version: version, Hashes: &sum,
		})
		linked := lists.Filter(modules, func(m module) bool { return slices.Contains(m.programs, program) })
		uses := lists.Map(linked, module.purl)
		dependencies = append(dependencies, cdx.Dependency{Ref: program, Dependencies: &uses})
	}
	for _, m := range modules {
		components = append(components, cdx.Component{
			BOMRef: m.purl(), Type: cdx.ComponentTypeLibrary, Name: m.path, Version: m.version, PackageURL: m.purl(),
		})
	}
	whole := cdx.Component{BOMRef: "package", Type: cdx.ComponentTypeApplication, Name: "davit", Version: version}
	out, err := json.MarshalIndent(cdx.BOM{
		BOMFormat: cdx.BOMFormat, SpecVersion: cdx.SpecVersion1_5, Version: 1,
		Metadata: &cdx.Metadata{Component: &whole}, Components: &components, Dependencies: &dependencies,
	}, "", "  ")
	return string(out) + "\n", err
}

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

func isNotice(entry os.DirEntry) bool { return !entry.IsDir() && licenseFile.MatchString(entry.Name()) }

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
		notices := lists.Filter(entries, isNotice)
		if len(notices) == 0 {
			return "", fmt.Errorf("%s has no licence file, so it cannot be shipped", m.path)
		}
		for _, entry := range notices {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&out, "==== %s %s: %s\n\n%s\n", m.path, m.version, entry.Name(), text)
		}
	}
	return out.String(), nil
}
