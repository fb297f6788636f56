package specdir

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Catalog is spec directories in rising priority: a device in a later one overrides one in an earlier one.
// Kinds and devices are found in any letter case.
type Catalog []string

// Default returns the directories that engines read.
func Default() Catalog { return Catalog{Static, Dynamic} }

// Files reads every spec. It passes over a directory that cannot be read, as engines do.
func (c Catalog) Files() []File {
	var all []File
	for _, dir := range c {
		found, _ := ReadAll(dir)
		all = append(all, found...)
	}
	return all
}

// Specs returns the specs of a kind in falling priority. Parsing other tools' specs would slow every
// container's start, so it stops at Davit's own if that has all the named devices.
func (c Catalog) Specs(kind devicename.Kind, names ...string) (Specs, error) {
	var found Specs
	for _, dir := range slices.Backward(c) {
		paths, _ := List(dir)
		for _, path := range ownFirst(paths, kind) {
			file := Read(path)
			if file.Err != nil && hasOwnName(path, kind) {
				return nil, fmt.Errorf("%w; run `davit generate`", file.Err)
			}
			if file.MayHave(string(kind)) {
				return nil, file.Err
			}
			if file.Err != nil || !kind.Is(file.Spec.Kind) {
				continue
			}
			found = append(found, file)
			if file.IsOwn() && found.HasAll(names) {
				return found, nil
			}
		}
	}
	return found, nil
}

func hasOwnName(path string, kind devicename.Kind) bool {
	return strings.ToLower(filepath.Base(path)) == FileName(string(kind), filepath.Ext(path)[1:])
}

func ownFirst(paths []string, kind devicename.Kind) []string {
	if at := slices.IndexFunc(paths, func(path string) bool { return hasOwnName(path, kind) }); at > 0 {
		paths[0], paths[at] = paths[at], paths[0]
	}
	return paths
}

// UnknownKind is the error for a kind that has no Specs.
func (c Catalog) UnknownKind(kind devicename.Kind) error {
	var kinds []string
	for _, file := range c.Files() {
		if file.Err != nil {
			return fmt.Errorf("no spec that can be read has %.80s, and %w; run `davit doctor`", kind, file.Err)
		}
		kinds = append(kinds, file.Spec.Kind)
	}
	slices.Sort(kinds)
	return fmt.Errorf("this host has no %.80s%s; its kinds are: %s; run `davit generate` if one is missing",
		kind, text.DidYouMean(string(kind), kinds), someOf(slices.Compact(kinds)))
}

// Specs are those of one kind, in falling priority.
type Specs []File

// Device returns the device with a name in any spelling, and the spec that defines it. There must be a spec.
func (s Specs) Device(typed string) (File, *specs.Device, error) {
	file, device, err := s.find(typed)
	if errors.Is(err, devicename.ErrUnknown) {
		// A host may have hundreds, so numbers and `all` come before UUIDs and PCI addresses.
		const long = len("0000:00:00.0")
		names := s.Names()
		slices.SortStableFunc(names, func(a, b string) int { return min(len(a)/long, 1) - min(len(b)/long, 1) })
		err = fmt.Errorf("%s has no device %.80q; it has: %s", s[0].Spec.Kind, typed, someOf(names))
	}
	return file, device, err
}

func (s Specs) find(typed string) (File, *specs.Device, error) {
	name := devicename.Parse(typed)
	var files []File
	var candidates []*specs.Device
	for _, file := range s {
		for _, place := range file.index().Candidates(name) {
			files = append(files, file)
			candidates = append(candidates, &file.Spec.Devices[place])
		}
	}
	names := lists.Map(candidates, func(d *specs.Device) string { return d.Name })
	own, err := name.Among(names)
	if err != nil {
		return File{}, nil, err
	}
	at := slices.Index(names, own)
	return files[at], candidates[at], nil
}

// Names returns those of all devices.
func (s Specs) Names() []string {
	var names []string
	for _, file := range s {
		for _, device := range file.Spec.Devices {
			names = append(names, device.Name)
		}
	}
	return names
}

// AllHidden ends the refusal of `all` in the spec of a kind whose every device is hidden.
const AllHidden = " is empty, because `hide` in Davit's config hides every device"

// HaveDevices is false for no specs, and for one that is there only to say that the config hides every device.
func (s Specs) HaveDevices() bool {
	return slices.ContainsFunc(s, func(file File) bool {
		return !strings.HasSuffix(hookcall.RefusalIn(file.Spec.Devices[len(file.Spec.Devices)-1].ContainerEdits), AllHidden)
	})
}

// HasAll reports whether each of the names stands for a device.
func (s Specs) HasAll(typed []string) bool {
	return !slices.ContainsFunc(typed, func(name string) bool {
		_, _, err := s.find(name)
		return err != nil
	})
}

// KindOf returns the kind that has the device with a UUID. Davit's own specs come first,
// because a Kubernetes device plugin writes the same devices under a kind of its own.
func (c Catalog) KindOf(uuid string) (devicename.Kind, error) {
	all := lists.Filter(c.Files(), func(file File) bool { return file.Err == nil })
	for _, file := range append(lists.Filter(all, File.IsOwn), all...) {
		if _, _, err := (Specs{file}).find(uuid); !errors.Is(err, devicename.ErrUnknown) {
			return devicename.KindOf(file.Spec.Kind), err
		}
	}
	return "", fmt.Errorf("no spec has the device %.80q; `davit list` shows what there is", uuid)
}

func someOf(names []string) string {
	const most = 40
	if len(names) == 0 {
		return "none"
	} else if len(names) > most {
		return fmt.Sprintf("%s and %d more (see `davit list`)", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
