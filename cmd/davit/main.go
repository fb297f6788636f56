// Davit finds a host's accelerators and writes the CDI specs that give them to containers.
package main

import (
	"context"
	"os"

	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/cli"
)

func main() {
	probe.ServeIfChild()
	os.Exit(cli.Run(context.Background(), os.Args, os.Stdout, os.Stderr))
}
