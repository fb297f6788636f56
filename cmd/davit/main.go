// Davit finds a host's accelerators and writes the CDI specs that give them to containers.
package main

import (
	"context"
	"os"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/command"
)

func main() {
	probe.ServeIfChild()
	os.Exit(command.Run(context.Background(), os.Args, os.Stdout, os.Stderr))
}
