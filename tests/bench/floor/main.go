// Floor is the least that a hook in Go can do: it reads the container's state and config.
package main

import (
	"encoding/json"
	"os"
)

func main() {
	var state struct{ Bundle string }
	var config struct{ Root struct{ Path string } }
	if json.NewDecoder(os.Stdin).Decode(&state) != nil {
		os.Exit(1)
	}
	if data, err := os.ReadFile(state.Bundle + "/config.json"); err != nil || json.Unmarshal(data, &config) != nil {
		os.Exit(1)
	}
}
