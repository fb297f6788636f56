package engines

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/need"
)

var asDefault = installedWrapper{
	Wrapper: Wrapper{Default: true}, runtime: "/usr/bin/davit-runtime", hook: "/usr/bin/davit-hook", delegate: "runc",
}

const (
	cri2 = `plugins."io.containerd.grpc.v1.cri"`
	cri3 = `plugins."io.containerd.cri.v1.runtime"`
)

type tree map[string]string

// host is a directory of configs. Its main one is called "main".
type host struct {
	testing.TB
	Request
	dir string
}

func newHost(tb testing.TB, engine Engine, files tree) host {
	dir := realPath(tb.TempDir())
	h := host{tb, Request{Installed: Installed{Engine: engine}, File: filepath.Join(dir, "main"),
		StateDir: filepath.Join(tb.TempDir(), "state")}, dir}
	for name, text := range files {
		h.write(name, text)
	}
	return h
}

func (h host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h host) must(result Result, err error) Result {
	h.Helper()
	h.check(err)
	return result
}

func (h host) write(name, text string) {
	h.check(os.MkdirAll(filepath.Dir(filepath.Join(h.dir, name)), 0o755))
	h.check(os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o644))
}

// read returns every file, and every empty directory with a slash after its name.
func (h host) read() tree {
	files := tree{}
	h.check(fs.WalkDir(os.DirFS(h.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		h.check(err)
		if !entry.IsDir() {
			data, err := os.ReadFile(filepath.Join(h.dir, name))
			files[name] = strings.ReplaceAll(string(data), h.dir, "DIR")
			return err
		}
		if inside, _ := os.ReadDir(filepath.Join(h.dir, name)); len(inside) == 0 && name != "." {
			files[name+"/"] = ""
		}
		return nil
	}))
	return files
}

func (h host) expect(when string, want tree) {
	h.Helper()
	if got := h.read(); !maps.Equal(got, want) {
		h.Fatalf("%s:\n got %q\nwant %q", when, got, want)
	}
}

func (h host) run(wrapper bool) (Result, error) {
	if wrapper {
		return h.wrap(asDefault)
	}
	return EnableCDI(h.Request)
}

func (h host) wrap(w installedWrapper) (Result, error) {
	return configure(h.Request, func(c config) (proposal, error) { return c.addWrapper(w) })
}

func TestConfigure(t *testing.T) {
	runc2 := "[" + cri2 + ".containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n" +
		"[" + cri2 + ".containerd.runtimes.runc.options]\nSystemdCgroup = true # for kubelet\n"
	binary := "BinaryName = \"/usr/bin/davit-runtime\"\n"
	for _, test := range []struct {
		name            string
		engine          Engine
		wrapper         bool
		before, changed tree
	}{
		{"no file", Containerd, false, tree{},
			tree{"main": header + "version = 2\n\n[" + cri2 + "]\nenable_cdi = true\n"}},
		{"version 1", Containerd, false, tree{"main": "[plugins.cri]\na = 1"},
			tree{"main": "[plugins.cri]\na = 1\nenable_cdi = true"}},
		{"imports stay, and get no drop-in that would replace the section", Containerd, true,
			tree{"main": "version = 2\nimports = ['conf.d/*.toml']\n" + runc2},
			tree{"main": "version = 2\nimports = ['conf.d/*.toml']\n" + runc2 + binary}},
		{"the import that holds the section is edited", Containerd, true,
			tree{"main": "version = 2\nimports = ['d/*']\n", "d/a": runc2, "d/b": "oom_score = 1\n"},
			tree{"d/a": runc2 + binary}},
		{"import cycle", Containerd, false, tree{"main": "version = 3\nimports = ['main']\n"}, nil},
		{"CRI is disabled", Containerd, false, tree{"main": "disabled_plugins = ['cri']\n"}, nil},
		{"version 3 switched off", Containerd, false,
			tree{"main": "version = 3\n[" + cri3 + "]\n  enable_cdi=false # off\n  cdi_spec_dirs = ['/etc/cdi']\n"},
			tree{"main": "version = 3\n[" + cri3 +
				"]\n  enable_cdi=true # off\n  cdi_spec_dirs = ['/etc/cdi', \"/run/cdi\"]\n"}},
		{"version 4 drop-in, in the directory that is imported", Containerd, true,
			tree{"main": "version = 4\nimports = ['mine.d/*.toml']\n[" + cri3 +
				".containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n"},
			tree{"mine.d/99-davit.toml": header + "version = 4\n\n[" + cri3 +
				".containerd.runtimes.runc.options]\n" + binary}},
		{"a later import would override a drop-in", Containerd, false,
			tree{"main": "version = 4\nimports = ['d/*.toml']\n",
				"d/zz.toml": "version = 4\n[" + cri3 + "]\ncdi_spec_dirs = []\n"},
			tree{"d/zz.toml": "version = 4\n[" + cri3 + "]\ncdi_spec_dirs = [\"/run/cdi\"]\n"}},
		{"empty file", Docker, false, tree{"main": ""},
			tree{"main": "{\n  \"features\": {\n    \"cdi\": true\n  }\n}\n"}},
		{"spec directories", Docker, false, tree{"main": `{"features":{"cdi":false},"cdi-spec-dirs":["/x"]}`},
			tree{"main": `{"features":{"cdi":true},"cdi-spec-dirs":["/x", "/run/cdi"]}`}},
		{"wrapper keeps arguments", Docker, true,
			tree{"main": `{"default-runtime": "r", ` +
				`"runtimes": {"r": {"path": "runc", "runtimeArgs": ["--debug"]}}}`},
			tree{"main": `{"default-runtime": "davit", ` +
				`"runtimes": {"r": {"path": "runc", "runtimeArgs": ["--debug"]}, ` +
				`"davit": {"path":"/usr/bin/davit-runtime", "runtimeArgs": ["--debug"]}}}`}},
		{"CDI is on by default", CRIO, false, tree{}, nil},
		{"wrapper copies the default runtime", CRIO, true,
			tree{"main.d/10": "[crio.runtime]\ndefault_runtime = 'runc'\n" +
				"[crio.runtime.runtimes.runc]\nmonitor_path = '/c'\n"},
			tree{"main.d/10": "[crio.runtime]\ndefault_runtime = \"davit\"\n" +
				"[crio.runtime.runtimes.runc]\nmonitor_path = '/c'\n\n" +
				"[crio.runtime.runtimes.davit]\nruntime_path = \"/usr/bin/davit-runtime\"\nmonitor_path = \"/c\"\n"}},
		{"CDI is on by default", Podman, false, tree{"main": "[engine]\n"}, nil},
		{"an appended list counts", Podman, false,
			tree{"main": "[engine]\ncdi_spec_dirs = ['/var/run/cdi/']\n",
				"main.d/a.conf": "[engine]\ncdi_spec_dirs = ['/x', {append = true}]\n"}, nil},
		{"the precreate hook joins the user's hooks", Podman, true, tree{"main": "[engine]\nhooks_dir = ['/h']\n"},
			tree{
				"main": "[engine]\nhooks_dir = ['/h', \"DIR/davit-hooks.d\"]\n",
				"davit-hooks.d/davit-precreate.json": "{\n  \"version\": \"1.0.0\",\n" +
					"  \"hook\": {\n    \"path\": \"/usr/bin/davit-hook\",\n" +
					"    \"args\": [\n      \"davit-hook\",\n      \"precreate\"\n    ]\n  },\n" +
					"  \"when\": {\n    \"always\": true\n  },\n  \"stages\": [\n    \"precreate\"\n  ]\n}\n"}},
	} {
		t.Run(string(test.engine)+"/"+test.name, func(t *testing.T) {
			h := newHost(t, test.engine, test.before)
			dry := h
			dry.DryRun = true
			planned := h.must(dry.run(test.wrapper))
			h.expect("after a dry run", test.before)
			if exists(h.StateDir) {
				t.Error("a dry run made the state directory")
			}
			if done := h.must(h.run(test.wrapper)); done.Diff != planned.Diff ||
				(done.Diff == "") != (test.changed == nil) {
				t.Errorf("planned\n%s\ndid\n%s", planned.Diff, done.Diff)
			}
			after := maps.Clone(test.before)
			maps.Copy(after, test.changed)
			h.expect("after the first run", after)
			if again := h.must(h.run(test.wrapper)); again.Diff != "" {
				t.Errorf("a second run changed\n%s", again.Diff)
			}
			status, err := Inspect(h.Installed, h.File)
			h.check(err)
			if on := status.CRIDisabled || status.CDIOn && status.ReadsSpecs(); !test.wrapper && !on ||
				test.wrapper == (status.Wrapper == "") {
				t.Errorf("status is %+v", status)
			}
			h.must(Undo(dry.Request))
			h.expect("after a dry undo", after)
			h.must(Undo(h.Request))
			h.expect("after undo", test.before)
			if exists(journalPath(h.StateDir)) {
				t.Error("the journal is left")
			}
		})
	}
}

func TestDropInsAreTheDefaultForCRIOAndPodman(t *testing.T) {
	for _, engine := range []Engine{CRIO, Podman} {
		h := newHost(t, engine, tree{"main": "# the distribution's\n"})
		c, err := knownEngines[engine].load(h.Installed, h.File, "")
		h.check(err)
		proposed, err := c.addWrapper(asDefault)
		h.check(err)
		if got := proposed.edits[len(proposed.edits)-1].file.path; got != h.File+".d/99-davit.conf" {
			t.Errorf("%s edits %s", engine, got)
		}
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for _, test := range []struct {
		engine Engine
		files  tree
		want   string
	}{
		{Containerd, tree{"main": "version = 2\n\n[plugins\n"}, "line 3"},
		{Containerd, tree{"main": "version = 2\na = 1\na = 2\n"}, "line 3"},
		{Containerd, tree{"main": "imports = ['x']\n", "x": "\n="},
			"/x is not valid TOML, so it is left alone: line 2"},
		{Containerd, tree{"main": "imports = ['x']\n"}, "/x does not exist"},
		{Containerd, tree{"main": "version = 5\n"}, "version = 5"},
		{Containerd, tree{"main": "[" + cri2 + "]\n"}, "make `version = 2` its first line"},
		{Containerd, tree{"main": "version = 2\nplugins = 1\n"}, "plugins must be a table"},
		{Containerd, tree{"main": "disabled_plugins = ['cri']\n"}, "davit configure docker"},
		{Containerd, tree{"main": "version = 3\n[" + cri3 +
			".containerd.runtimes.runc.options]\nBinaryName = '/bin/crun'\n"}, `program = "/bin/crun"`},
		{Containerd, tree{"main": "version = 3\n[" + cri3 +
			".containerd.runtimes.runc]\nruntime_type = 'io.containerd.kata.v2'\n"}, "use CDI"},
		{Containerd, tree{"main": "version = 3\nimports = ['x']\n[" + cri3 +
			".containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n",
			"x": "[" + cri3 + "]\nenable_selinux = true\n"}, "move the settings into one file"},
		{Containerd, tree{"main": "# File generated by k3s. DO NOT EDIT.\nversion = 2\n"},
			"copy of this file\nThis is the change"},
		{Containerd, tree{"main": "\r\n# File generated by rke2. DO NOT EDIT.\r\nversion = 3\r\n"},
			"/config-v3.toml.tmpl"},
		{Containerd, tree{"main": "version = 2\n", "main.tmpl": ""}, "/main.tmpl"},
		{Containerd, tree{"main": "# k0s_managed=true\nversion = 2\n"}, "/etc/k0s/containerd.d"},
		{Containerd, tree{"main": "\xff\xfev\x00"}, "UTF-16"},
		{Containerd, tree{"main": strings.Repeat("#", maxFileSize+1)}, "1 MiB"},
		{Containerd, tree{"main/x": ""}, "not a regular file"},
		{Docker, tree{"main": "{\n  \"debug\": true,\n}\n"}, "line 3"},
		{Docker, tree{"main": "{\n// comment\n}"}, "line 2"},
		{Docker, tree{"main": "{\"a\": 1,\n\"a\": 2}"}, `line 2: "a" appears twice`},
		{Docker, tree{"main": "null"}, "one object"},
		{Docker, tree{"main": `{"features": {"cdi": "true"}}`}, "features.cdi must be true or false"},
		{Docker, tree{"main": `{"runtimes": {"davit": {"path": "/x"}}}`}, "another program"},
		{Docker, tree{"main": `{"default-runtime": "nvidia", ` +
			`"runtimes": {"nvidia": {"path": "nvidia-container-runtime"}}}`}, "another toolkit's wrapper"},
		{Docker, tree{"main": `{"default-runtime": "io.containerd.runsc.v1"}`}, "is the shim io.containerd.runsc.v1"},
		{Containerd, tree{"main": "version = 3\n[" + cri2 + "]\nenable_cdi = true\n"}, "move them to [" + cri3},
		{Containerd, tree{"main": "version = 2\n[" + cri3 + ".containerd.runtimes.runc]\n"}, "move them to [" + cri2},
		{CRIO, tree{"main": "crio.runtime.default_runtime = 'crun'\n"}, `program = "crun"`},
		{Podman, tree{"main": "engine.hooks_dir = '/h'\n"}, "must be a list"},
	} {
		h := newHost(t, test.engine, test.files)
		if _, err := h.run(true); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.200q: got %v, want %q", test.files, err, test.want)
		}
		h.expect("after a refusal", test.files)
	}
}

func TestK3sIsKnownByItsPath(t *testing.T) {
	const dir = "var/lib/rancher/k3s/agent/etc/containerd/"
	h := newHost(t, Containerd, tree{dir + "config.toml": "version = 2\n"})
	h.File = filepath.Join(h.dir, dir, "config.toml")
	if _, err := h.run(false); err == nil || !strings.Contains(err.Error(), h.File+".tmpl") {
		t.Errorf("got %v", err)
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	for _, test := range []struct {
		name                   string
		engine                 Engine
		before, old, new, want string
	}{
		{"a new key", Docker, "{\n  \"debug\": true\n}\n", `"debug": true`, `"debug": false`,
			"{\n  \"debug\": false\n}\n"},
		{"inside Davit's runtime", Docker, `{"a": 1}`, `"path"`, `"runtimeArgs": [], "path"`, `{"a": 1}`},
		{"a value of Davit's", Docker, `{"a": 1}`, `"cdi":true`, `"cdi":false`, `{"a": 1, "features": {"cdi":false}}`},
		{"a list", Docker, `{"cdi-spec-dirs": ["/a"]}`, `"/run/cdi"`, `"/run/cdi", "/b"`,
			`{"cdi-spec-dirs": ["/a", "/b"]}`},
		{"a comment", Containerd, "version = 2\n[plugins]\n", "version", "# mine\nversion",
			"# mine\nversion = 2\n[plugins]\n"},
		{"an option that needs Davit's runtime_type and version", Containerd, "", "BinaryName",
			"SystemdCgroup = true\nBinaryName",
			"version = 2\n\n[" + cri2 + "]\n\n[" + cri2 +
				".containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n\n[" +
				cri2 + ".containerd.runtimes.runc.options]\nSystemdCgroup = true\n"},
		{"only a comment in a file that was empty", Containerd, "", "version", "# mine\nversion", "# mine\n"},
		{"a key", CRIO, "[crio.runtime]\ndefault_runtime = \"runc\"\n", "[crio.runtime]\n", "[crio.runtime]\nx = 1\n",
			"[crio.runtime]\nx = 1\ndefault_runtime = \"runc\"\n"},
		{"another hook directory", Podman, "[engine]\nhooks_dir = ['/h']\n", "'/h'", "'/g', '/h'",
			"[engine]\nhooks_dir = ['/g', '/h']\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHost(t, test.engine, tree{"main": test.before})
			h.must(h.run(false))
			h.must(h.run(true))
			configured := strings.ReplaceAll(h.read()["main"], "DIR", h.dir)
			if !strings.Contains(configured, test.old) {
				t.Fatalf("no %s in %s", test.old, configured)
			}
			h.write("main", strings.Replace(configured, test.old, test.new, 1))
			if result := h.must(Undo(h.Request)); len(result.Notes) != 1 {
				t.Errorf("notes: %q", result.Notes)
			}
			h.expect("after undo", tree{"main": test.want})
		})
	}
}

func TestUndoWaitsForABrokenFile(t *testing.T) {
	h := newHost(t, Docker, tree{"main": "{}"})
	h.must(h.run(true))
	configured := h.read()["main"]
	h.write("main", configured+"}")
	if _, err := Undo(h.Request); err == nil || !strings.Contains(err.Error(), "line ") {
		t.Fatalf("got %v", err)
	}
	h.write("main", configured)
	h.must(Undo(h.Request))
	h.expect("after the repair", tree{"main": "{}"})
}

func TestUndoWithoutARecordTakesTheWrapperOut(t *testing.T) {
	for _, engine := range All() {
		h := newHost(t, engine, tree{})
		h.must(h.run(true))
		h.check(os.RemoveAll(h.StateDir))
		h.must(Undo(h.Request))
		if text := h.read()["main"]; strings.Contains(strings.TrimPrefix(text, header), "davit") {
			t.Errorf("%s still has\n%s", engine, text)
		}
	}
}

func TestLinkModeOwnerAndAttributesStay(t *testing.T) {
	need.Root(t)
	h := newHost(t, Docker, tree{"real file": "{}"})
	target := filepath.Join(h.dir, "real file")
	h.check(os.Symlink("real file", h.File))
	h.check(os.Chown(target, 12, 34))
	h.check(os.Chmod(target, 0o640))
	need.That(t, unix.Setxattr(target, "user.label", []byte("x"), 0) == nil, "needs extended attributes")
	for _, act := range []func(Request) (Result, error){EnableCDI, Undo} {
		if h.must(act(h.Request)).Diff == "" {
			t.Fatal("nothing changed")
		}
		_, err := os.Readlink(h.File)
		h.check(err)
		_, err = unix.Getxattr(target, "user.label", nil)
		h.check(err)
		info, err := os.Stat(target)
		h.check(err)
		if owner := info.Sys().(*syscall.Stat_t); info.Mode() != 0o640 || owner.Uid != 12 || owner.Gid != 34 {
			t.Errorf("mode %v, owner %d:%d", info.Mode(), owner.Uid, owner.Gid)
		}
	}
}

func TestRunsAtOnceAllGetUndone(t *testing.T) {
	h := newHost(t, Docker, tree{"main": "{ }"})
	var runs sync.WaitGroup
	for i := range 8 {
		runs.Go(func() {
			if _, err := h.run(i%2 == 0); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if status, err := Inspect(h.Installed, h.File); err != nil || !status.CDIOn || status.Wrapper == "" {
		t.Errorf("status %+v, %v", status, err)
	}
	h.must(Undo(h.Request))
	h.expect("after undo", tree{"main": "{ }"})
}
