package probe_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
)

// nullBackend takes /dev/null for an accelerator.
type nullBackend struct{ roots devices.Roots }

// Discover runs in a child process, where it may load a vendor's library.
func (b nullBackend) Discover() (devices.Found, error) {
	if _, err := os.Stat(filepath.Join(b.roots.Dev, "/dev/null")); err != nil {
		return devices.Found{}, nil // a host without the hardware is no error
	}
	device := devices.Device{Name: "0", Model: "Null", Access: devices.Access{Nodes: []string{"/dev/null"}}}
	return devices.Found{Devices: []devices.Device{device}}, nil
}

// The children have to know the back end too, so it is registered before ServeIfChild.
func init() {
	probe.Register("example.com/null", func(roots devices.Roots) devices.Backend { return nullBackend{roots} })
}

// A program adds a back end of its own to Davit's.
func ExampleRegister() {
	probe.ServeIfChild() // first in main
	prober, err := probe.New(probe.Options{ConfigFile: os.DevNull, Kinds: []string{"example.com/null"}})
	if err != nil {
		log.Fatal(err)
	}
	defer prober.Close()
	for _, device := range prober.Inventory(context.Background()).Devices {
		fmt.Println(device.QualifiedName(), device.Model, device.Nodes)
	}
	// Output: example.com/null=0 Null [/dev/null]
}
