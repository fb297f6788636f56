package probe_test

import (
	"context"
	"fmt"
	"log"

	"github.com/davit-project/davit/devices/probe"
)

// A program lists the devices of the kinds that its own config file declares.
// Without any options, it would get every accelerator of the host.
func Example() {
	probe.ServeIfChild() // first in main
	prober, err := probe.New(probe.Options{ConfigFile: "testdata/config.toml", Kinds: []string{"example.com/zero"}})
	if err != nil {
		log.Fatal(err)
	}
	defer prober.Close()
	for _, device := range prober.Inventory(context.Background()).Devices {
		fmt.Println(device.QualifiedName(), device.Nodes)
	}
	// Output: example.com/zero=0 [/dev/zero]
}
