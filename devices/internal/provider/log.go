package provider

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/internal/dl"
)

// logCallback is made once, because a process can make only so many, and a failed start is tried again.
var logCallback = sync.OnceValue(func() uintptr { return purego.NewCallback(logFromLibrary) })

// recentLog has the library's last messages, which may come from any of its threads.
var recentLog lastLines

type lastLines struct {
	mutex sync.Mutex
	lines []string
}

func (l *lastLines) add(line string) {
	const kept = 3
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.lines = append(l.lines[max(len(l.lines)+1-kept, 0):], line)
}

// take returns the lines, and forgets them.
func (l *lastLines) take() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	lines := l.lines
	l.lines = nil
	return lines
}

func logFromLibrary(level, message *byte) {
	severity := slog.LevelInfo
	switch strings.ToUpper(strings.TrimSpace(unix.BytePtrToString(level))) {
	case "WARN", "WARNING", "ERROR", "FATAL":
		severity = slog.LevelWarn
	}
	const longest = 4096
	text := []byte(unix.BytePtrToString(message))
	line := dl.String(text[:min(len(text), longest)])
	recentLog.add(line)
	slog.Log(context.Background(), severity, line)
}
