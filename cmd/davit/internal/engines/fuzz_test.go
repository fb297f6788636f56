package engines

import (
	"bytes"
	"slices"
	"testing"

	"github.com/davit-project/davit/cmd/davit/internal/document"
)

func FuzzTOMLConfigs(f *testing.F) {
	for _, seed := range []string{
		"", "version = 2\r\n[plugins]\r\n  [" + cri2 +
			"] # c\r\n    enable_cdi = false\r\n    cdi_spec_dirs = [\r\n 'a', # b\r\n]",
		"version = 3\n" + cri3 + " = { containerd = { runtimes.runc.options = { SystemdCgroup = true } } }\n",
		"[plugins.cri.containerd.runtimes.runc]\noptions.Root = '''\n'''\n[[x]]\ny = [nan, 1979-05-27]\n",
		"[crio.runtime]\ndefault_runtime='runc'\nruntimes.runc = {a = 1, b = [1.5, {c = ''}]}\n" +
			"[engine]\nhooks_dir = ['a', {append=true}]\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, engine := range []Engine{Containerd, CRIO, Podman} {
			checkEditor(t, engine, document.TOML, data)
		}
	})
}

func FuzzJSONConfigs(f *testing.F) {
	for _, seed := range []string{
		"", "\ufeff{\r\n\t\"features\": {},\r\n\t\"cdi-spec-dirs\": [\r\n\"a\"\r\n]\r\n}",
		`{"default-runtime":"r","runtimes":{"r":{"path":"runc","runtimeArgs":["a"]}},"x":[1e3,null]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkEditor(t, Docker, document.JSON, data) })
}

// checkEditor works in memory, so that the fuzzer does not wait for the disk.
func checkEditor(t *testing.T, engine Engine, format document.Format, data []byte) {
	parse := func(data []byte) (config, *layer) {
		doc, err := document.Parse(format, data)
		if err != nil {
			return nil, nil
		}
		file := &layer{path: "/nonexistent/main", format: format, content: content{data, true}, Document: doc}
		only := layers{installed: Installed{Engine: engine}, files: []*layer{file}, main: file, target: file.path}
		switch engine {
		case Containerd:
			if file.version, err = (containerd{}).versionOf(file); err != nil || file.Get(importsKey) != nil {
				return nil, nil
			}
			return newContainerd(only), file
		case Docker:
			return newDocker(only), file
		case CRIO:
			return newCRIO(only), file
		}
		return podman{only}, file
	}
	addWrapper := func(c config) (proposal, error) { return c.addWrapper(asDefault) }
	offerWrapper := func(c config) (proposal, error) { return c.addWrapper(named("nvidia", false)) }
	for _, propose := range []func(config) (proposal, error){config.enableCDI, addWrapper, offerWrapper} {
		c, file := parse(data)
		if c == nil {
			return
		}
		wrapper := c.status().Wrapper
		proposed, err := propose(c)
		if err != nil || len(proposed.edits) == 0 {
			continue
		}
		last := proposed.edits[len(proposed.edits)-1]
		if last.file.path != file.path {
			continue
		}
		s, err := edit{file, last.changes}.perform()
		if err != nil {
			continue
		}
		if edited, _ := parse(s.After); edited == nil {
			t.Fatalf("%s: the result does not parse: %q", engine, s.After)
		}
		stateDir := t.TempDir()
		if (journal{1, []step{s}}).write(stateDir) != nil {
			continue // A run stops here, before it writes.
		}
		j, err := readJournal(stateDir)
		if err != nil {
			t.Fatalf("%s: the journal cannot be read back: %v", engine, err)
		}
		if back, err := j.Steps[0].reverse(content{s.After, true}); err != nil || !bytes.Equal(back.data, data) {
			t.Fatalf("%s: undo gives %q, %v", engine, back.data, err)
		}
		// One more byte stands for an edit by the user.
		back, err := j.Steps[0].reverse(content{append(slices.Clone(s.After), '\n'), true})
		if err != nil {
			t.Fatalf("%s: undo after an edit of %q: %v", engine, s.After, err)
		}
		undone, _ := parse(back.data)
		if undone == nil || undone.status().Wrapper != wrapper {
			t.Fatalf("%s: undo after an edit gives %q", engine, back.data)
		}
	}
}
