package drivers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

// scratch is a directory that lasts as long as all tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "davit-drivers"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

var compileProbe = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("gcc", "-Wall", "-rdynamic", "-o", scratch+"/probe", "testdata/probe.c").CombinedOutput()
})

func probeProgram(t *testing.T) string {
	t.Helper()
	if output, err := compileProbe(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(scratch, "probe")
}

// fileID is a file's "DEVICE:INODE". A bind mount keeps it, and a copy or another overlay does not.
type fileID string

// id identifies the file that a path of the host leads to.
func (h *host) id(path string) fileID {
	h.t.Helper()
	return fileID(h.must("stat", "--dereference", "--printf=%d:%i", path))
}

// answer is one line of testdata/probe.c. After an error the ID is "error", and the path is the cause.
type answer struct {
	id   fileID
	path string
}

// answers are by question.
type answers map[string][]answer

// parseAnswers reads the output of a container that has to succeed.
func parseAnswers(t *testing.T, result rig.Result) answers {
	t.Helper()
	all := answers{}
	for line := range strings.Lines(result.Want(t, 0).Stdout) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 {
			all[fields[0]] = append(all[fields[0]], answer{fileID(fields[1]), fields[2]})
		}
	}
	return all
}

// ask runs a script that calls /probe in a container.
func (h *host) ask(root, script string, flags ...string) answers {
	h.t.Helper()
	return parseAnswers(h.t, h.run(root, script, flags...))
}

func (a answers) has(question string, id fileID) bool {
	return slices.ContainsFunc(a[question], func(got answer) bool { return got.id == id })
}

func (a answers) loaded(question string) bool {
	return len(a[question]) > 0 && !a.has(question, "error")
}

// wantFile fails the test unless each of the questions loaded the file at this path of the host.
func (h *host) wantFile(got answers, path string, questions ...string) {
	h.t.Helper()
	id := h.id(path)
	for _, question := range questions {
		if !got.has(question, id) {
			h.t.Errorf("%s does not load %s (%s), but: %v", question, path, id, got[question])
		}
	}
}
