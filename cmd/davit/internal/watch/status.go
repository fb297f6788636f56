package watch

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/davit-project/davit/internal/text"
)

// status tells systemd when the engines may start, and keeps the line that `systemctl status` shows.
type status struct {
	notify func(message string)

	mutex         sync.Mutex
	kinds         map[string]kindStatus
	configProblem string
	// started is set once every kind is listed, and ready once systemd has been told.
	started, ready bool
	line           string
}

type kindStatus struct {
	hasSpec bool
	// pending holds the boot up.
	pending          bool
	awaited, problem string
}

func newStatus(notify func(string)) *status {
	return &status{notify: notify, kinds: map[string]kindStatus{}}
}

func notifySystemd(message string) {
	if _, err := daemon.SdNotify(false, message); err != nil {
		slog.Warn("cannot tell systemd how the specs stand: " + err.Error())
	}
}

func (s *status) setKind(kind string, k kindStatus) { s.update(false, func() { s.kinds[kind] = k }) }

func (s *status) setConfigProblem(problem string) {
	s.update(false, func() { s.configProblem = problem })
}

func (s *status) start() { s.update(false, func() { s.started = true }) }

func (s *status) stopWaiting() { s.update(true, func() {}) }

func (s *status) isWaiting() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return !s.ready
}

func (s *status) update(timeIsUp bool, change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	kinds := slices.Collect(maps.Values(s.kinds))
	isPending := slices.ContainsFunc(kinds, func(k kindStatus) bool { return k.pending })
	if !s.ready && (timeIsUp || s.started && !isPending) {
		s.ready = true
		s.notify(daemon.SdNotifyReady)
	}
	// While the first runs are under way, only what holds them up is worth a word.
	isLate := slices.ContainsFunc(kinds, func(k kindStatus) bool { return k.awaited != "" })
	if line := s.describe(); line != s.line && (s.ready || isLate) {
		s.line = line
		s.notify("STATUS=" + text.Line(line))
	}
}

// describe puts the trouble first, because a terminal cuts the line off.
func (s *status) describe() string {
	var parts, written []string
	if s.configProblem != "" {
		parts = append(parts, s.configProblem)
	}
	for _, kind := range slices.Sorted(maps.Keys(s.kinds)) {
		k := s.kinds[kind]
		switch {
		case k.awaited != "":
			parts = append(parts, kind+" waits for "+k.awaited)
		case k.problem != "":
			parts = append(parts, kind+": "+k.problem)
		case k.pending:
			parts = append(parts, kind+" has not answered yet")
		}
		if k.hasSpec {
			written = append(written, kind)
		}
	}
	if len(written) > 0 {
		parts = append(parts, "up to date: "+strings.Join(written, ", "))
	} else if len(parts) == 0 {
		return "no kind needs a spec"
	}
	return strings.Join(parts, " | ")
}
