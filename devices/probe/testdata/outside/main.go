// This program is built in a module of its own, so it cannot import Davit's internal packages.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
)

// backend has the process that it runs in do something, and then finds two devices.
type backend func()

func (b backend) Discover() (devices.Found, error) {
	b()
	access := devices.Access{Nodes: []string{"/dev/null"}}
	return devices.Found{Devices: []devices.Device{{Name: "0", Access: access}, {Name: "1", Access: access}}}, nil
}

func main() {
	works, exits := backend(func() {}), backend(func() { os.Exit(7) })
	probe.Register("example.com/works", func(devices.Roots) devices.Backend { return works })
	probe.Register("example.com/exits", func(devices.Roots) devices.Backend { return exits })
	probe.ServeIfChild()
	probe.Register("example.com/late", func(devices.Roots) devices.Backend { return works })

	kinds := []string{"example.com/works", "example.com/exits", "example.com/late"}
	prober, err := probe.New(probe.Options{ConfigFile: "config.toml", Kinds: kinds})
	if err != nil {
		log.Fatal(err)
	}
	defer prober.Close()
	inventory := prober.Inventory(context.Background())
	spec, err := cdi.Make(inventory.Kinds[0], inventory.Devices, cdi.Options{HookPath: "/usr/bin/davit-hook"})
	if err != nil {
		log.Fatal(err)
	}
	for _, device := range spec.Devices {
		fmt.Println(spec.Kind + "=" + device.Name)
	}
	for _, failure := range inventory.Failures {
		fmt.Println(failure.Kind, failure.Message)
	}
}
