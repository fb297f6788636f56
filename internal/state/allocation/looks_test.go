package allocation

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/internal/sys/procs"
)

// waitsFor fails unless wait returns only after end.
func waitsFor(t *testing.T, wait, end func()) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	select {
	case <-done:
		t.Error("it has not waited")
	case <-time.After(5 * lookPoll):
	}
	end()
	<-done
}

func TestALookAndAChangeOfOneKindWaitForEachOther(t *testing.T) {
	r := Open(t.TempDir(), procs.Host)
	_, end, err := r.StartPartitioning([]Device{{Kind: "a/b", Name: "0", Whole: "0"}})
	if err != nil {
		t.Fatal(err)
	}
	r.StartLook(t.Context(), "c/d")()
	waitsFor(t, func() { r.StartLook(t.Context(), "a/b")() }, end)
	waitsFor(t, func() { r.AwaitLooks("a/b") }, r.StartLook(t.Context(), "a/b"))
}

func TestAShareOfMemoryHasOneContainer(t *testing.T) {
	r := Open(t.TempDir(), procs.Host)
	enter := func(share string, pid int) error {
		gpu := Device{Kind: "a/b", Name: "0", Whole: "0", Use: Shared}
		return r.Enter(Entry{Container: share, Devices: []Device{gpu}, Shares: []string{share}}, pid)
	}
	// Each of a container's hooks enters it.
	for _, err := range []error{enter("first", os.Getpid()), enter("first", os.Getpid()), enter("second", os.Getppid())} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := enter("first", os.Getppid()); err == nil || !strings.Contains(err.Error(), "in use by container first") {
		t.Errorf("got %v", err)
	}
}
