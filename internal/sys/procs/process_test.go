package procs

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

// stat returns the line of a process with a state and some threads, which started at tick 777.
func stat(state, threads string) string {
	return "1 (a) S (b) " + state + strings.Repeat(" 0", 16) + " " + threads + " 0 777" + strings.Repeat(" 0", 30)
}

func TestWhichProcessRuns(t *testing.T) {
	o := tableWith(t, "stat", stat("S", "1"), stat("Z", "1"), stat("Z", "3")).Observer()
	for name, c := range map[string]struct {
		Process
		runs bool
	}{
		"behind a name with brackets":     {Process{PID: 1, Started: 777}, true},
		"an earlier one with its ID":      {Process{PID: 1, Started: 700}, false},
		"one of an earlier boot":          {Process{PID: 1, Started: 777, Boot: "earlier"}, false},
		"a zombie":                        {Process{PID: 2, Started: 777}, false},
		"one whose main thread has ended": {Process{PID: 3, Started: 777}, true},
		"one that is gone":                {Process{PID: 4, Started: 777}, false},
	} {
		if o.Runs(c.Process) != c.runs {
			t.Errorf("%s: runs is not %t", name, c.runs)
		}
	}
}

func TestAProcessOutOfSightCountsAsRunning(t *testing.T) {
	if hidepid := Table(t.TempDir()).Observer(); !hidepid.Runs(Process{PID: 4}) {
		t.Error("under hidepid, another user's process counts as ended")
	}
	o := Host.Observer()
	self, err := o.Identify(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	self.Started += 100
	if o.Runs(self) {
		t.Error("a process with another start time runs")
	}
	if self.Namespace++; !o.Runs(self) {
		t.Error("a process of another PID namespace counts as ended")
	}
}

// The test runs itself again in a time namespace, where the kernel shifts every start time.
func TestATimeNamespaceChangesNoIdentity(t *testing.T) {
	if encoded := os.Getenv("PARENT"); encoded != "" {
		var parent Process
		if err := json.Unmarshal([]byte(encoded), &parent); err != nil || !Host.Observer().Runs(parent) {
			t.Errorf("%s does not run: %v", encoded, err)
		}
		return
	}
	need.Root(t)
	self, _ := Host.Observer().Identify(os.Getpid())
	encoded, _ := json.Marshal(self)
	for _, offset := range []string{"86400", "-5"} {
		cmd := exec.Command("unshare", "--time", "--fork", "--boottime="+offset, os.Args[0], "-test.run="+t.Name())
		cmd.Env = append(os.Environ(), "PARENT="+string(encoded))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("at the offset %s: %s", offset, output)
		}
	}
}
