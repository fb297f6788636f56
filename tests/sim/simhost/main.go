// Simhost builds a simulated host, or a container root, for trying Davit by hand.
package main

import (
	"fmt"
	"os"

	"github.com/davit-project/davit/tests/sim"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "--image":
		_, err = sim.BuildImage(args[2], sim.Image(args[1]))
	case len(args) == 2:
		var scenario sim.Scenario
		if scenario, err = sim.Load(args[0]); err == nil {
			_, err = sim.Build(args[1], scenario)
		}
	default:
		fmt.Fprintln(os.Stderr, "usage: simhost SCENARIO DIR\n       simhost --image glibc|distroless|musl DIR")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "simhost:", err)
		os.Exit(1)
	}
}
