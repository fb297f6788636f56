package rig

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/davit-project/davit/internal/sys/files"
)

// crashLog is a file to which Go's runtime appends its report when one of Davit's programs crashes.
//
// A panic must not pass for the failure that a test expects, and a program's output cannot show one: crun discards
// a hook's standard error, and runtimes ignore a poststop hook that fails. A hook also has no environment to name
// a file in. So the path is compiled in, all tests share it, and a panic fails each test that runs at the time.
type crashLog string

// goCrash matches the report of a panic, or of a fatal error such as a concurrent write to a map.
// It does not match a signal inside a vendor's library, which tests cause on purpose.
var goCrash = regexp.MustCompile(`(?m)^(panic: |\S+\.fatal\()`)

// buildFlags creates the log, and returns the flags of `go build` that make these main packages report to it.
// The overlay adds one source file to each, and leaves the checkout as it is.
func (l crashLog) buildFlags(source string, mainDirs ...string) ([]string, error) {
	added := map[string]string{}
	for _, dir := range mainDirs {
		added[filepath.Join(dir, filepath.Base(source))] = source
	}
	overlay, err := json.Marshal(map[string]any{"Replace": added})
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(string(l), os.O_CREATE|os.O_WRONLY, 0o666)
	if err != nil {
		return nil, err
	}
	// Rootless hooks write to it too.
	if err := errors.Join(file.Chmod(0o666), file.Close()); err != nil {
		return nil, err
	}
	// The tests of several packages build at once, so none may see half of this file.
	if err := files.Write(string(l)+".overlay", overlay, 0o644); err != nil {
		return nil, err
	}
	return []string{"-overlay=" + string(l) + ".overlay", "-ldflags=-X 'main.crashLog=" + string(l) + "'"}, nil
}

// watchedTests has the tests that already check the log when they end.
var watchedTests sync.Map

// failOnPanic fails the test if a program panics between now and the test's end.
func (l crashLog) failOnPanic(tb testing.TB) {
	tb.Helper()
	if _, isWatched := watchedTests.LoadOrStore(tb, true); isWatched {
		return
	}
	file, err := os.Open(string(l))
	Check(tb, err)
	_, err = file.Seek(0, io.SeekEnd)
	Check(tb, err)
	tb.Cleanup(func() {
		defer file.Close()
		reports, err := io.ReadAll(file)
		Check(tb, err)
		if at := goCrash.FindIndex(reports); at != nil {
			tb.Errorf("a program of Davit's panicked, in this test or in one beside it:\n%.4000s", reports[at[0]:])
		}
	})
}
