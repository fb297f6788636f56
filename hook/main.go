// Package hook is the entry points of davit-hook and davit-runtime, which put a driver into a container
// as it starts. They load no vendor code, run nothing from the image, and treat the image as hostile.
package hook

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/davit-project/davit/hook/internal/nvidiacli"
	"github.com/davit-project/davit/hook/internal/nvidiahook"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/prestart"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

const usage = `usage: davit-hook start --rules JSON DEVICE...
       davit-hook prestart|precreate [--config FILE] [--spec-dir DIR]...

A container engine or runtime calls this program; see davit(1).
  start      the createRuntime hook of Davit's CDI specs
  prestart   the OCI prestart or createRuntime hook: serves a container's requests
  precreate  podman's precreate hook: edits the config on standard input
  enter      records the devices that follow as the container's; a createRuntime hook too
  apply      start as a createContainer hook, and hold is enter as one; stored specs call these
  refuse     stops the start with the reason that follows; stored specs call this too
  open       opens the nodes that follow; davit doctor --run calls it inside a container
`

// Main runs davit-hook and returns its exit status.
func Main(args []string) int {
	// A file system of the image's choosing may never answer.
	deadline := time.AfterFunc(hookcall.TimeoutSeconds*time.Second, func() {
		const message = "gave up after %d seconds; a file system of the container or the driver does not answer"
		oci.ReportError(hookcall.Program, fmt.Errorf(message, hookcall.TimeoutSeconds))
		os.Exit(1)
	})
	// Under the name of another toolkit's hook it gets that one's flags first, and the stage last.
	if last := args[len(args)-1]; filepath.Base(args[0]) != hookcall.Program && last == "prestart" {
		args = []string{args[0], last}
	}
	mode := ""
	if len(args) > 1 {
		mode = args[1]
	}
	isVersion := mode == "--version" || mode == "-version" || mode == "-v"
	if name := filepath.Base(args[0]); name == nvidiacli.Program {
		return runNVIDIACLI(args[1:])
	} else if isVersion {
		mode = "--version"
	} else if name == hookcall.NVIDIAProgram {
		mode = name
	}
	var err error
	switch mode {
	case hookcall.NVIDIAProgram:
		err = nvidiahook.Run(args[1:], os.Stdin)
	case "start", "enter", "refuse", "apply", "hold":
		err = runSpecHook(append([]string{hookcall.Program}, args[1:]...), os.Stdin)
	case "prestart", "createRuntime":
		err = prestart.Run(args[2:], os.Stdin)
	case "precreate":
		deadline.Stop() // this mode touches no image, and its wait for a partition has a deadline of its own
		err = precreate(args[2:], os.Stdin, os.Stdout)
	case "open":
		err = runOpen(args[2:])
	case "--version":
		fmt.Println(hookcall.Program, "version", programs.Release())
	case "--help", "-h":
		fmt.Print(usage)
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
	if err == nil {
		return 0
	}
	oci.ReportError(hookcall.Program, err)
	if errors.Is(err, hookcall.ErrUsage) {
		return 2
	}
	return 1
}

// runNVIDIACLI reports on its own standard error only: its parent's arguments may be an unprivileged user's.
func runNVIDIACLI(args []string) int {
	if err := nvidiacli.Run(args, os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", nvidiacli.Program, text.Line(err.Error()))
		return 1
	}
	return 0
}
