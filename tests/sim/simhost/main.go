// Simhost builds a simulated host for trying Davit by hand: simhost SCENARIO DIR.
package main

import (
	"fmt"
	"os"

	"github.com/davit-project/davit/tests/sim"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: simhost SCENARIO DIR")
		os.Exit(2)
	}
	scenario, err := sim.Load(os.Args[1])
	if err == nil {
		_, err = sim.Build(os.Args[2], scenario)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "simhost:", err)
		os.Exit(1)
	}
}
