package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/text/devicename"
)

// maxBytes keeps encoded rules below the kernel's limit for one argument.
const maxBytes = 120 << 10

// Encode returns the rules as the hook's argument.
func (r Rules) Encode() (string, error) {
	if err := r.validate(); err != nil {
		return "", err
	}
	data, err := json.Marshal(r)
	if len(data) > maxBytes {
		return "", errTooLong(len(data))
	}
	return string(data), err
}

// Decode reads rules of this or any earlier format.
func Decode(encoded string) (Rules, error) {
	if len(encoded) > maxBytes {
		return Rules{}, errTooLong(len(encoded))
	}
	var r Rules
	// A newer format may give a field another type, so its number is the better message.
	if err := json.Unmarshal([]byte(encoded), &r); err != nil && r.Format <= LimitFormat {
		return Rules{}, fmt.Errorf("the driver rules are damaged (%w); run `davit generate`", err)
	}
	return r, r.validate()
}

// Dir is the tmpfs in the container that holds a kind's driver files.
// It is at the top of the root, where no engine, user or init mounts anything over it.
func Dir(kind string) string { return "/.davit/" + Slug(kind) }

// Slug spells a kind as one element of a path: vendor.com/gpu is vendor.com-gpu.
func Slug(kind string) string { return strings.ReplaceAll(kind, "/", "-") }

func errTooLong(size int) error {
	return fmt.Errorf("the driver rules take %d bytes, over the limit of %d; use wildcards in place of long lists",
		size, maxBytes)
}

func (r Rules) validate() error {
	if r.Format > LimitFormat {
		return fmt.Errorf("the driver rules have format %d, and this Davit reads up to %d; "+
			"upgrade Davit or run `davit generate`", r.Format, LimitFormat)
	}
	if err := r.validateFields(); err != nil {
		return fmt.Errorf("the driver rules of %q are invalid: %w; run `davit generate`", r.Kind, err)
	}
	return nil
}

func (r Rules) validateFields() error {
	if r.Format < 1 {
		return errors.New("they state no format")
	}
	if r.Format < ManifestFormat && (r.Manifests != nil || r.Newer != nil && r.Newer.Above != "") {
		return fmt.Errorf("they have fields of format %d", ManifestFormat)
	}
	if limit := r.MemoryLimit; limit != nil {
		if r.Format < LimitFormat {
			return fmt.Errorf("they have fields of format %d", LimitFormat)
		}
		if limit.DefaultBytes == 0 || limit.MaxBytes != 0 && limit.MaxBytes < limit.DefaultBytes {
			return errors.New("the memory limit has no default, or one above its maximum")
		}
	}
	if err := devicename.CheckKind(r.Kind); err != nil {
		return err
	}
	for _, search := range r.searches() {
		if search.As != "" && !isElement(search.As) {
			return fmt.Errorf("%q is not a file's name", search.As)
		}
		if slices.Contains(search.Names, "") {
			return errors.New("a name is empty")
		}
		if !slices.Contains([]FileType{"", RegularFile, Folder, Socket}, search.Type) {
			return fmt.Errorf("%q is not a type of file", search.Type)
		}
	}
	for _, link := range r.Links {
		if !isElement(link.Target) {
			return fmt.Errorf("the link target %q is not a library's name", link.Target)
		}
	}
	for _, link := range r.Beside {
		if !isElement(link.Path) {
			return fmt.Errorf("%q is not a file's name", link.Path)
		}
	}
	for _, p := range r.paths() {
		if !path.IsAbs(p) || path.Clean(p) != p || strings.ContainsAny(p, "\x00\n") {
			return fmt.Errorf("%q is not a clean absolute path", p)
		}
	}
	return nil
}

func (r Rules) searches() []Search {
	return slices.Concat(r.Libraries, r.Libraries32, r.Programs, r.Files)
}

// paths returns everything in the rules that ends up in a path, each spelled as an absolute one.
func (r Rules) paths() []string {
	paths := slices.Concat(r.NodeLinks, r.NeededDirs)
	for _, root := range []string{r.Root, r.DevRoot, r.SysRoot, r.Keep, r.LogFile} {
		paths = append(paths, cmp.Or(root, "/"))
	}
	for _, search := range r.searches() {
		paths = append(paths, search.Dirs...)
		paths = append(paths, cmp.Or(search.Into, "/"))
		for _, name := range search.Names {
			paths = append(paths, "/"+name)
		}
	}
	for _, dir := range r.StaleDirs {
		paths = append(paths, strings.TrimPrefix(dir, LibDirVar))
	}
	for _, link := range slices.Concat(r.Links, r.PlainLinks) {
		if !isElement(link.Path) {
			paths = append(paths, strings.TrimPrefix(link.Path, LibDirVar))
		}
	}
	for _, mask := range r.NodeMasks {
		paths = append(paths, mask.Prefix, mask.Path)
	}
	for _, rewrite := range r.Rewrites {
		paths = append(paths, rewrite.Path)
	}
	if r.Version != nil {
		paths = append(paths, r.Version.File)
	}
	if r.Manifests != nil {
		paths = append(paths, r.Manifests.Dir)
	}
	if r.Limiter != nil {
		paths = append(paths, r.Limiter.Library)
	}
	if r.MemoryLimit != nil {
		paths = append(paths, r.MemoryLimit.Nodes...)
	}
	if r.Newer != nil {
		paths = append(paths, r.Newer.Dir)
	}
	return paths
}

func isElement(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00\n:")
}
