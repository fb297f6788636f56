package oci

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The test runs itself twice more: as a runtime with a log, and as that runtime's hook, whose output goes nowhere.
func TestAnErrorReachesTheRuntimeThatDiscardsItsHooksOutput(t *testing.T) {
	again := func(role string, args ...string) *exec.Cmd {
		cmd := exec.Command(os.Args[0], append([]string{"-test.run=" + t.Name(), "--"}, args...)...)
		cmd.Env = append(os.Environ(), "ROLE="+role)
		return cmd
	}
	switch os.Getenv("ROLE") {
	case "hook":
		ReportError("hook", errors.New("it\nfailed"))
	case "runtime":
		log, err := os.Create(os.Args[len(os.Args)-1])
		if err := errors.Join(err, again("hook").Run(), log.Close()); err != nil {
			t.Fatal(err)
		}
	default:
		file := t.TempDir() + "/log"
		output, err := again("runtime", "--log", file).CombinedOutput()
		if err != nil || !strings.Contains(string(output), `hook: it\nfailed`+"\n") {
			t.Errorf("the runtime's output is %q, %v", output, err)
		}
		if log, _ := os.ReadFile(file); !strings.HasPrefix(string(log), `{"level":"error","msg":"hook: it\\nfailed"`) {
			t.Errorf("the runtime's log has %q", log)
		}
	}
}

func TestTheLogOfInjectionsFollowsNoSymlink(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(dir+"/log", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	LogInjection(dir+"/log", "first=%s", "a\nb")
	LogInjection(dir+"/link", "second")
	if log, _ := os.ReadFile(dir + "/log"); !strings.HasSuffix(string(log), `Z first=a\nb`+"\n") {
		t.Errorf("the log has %q", log)
	}
}

func TestOnlyAnEmptyLogIsReplaced(t *testing.T) {
	for earlier, want := range map[string]string{"": "hook\n", "earlier\n": "earlier\nhook\nruntime\n"} {
		file := t.TempDir() + "/log"
		open := func() *os.File {
			log, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { log.Close() })
			return log
		}
		runtime := open()
		fmt.Fprint(runtime, earlier)
		fmt.Fprintln(replaceIfEmpty(open()), "hook")
		fmt.Fprintln(runtime, "runtime")
		if got, _ := os.ReadFile(file); string(got) != want {
			t.Errorf("after %q the log has %q, want %q", earlier, got, want)
		}
	}
}
