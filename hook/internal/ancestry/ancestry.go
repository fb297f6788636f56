// Package ancestry finds the processes above a hook. Inside a new PID namespace getppid does not know them,
// but the host's /proc does. A process is named by its directory there.
package ancestry

import (
	"os"
	"strings"
)

// Self is the calling process.
const Self = "/proc/self"

// Parent returns a process's parent. Nothing can be opened below the result if the process is gone.
func Parent(process string) string {
	status, _ := os.ReadFile(process + "/status")
	_, rest, found := strings.Cut(string(status), "\nPPid:\t")
	if !found {
		return "/proc/0"
	}
	id, _, _ := strings.Cut(rest, "\n")
	return "/proc/" + id
}
