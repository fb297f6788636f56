// Davit finds a host's accelerators and writes the CDI specs that give them to containers.
package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/davit-project/davit/cmd/davit/internal/cli"
	"github.com/davit-project/davit/cmd/davit/internal/nvidiactk"
	"github.com/davit-project/davit/devices/probe"
)

func main() {
	probe.ServeIfChild()
	// Go would otherwise let garbage grow as large as the data, and at the limits that is over 100 MiB.
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), 96<<20))
	if filepath.Base(os.Args[0]) == nvidiactk.Program {
		os.Exit(nvidiactk.Command{Stdout: os.Stdout, Stderr: os.Stderr, Davit: davit}.Run(os.Args[1:]))
	}
	os.Exit(davit(os.Stdout, os.Args[1:]...))
}

func davit(stdout io.Writer, args ...string) int {
	return cli.Run(context.Background(), append([]string{"davit"}, args...), stdout, os.Stderr)
}
