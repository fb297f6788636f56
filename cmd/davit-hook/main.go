// Davit-hook puts device nodes, driver files and environment into a container as it starts.
package main

import (
	"os"

	"github.com/davit-project/davit/hook"
)

func main() { os.Exit(hook.Main(os.Args)) }
