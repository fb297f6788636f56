package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

const maxManifestBytes = 1 << 20

// Manifests reads those below a driver's root: the ones that the rule names, and the further ones beside them.
// Without any of the first sort it returns none.
func Manifests(root string, rule rules.Manifests) (usual, further []Manifest, err error) {
	opened, err := pathfd.Open(cmp.Or(root, "/"))
	if err != nil {
		return nil, nil, err
	}
	defer opened.Close()
	usualPaths, furtherPaths := manifestPaths(opened, rule)
	w := newWalker(opened)
	defer w.close()
	if usual, err = w.readManifests(usualPaths); err != nil || len(usual) == 0 {
		return nil, nil, err
	}
	further, err = w.readManifests(furtherPaths)
	return usual, further, err
}

// manifestPaths sorts the CSV files into those that the rule names, in any letter case, and the rest.
func manifestPaths(root pathfd.Root, rule rules.Manifests) (usual, further []string) {
	names, _ := root.List(rule.Dir, maxDirEntries)
	slices.Sort(names)
	for _, name := range names {
		lower := strings.ToLower(name)
		switch {
		case slices.Contains(rule.Names, lower):
			usual = append(usual, rule.Dir+"/"+name)
		// Editors and file managers leave hidden files beside the real ones.
		case strings.HasSuffix(lower, ".csv") && name[0] != '.':
			further = append(further, rule.Dir+"/"+name)
		}
	}
	return usual, further
}

func (w *walker) readManifests(paths []string) ([]Manifest, error) {
	var all []Manifest
	for _, file := range paths {
		m, err := w.readManifest(file)
		switch {
		case pathfd.IsAbsent(err) || errors.Is(err, pathfd.ErrNotPlain):
		case errors.Is(err, errPlanted):
			return nil, fmt.Errorf("an unprivileged user could change %s, and so give containers any file of the host; "+
				"let only root write to it and to the directories above it", file)
		case err != nil:
			return nil, fmt.Errorf("cannot read %s: %w; fix or remove it", file, err)
		default:
			all = append(all, m)
		}
	}
	return all, nil
}

// readManifest is stricter than the check of a driver's file. Whoever can write that decides one file's
// content, but whoever can write a manifest decides what root mounts.
func (w *walker) readManifest(file string) (Manifest, error) {
	found, err := w.walk(file)
	switch {
	case err != nil:
		return Manifest{}, err
	case found.Type != unix.S_IFREG:
		return Manifest{}, pathfd.ErrNotPlain
	case found.replaceable || isWorldWritable(found.Info) || w.isDelegated(found.Info):
		return Manifest{}, errPlanted
	}
	content, err := w.root.ReadFile(found.path, maxManifestBytes)
	if err != nil {
		return Manifest{}, err
	}
	return ParseManifest(file, content)
}
