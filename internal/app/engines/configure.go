package engines

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/davit-project/davit/internal/app/engines/internal/document"
)

// Request says which config to change.
type Request struct {
	Engine Engine
	// File is the engine's main config; empty stands for the default one.
	File     string
	StateDir string
	DryRun   bool
}

// Result says what was changed, or on a dry run what would be.
type Result struct {
	// Diff is in unified form, and empty if no file changes.
	Diff  string
	Notes []string
}

// header begins each TOML file that Davit creates.
const header = "# Written by `davit configure`, and taken out again by its --undo.\n"

// EnableCDI makes the smallest change that lets the engine use Davit's specs.
func EnableCDI(r Request) (Result, error) { return configure(r, config.enableCDI) }

// AddWrapper sends the engine's containers through davit-runtime, or podman's through the precreate hook.
func AddWrapper(r Request, p Programs) (Result, error) {
	return configure(r, func(c config) (proposal, error) { return c.addWrapper(p) })
}

func configure(r Request, propose func(config) (proposal, error)) (Result, error) {
	steps, result, err := plan(r, propose)
	if err != nil || r.DryRun || len(steps) == 0 {
		return result, err
	}
	locked, err := lock(r.StateDir)
	if err != nil {
		return Result{}, err
	}
	defer locked.Close()
	// Another run may have had its turn in between.
	if steps, result, err = plan(r, propose); err != nil {
		return Result{}, err
	}
	j, err := readJournal(r.StateDir)
	if err != nil {
		return Result{}, err
	}
	for _, s := range steps {
		// The record comes first: undoing a step that never happened changes nothing.
		s.NewDirs = missingDirs(s.Path)
		recorded := journal{j.Version, append(slices.Clone(j.Steps), s)}
		if err := recorded.write(r.StateDir); err != nil {
			return Result{}, err
		}
		if err := writeFile(s.Path, s.After); err != nil {
			return Result{}, errors.Join(err, j.write(r.StateDir))
		}
		j = recorded
	}
	return result, nil
}

func plan(r Request, propose func(config) (proposal, error)) ([]step, Result, error) {
	c, err := load(r.Engine, r.File)
	if err != nil {
		return nil, Result{}, err
	}
	main, err := mainFile(r.Engine, r.File)
	if err != nil {
		return nil, Result{}, err
	}
	proposed, err := propose(c)
	if err != nil {
		return nil, Result{}, fmt.Errorf("%s: %w", main, err)
	}
	var steps []step
	result := Result{Notes: proposed.notes}
	generated, generatedFile := c.status().Generated, main
	for _, e := range proposed.edits {
		s, err := e.perform()
		if err != nil {
			return nil, Result{}, fmt.Errorf("%s: %w", e.file.path, err)
		}
		if len(s.Changes) == 0 {
			continue
		}
		s.Engine, s.Main = r.Engine, realPath(main)
		steps = append(steps, s)
		result.Diff += diff(s.Path, content{s.Before, !s.Created}, content{s.After, true})
		if generated == "" {
			generated, generatedFile = generatedBy(e.file), e.file.path
		}
	}
	if generated != "" {
		needed := "It needs no change for this."
		if result.Diff != "" {
			needed = "This is the change that it needs:\n" + strings.TrimSuffix(result.Diff, "\n")
		}
		return nil, Result{}, fmt.Errorf("%s is left alone, because %s\n%s", generatedFile, generated, needed)
	}
	return steps, result, nil
}

// perform makes the edit in memory.
func (e edit) perform() (step, error) {
	s := step{Path: realPath(e.file.path), Format: e.file.format, Created: !e.file.exists, Before: e.file.data}
	doc, err := document.Parse(s.Format, s.Before)
	if err != nil {
		return s, err
	}
	for _, c := range e.changes {
		if changed, err := c.apply(doc); err != nil {
			return s, err
		} else if changed {
			s.Changes = append(s.Changes, c)
		}
	}
	if s.After = doc.Bytes(); s.Created && s.Format == document.TOML {
		s.After = append([]byte(header), s.After...)
	}
	if len(s.After) > maxFileSize {
		return s, errors.New("the change would take it over 1 MiB, the limit for an engine's config")
	}
	return s, nil
}

// content is a file's state.
type content struct {
	data   []byte
	exists bool
}

func diff(path string, before, after content) string {
	label := func(c content) string {
		if c.exists {
			return path
		}
		return "/dev/null"
	}
	return udiff.Unified(label(before), label(after), string(before.data), string(after.data))
}
