package watch

import (
	"slices"
	"testing"
)

func TestWhatSystemdIsTold(t *testing.T) {
	var told []string
	s := newStatus(func(message string) { told = append(told, message) })
	want := func(messages ...string) {
		t.Helper()
		if !slices.Equal(told, messages) {
			t.Errorf("got %q, want %q", told, messages)
		}
		told = nil
	}
	s.setKind("a/b", kindStatus{hasSpec: true})
	s.setKind("c/d", kindStatus{pending: true})
	s.start()
	want()
	s.setKind("c/d", kindStatus{pending: true, awaited: "a node"})
	want("STATUS=c/d waits for a node | up to date: a/b")
	s.setKind("c/d", kindStatus{hasSpec: true})
	want("READY=1", "STATUS=up to date: a/b, c/d")
	// A driver's words must not become a further message.
	s.setKind("c/d", kindStatus{pending: true, problem: "odd\nSTOPPING=1"})
	want(`STATUS=c/d: odd\nSTOPPING=1 | up to date: a/b`)
	s.stopWaiting()
	want()

	s = newStatus(s.notify)
	s.setKind("c/d", kindStatus{pending: true})
	s.stopWaiting()
	want("READY=1", "STATUS=c/d has not answered yet")
}
