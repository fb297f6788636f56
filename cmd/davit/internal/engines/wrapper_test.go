package engines

import (
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/sys/programs"
)

func named(name string, isDefault bool) installedWrapper {
	w := asDefault
	w.Wrapper = Wrapper{Name: name, Default: isDefault}
	return w
}

func TestAnOfferedWrapperLeavesTheDefaultAndCopiesItsSettings(t *testing.T) {
	runc := "version = 2\n[" + cri2 + ".containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n" +
		"options.SystemdCgroup = true\n"
	for _, test := range []struct {
		engine         Engine
		before, copied string
	}{
		{Docker, `{"default-runtime": "r", "runtimes": {"r": {"path": "runc", "runtimeArgs": ["-x"]}}}`, "-x"},
		{CRIO, "[crio.runtime]\ndefault_runtime = 'runc'\nruntimes.runc.monitor_path = '/c'\n", "monitor_path"},
		{Containerd, runc, "SystemdCgroup = true"},
		{Containerd, "version = 2\n", runcShim},
	} {
		h := newHost(t, test.engine, tree{"main": test.before})
		for _, isDefault := range []bool{false, true} {
			h.must(h.wrap(named("nvidia", isDefault)))
			status, err := Inspect(h.Installed, h.File)
			h.check(err)
			text := h.read()["main"]
			if status.Wrapper == "" || (status.OfferedAs == "nvidia") == isDefault ||
				strings.Count(text, test.copied) != 2 {
				t.Errorf("%s, default %v: %+v in\n%s", test.engine, isDefault, status, text)
			}
			if again := h.must(h.wrap(named("nvidia", isDefault))); again.Diff != "" {
				t.Errorf("a second run changed\n%s", again.Diff)
			}
		}
		// The extra line makes undo revert each change, and not restore the bytes.
		h.write("main", h.read()["main"]+"\n")
		h.must(Undo(h.Request))
		left, err := load(h.Installed, h.File)
		h.check(err)
		main := left.allLayers().main
		original, err := document.Parse(main.format, []byte(test.before))
		if h.check(err); !document.Equal(main.Get(nil), original.Get(nil)) {
			t.Errorf("%s: undo left\n%s", test.engine, main.data)
		}
	}
}

func TestAListedWrapperGetsTheDefaultsSettingsUntilUndo(t *testing.T) {
	runtime := func(name, options string) string {
		return "[" + cri3 + ".containerd.runtimes." + name + "]\nruntime_type = '" + runcShim + "'\n" + options
	}
	before := "version = 3\n" + runtime("runc", "options.IoUid = 7\n") +
		runtime("nvidia", "options.BinaryName = '/usr/bin/davit-runtime'\noptions.IoUid = 1\n")
	h := newHost(t, Containerd, tree{"main": before})
	if diff := h.must(h.wrap(named("nvidia", true))).Diff; !strings.Contains(diff, "+options.IoUid = 7") {
		t.Errorf("got\n%s", diff)
	}
	h.write("main", h.read()["main"]+"\n")
	h.must(Undo(h.Request))
	if text := h.read()["main"]; !strings.HasPrefix(text, before) || strings.Contains(text, "default_runtime_name") {
		t.Errorf("undo left\n%s", text)
	}
}

func TestUndoLeavesARuntimeThatAnotherToolHasTakenOver(t *testing.T) {
	h := newHost(t, Docker, tree{"main": "{}"})
	h.must(h.wrap(named("nvidia", false)))
	theirs := strings.Replace(h.read()["main"], asDefault.runtime, "/opt/nvidia-container-runtime", 1)
	h.write("main", theirs)
	h.must(Undo(h.Request))
	h.expect("after undo", tree{"main": theirs})
}

func TestTheWrapperGoesOnlyInFrontOfTheSameProgram(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"own-crun", programs.Wrapper} {
		if err := os.WriteFile(dir+"/"+name, nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(programs.Wrapper, dir+"/nvidia-container-runtime"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir) // which no daemon has
	for _, test := range []struct{ current, delegate, want string }{
		{"runc", "runc", ""},
		{"crun", "runc", `program = "crun"`},
		{"/usr/bin/env", "env", ""},
		{dir + "/own-crun", "own-crun", `program = "` + dir + `/own-crun"`},
		{dir + "/own-crun", dir + "/own-crun", ""},
		{"own-crun", dir + "/own-crun", ""},
		{"env", dir + "/env", `program = "env"`},
		{"nvidia-container-runtime", "runc", ""},
		{"/opt/nvidia-container-runtime", "runc", "another toolkit's wrapper"},
	} {
		w := asDefault
		w.delegate = test.delegate
		_, err := w.checkDelegate(test.current)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s through %s: got %v, want %q", test.current, test.delegate, err, test.want)
		}
	}
	w := asDefault
	w.sharedWith = Docker
	if _, err := w.checkDelegate("crun"); err == nil || strings.Contains(err.Error(), "program =") {
		t.Errorf("that advice would move Docker's containers: %v", err)
	}
	if notes, err := named("davit", false).checkDelegate("crun"); err != nil || len(notes) != 1 {
		t.Errorf("an offer gives %q, %v", notes, err)
	}
}

func TestCRIOsRuntimeIsKnownFromItsVersionAndAllItsFiles(t *testing.T) {
	h := newHost(t, CRIO, tree{})
	h.Version = "1.31.0"
	if _, err := h.run(true); err == nil || !strings.Contains(err.Error(), `program = "crun"`) {
		t.Errorf("got %v", err)
	}
	h = newHost(t, CRIO, tree{"crio.conf.d/10-crio.conf": "crio.runtime.default_runtime = 'crun'\n"})
	h.File = h.dir + "/crio.conf.d/99-nvidia.conf"
	if _, err := h.run(true); err == nil || !strings.Contains(err.Error(), `program = "crun"`) {
		t.Errorf("got %v", err)
	}
	w := asDefault
	w.delegate = "crun"
	if diff := h.must(h.wrap(w)).Diff; !strings.Contains(diff, "+++ "+h.File) {
		t.Errorf("got\n%s", diff)
	}
}
