// Davit-runtime stands in front of runc or crun, and adds the devices that a container asks for to its config.
package main

import (
	"os"

	"github.com/davit-project/davit/hook"
)

func main() { os.Exit(hook.WrapperMain(os.Args)) }
