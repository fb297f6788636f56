package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// spy stands in for a test, and keeps its failures.
type spy struct {
	testing.TB
	failures string
}

func (s *spy) Errorf(format string, args ...any) { s.failures += fmt.Sprintf(format, args...) }

const crashingProgram = `package main

import (
	"os"
	"sync"
	"syscall"
	"time"
)

func main() {
	switch os.Args[1] {
	case "panic":
		panic("planted")
	case "fatal":
		new(sync.Mutex).Unlock()
	case "signal":
		syscall.Kill(os.Getpid(), syscall.SIGABRT)
		time.Sleep(time.Minute)
	}
	os.Exit(2)
}
`

func TestAPanicFailsATestThatExpectsAFailure(t *testing.T) {
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module crash\n"), 0o644))
	Check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(crashingProgram), 0o644))
	source, err := filepath.Abs("testdata/crashlog.go")
	Check(t, err)
	log := crashLog(filepath.Join(dir, "crashes"))
	flags, err := log.buildFlags(source, dir)
	Check(t, err)
	Run(t, exec.Command("go", slices.Concat([]string{"build", "-C", dir, "-buildvcs=false"}, flags)...)).Want(t, 0)

	// In this order, the last two also show that an earlier panic is not held against a test.
	for _, c := range []struct{ ending, want string }{
		{"panic", "panic: planted"}, {"fatal", "main.main"}, {"signal", ""}, {"exit", ""},
	} {
		var test spy
		t.Run(c.ending, func(t *testing.T) {
			test.TB = t
			log.failOnPanic(&test)
			Run(t, exec.Command(filepath.Join(dir, "crash"), c.ending)).Want(t, 2)
		})
		if (test.failures == "") != (c.want == "") || !strings.Contains(test.failures, c.want) {
			t.Errorf("%s: the test failed with %q, want %q", c.ending, test.failures, c.want)
		}
	}
}
