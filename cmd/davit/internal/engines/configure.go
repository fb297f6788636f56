package engines

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/programs"
)

// Request says which config to change.
type Request struct {
	Installed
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
	// Rejected is why the engine would not start with its config as it is now.
	Rejected error
}

// header begins each TOML file that Davit creates.
const header = "# Written by `davit configure`, and taken out again by its --undo.\n"

// EnableCDI makes the smallest change that lets the engine use Davit's specs.
func EnableCDI(r Request) (Result, error) {
	since := r.Engine.CDISince()
	if r.Release().CDI == NoCDI {
		return Result{}, fmt.Errorf("%s has no CDI, which came with version %s; use --wrapper", r.Installed, since)
	}
	result, err := configure(r, config.enableCDI)
	if err == nil {
		err = result.addLink("+", r, linkGPUsHook)
	}
	if caveat := r.Caveat(); err == nil && caveat != "" {
		result.Notes = append(result.Notes, "Note: "+caveat+".")
	}
	if r.Version == "" && result.Diff != "" {
		result.Notes = append(result.Notes,
			fmt.Sprintf("Note: %s has CDI from version %s. For an older one, use --wrapper.", r.Engine, since))
	}
	return result, err
}

// AddWrapper puts davit-runtime into the engine's config, or the precreate hook into podman's.
// It writes nothing before it has seen that program work.
func AddWrapper(ctx context.Context, r Request, wrapper Wrapper) (Result, error) {
	w, err := findWrapper(r.Engine, wrapper)
	if err != nil {
		return Result{}, err
	}
	propose := func(c config) (proposal, error) { return c.addWrapper(w) }
	// Report a problem with the config before trying the wrapper, because fixing it may make the wrapper work.
	if _, _, err := plan(r, propose); err != nil {
		return Result{}, err
	}
	if err := w.try(ctx, r.Engine); err != nil {
		return Result{}, err
	}
	return configure(r, propose)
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
	// Plan again under the lock: another run may have changed the files meanwhile.
	if steps, result, err = plan(r, propose); err != nil {
		return Result{}, err
	}
	j, err := readJournal(r.StateDir)
	if err != nil {
		return Result{}, err
	}
	for _, s := range steps {
		// Write the journal before the file. After a crash between the two, undoing the step is harmless.
		s.NewDirs = missingDirs(s.Path)
		recorded := journal{j.Version, append(slices.Clone(j.Steps), s)}
		if err := recorded.write(r.StateDir); err != nil {
			return Result{}, err
		}
		if err := WriteFile(s.Path, s.After); err != nil {
			return Result{}, errors.Join(err, j.write(r.StateDir))
		}
		j = recorded
	}
	if rejected := r.checkWithEngine(); rejected != nil {
		for _, s := range slices.Backward(steps) {
			err = errors.Join(err, undoFile(s.Path, []step{s}, false, new(Result)))
		}
		removeNewDirs(steps)
		j.Steps = j.Steps[:len(j.Steps)-len(steps)]
		return Result{}, errors.Join(fmt.Errorf("the config is left as it was, because %w", rejected), err, j.write(r.StateDir))
	}
	return result, nil
}

// checkWithEngine has the engine read its config without starting, where it can.
func (r Request) checkWithEngine() error {
	file := cmp.Or(r.File, r.Engine.DefaultFile())
	var args []string
	switch {
	case r.Path == "" || r.Version == "" || !exists(file):
		return nil
	case r.Engine == Containerd:
		args = []string{"--config", file, "config", "dump"}
	case r.Release().Validates:
		args = []string{"--validate", "--config-file", file}
	default:
		return nil
	}
	if _, err := programs.Output(context.Background(), nil, r.Path, args...); err != nil {
		return fmt.Errorf("%s would not start with %s: %w; fix that first", r.Installed, file, err)
	}
	return nil
}

// plan works out the steps and their diff. It refuses a file that another program generates.
func plan(r Request, propose func(config) (proposal, error)) ([]step, Result, error) {
	c, err := load(r.Installed, r.File)
	if err != nil {
		return nil, Result{}, err
	}
	if ignored := c.status().Ignored; ignored != "" {
		return nil, Result{}, errors.New(ignored)
	}
	main := c.allLayers().main
	proposed, err := propose(c)
	if err != nil {
		return nil, Result{}, fmt.Errorf("%s: %w", main.path, err)
	}
	var steps []step
	result := Result{Notes: proposed.notes}
	touched := []*layer{main}
	if r.Engine == Containerd {
		proposed.dropMarks(c.allLayers().files)
		result.Notes = proposed.notes
	}
	for _, e := range proposed.edits {
		s, err := e.perform()
		if err != nil {
			return nil, Result{}, fmt.Errorf("%s: %w", e.file.path, err)
		}
		if len(s.Changes) == 0 && (s.Created || bytes.Equal(s.Before, s.After)) {
			continue
		}
		s.Engine = r.Engine
		s.Main = realPath(main.path)
		steps = append(steps, s)
		result.Diff += diff(s.Path, e.file.content, content{s.After, true})
		touched = append(touched, e.file)
	}
	if file, found := lists.Find(touched, func(l *layer) bool { return generatedBy(l) != "" }); found {
		needed := "It needs no change for this."
		if result.Diff != "" {
			needed = "This is the change that it needs:\n" + strings.TrimSuffix(result.Diff, "\n")
		}
		return nil, Result{}, fmt.Errorf("%s is left alone, because %s\n%s", file.path, generatedBy(file), needed)
	}
	return steps, result, nil
}

// dropMarks takes out the byte order marks, with which containerd does not start.
func (p *proposal) dropMarks(all []*layer) {
	for _, file := range all {
		if !file.DropMark() {
			continue
		}
		p.notes = append(p.notes, file.path+" began with a byte order mark, which containerd rejects.")
		at := slices.IndexFunc(p.edits, func(e edit) bool { return e.file.path == file.path })
		if at < 0 {
			p.edits = append(p.edits, edit{file: file})
		} else {
			p.edits[at].file.DropMark()
		}
	}
}

// perform makes the edit in the file's Document, and returns it as a step of the journal.
func (e edit) perform() (step, error) {
	s := step{Path: realPath(e.file.path), Format: e.file.format, Created: !e.file.exists, Before: e.file.data}
	for _, c := range e.changes {
		if changed, err := c.apply(e.file.Document); err != nil {
			return s, err
		} else if changed {
			s.Changes = append(s.Changes, c)
		}
	}
	s.After = e.file.Bytes()
	if s.Created && s.Format == document.TOML {
		s.After = append([]byte(header), s.After...)
	}
	if len(s.After) > maxFileSize {
		return s, errors.New("the change would take it over 1 MiB, the limit for an engine's config")
	}
	return s, nil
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

// addLink puts a change of the symlink for --gpus into the diff.
func (result *Result) addLink(sign string, r Request, change func(Request) (string, error)) error {
	link, err := change(r)
	if link != "" && err == nil {
		result.Diff += sign + " the symlink " + link + ", which Docker runs for --gpus\n"
	}
	return err
}
