// Package need states what a test requires of its machine. A test that lacks
// something skips on a laptop, with the reason, and fails in CI.
package need

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// That ends the test unless the condition holds.
func That(tb testing.TB, holds bool, format string, args ...any) {
	tb.Helper()
	if holds {
		return
	}
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		tb.Fatalf("CI may not skip this test: %s", reason)
	}
	tb.Skip(reason)
}

// Root requires the test to run as root.
func Root(tb testing.TB) {
	tb.Helper()
	That(tb, os.Geteuid() == 0, "needs root")
}

// Program returns the path of a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	That(tb, err == nil, "needs %s: run make setup", name)
	return path
}

// Tool returns the path of a file that scripts/setup put into the tools directory.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(ToolsDir(), name)
	_, err := os.Stat(path)
	That(tb, err == nil, "needs %s: run make setup", path)
	return path
}

// ToolsDir is where scripts/setup keeps what Debian does not package.
func ToolsDir() string {
	if dir := os.Getenv("DAVIT_TOOLS"); dir != "" {
		return dir
	}
	return "/var/tmp/davit-tools"
}
