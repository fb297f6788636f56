package engines

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

// UndoForRemoval is Undo before Davit is uninstalled. It runs a second time,
// because the restored files may name a wrapper that was put there by hand.
func UndoForRemoval(r Request) (Result, error) {
	result, err := Undo(r)
	if err != nil || result.Diff == "" || r.DryRun {
		return result, err
	}
	rest, err := Undo(r)
	result.Diff += rest.Diff
	return result, err
}

// Undo reverses what was done to one config of the engine, or without r.File to all of them.
// It also takes out a wrapper that it has no record of. A file that fails does not stop the others.
func Undo(r Request) (Result, error) {
	main, _ := filepath.Abs(r.File) // if this fails, no step matches, and load says why
	if !r.DryRun && exists(r.StateDir) {
		locked, err := lock(r.StateDir)
		if err != nil {
			return Result{}, err
		}
		defer locked.Close()
	}
	j, err := readJournal(r.StateDir)
	if err != nil {
		return Result{}, err
	}
	steps := lists.Filter(j.Steps, func(s step) bool {
		return s.Engine == r.Engine && (r.File == "" || s.Main == realPath(main) || s.Path == realPath(main))
	})
	// Undo the newest step first, so that no config is left naming a file that is already removed.
	slices.Reverse(steps)
	stepsOn := func(path string) []step { return lists.Filter(steps, func(s step) bool { return s.Path == path }) }
	c, err := load(r.Installed, r.File)
	var failures []error
	if err == nil {
		for _, file := range c.allLayers().files {
			path := realPath(file.path)
			if found := c.references(file); len(stepsOn(path)) == 0 && len(found) > 0 && generatedBy(file) == "" {
				steps = append(steps, step{Path: path, Format: file.format, Changes: found})
			}
		}
	} else if len(steps) == 0 {
		failures = append(failures, err)
	}
	var result Result
	for _, path := range lists.Union(lists.Map(steps, func(s step) string { return s.Path })) {
		err := undoFile(path, stepsOn(path), r.DryRun, &result)
		if err == nil && !r.DryRun && stepsOn(path)[0].Engine != "" {
			j.Steps = slices.DeleteFunc(j.Steps, func(s step) bool { return s.Engine == r.Engine && s.Path == path })
			err = j.write(r.StateDir)
		}
		failures = append(failures, err)
	}
	failures = append(failures, result.addLink("-", r, unlinkGPUsHook))
	if !r.DryRun {
		removeNewDirs(steps)
		if result.Diff != "" {
			result.Rejected = r.checkWithEngine()
		}
	}
	return result, errors.Join(failures...)
}

// undoFile reverses steps, which are newest first, and adds the diff to result.
func undoFile(path string, steps []step, dryRun bool, result *Result) error {
	before, err := readFile(path)
	if err != nil {
		return err
	}
	after := before
	exact := true // the file is as Davit left it
	for _, s := range steps {
		exact = exact && (s.After == nil || bytes.Equal(after.data, s.After))
		if after, err = s.reverse(after); err != nil {
			return fmt.Errorf("%s is left alone: %w", path, err)
		}
	}
	if after.exists == before.exists && bytes.Equal(after.data, before.data) {
		return nil
	}
	if !exact {
		result.Notes = append(result.Notes, path+" has been edited since; only Davit's part is taken out.")
	}
	switch {
	case dryRun:
	case after.exists:
		err = WriteFile(path, after.data)
	default:
		err = files.Remove(path)
	}
	if err == nil {
		result.Diff += diff(path, before, after)
	}
	return err
}

// reverse restores the earlier bytes if nobody has edited the file since, and otherwise reverts each change.
func (s step) reverse(now content) (content, error) {
	if !now.exists {
		return now, nil
	}
	if s.After != nil && bytes.Equal(now.data, s.After) {
		return content{s.Before, !s.Created}, nil
	}
	doc, err := document.Parse(s.Format, now.data)
	if err != nil {
		return now, err
	}
	for _, c := range slices.Backward(s.Changes) {
		if err := c.revert(doc); err != nil {
			return now, err
		}
	}
	data := doc.Bytes()
	if s.Created {
		data = bytes.TrimPrefix(data, []byte(header))
		if rest := string(bytes.TrimSpace(data)); rest == "" || rest == "{}" {
			return content{}, nil
		}
	}
	return content{data, true}, nil
}

// removeNewDirs removes the directories that the steps made, the deepest first.
func removeNewDirs(steps []step) {
	dirs := slices.Concat(lists.Map(steps, func(s step) []string { return s.NewDirs })...)
	slices.Sort(dirs)
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // It stays if it holds something else by now.
	}
}
