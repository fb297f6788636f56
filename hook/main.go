package hook

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/davit-project/davit/internal/hookcall"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/version"
)

const usage = `usage: davit-hook apply --rules JSON

A container runtime calls this program; see davit(1).
  apply      the createContainer hook of Davit's CDI specs
`

// Main runs davit-hook and returns its exit status.
func Main(args []string) int {
	// A file system of the image's choosing may never answer.
	time.AfterFunc(hookcall.TimeoutSeconds*time.Second, func() {
		report(hookcall.Program, fmt.Errorf("gave up after %d seconds; a file system of the container or the driver does not answer", hookcall.TimeoutSeconds))
		os.Exit(1)
	})
	mode := ""
	if len(args) > 1 {
		mode = args[1]
	}
	var err error
	switch mode {
	case "apply":
		err = runApply(args, os.Stdin)
	case "--version":
		fmt.Println(hookcall.Program, "version", version.String())
	case "--help", "-h":
		fmt.Print(usage)
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
	if err == nil {
		return 0
	}
	report(hookcall.Program, err)
	if errors.Is(err, hookcall.ErrUsage) {
		return 2
	}
	return 1
}

// report prints one line where the engine will show it. crun gives its hooks /dev/null
// for output, so then the line goes to crun's own standard error.
func report(program string, err error) {
	out := os.Stderr
	ours, _ := out.Stat()
	if null, _ := os.Stat(os.DevNull); os.SameFile(ours, null) {
		if parents, err := os.OpenFile("/proc/"+parentID()+"/fd/2", os.O_WRONLY|os.O_APPEND, 0); err == nil {
			defer parents.Close()
			out = parents
		}
	}
	fmt.Fprintln(out, program+":", text.Line(err.Error()))
}

// parentID is the parent as /proc knows it, which in a new PID namespace is not what getppid says.
func parentID() string {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	id, _, _ := strings.Cut(rest, "\n")
	return id
}
