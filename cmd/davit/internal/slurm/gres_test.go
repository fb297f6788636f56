package slurm

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/internal/topology"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
)

// twoSockets has two cores of two threads on each socket. Its CPUs alternate between the sockets, as on many servers.
func twoSockets(t *testing.T) string {
	root := t.TempDir()
	for cpu := range 8 {
		dir := fmt.Sprintf("%s/sys/devices/system/cpu/cpu%d/topology", root, cpu)
		if err := errors.Join(os.MkdirAll(dir, 0o755),
			os.WriteFile(dir+"/physical_package_id", fmt.Appendln(nil, cpu%2), 0o644),
			os.WriteFile(dir+"/thread_siblings_list", fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestGresConf(t *testing.T) {
	const kind = "nvidia.com/gpu"
	gpu := func(name, cpus, nodes string) devices.Device {
		return devices.Device{
			Kind: kind, Name: name, Model: "Big (R), 80GB #1\nName=x", PCI: &devices.PCI{CPUs: cpus},
			Access: devices.Access{Nodes: strings.Fields(nodes)},
		}
	}
	split := gpu("2", "1-2", "/dev/nvidia2")
	split.Split = true
	part := gpu("2:0", "", "/dev/nvidia2 /dev/caps/a /dev/caps/b /dev/dri/renderD130")
	part.Partition = &devices.Partition{Parent: "2", Template: "1g.10gb+me"}
	lost := gpu("3", "", "/dev/nvidia3")
	lost.Health = &devices.Health{State: devices.Lost}
	inventory := devices.Inventory{
		Kinds: []devices.Kind{{Name: kind, Roots: devices.Roots{System: twoSockets(t), Dev: "/"}}},
		Devices: []devices.Device{
			gpu("0", "1,5", "/dev/nvidia7 /dev/dri/card1"), gpu("1", "0,2,4,6", "/dev/dri/card2 /dev/dri/renderD129"),
			split, part, lost,
		},
	}
	whole := lists.Filter(inventory.Devices, func(d devices.Device) bool { return d.Partition == nil })
	graph := topology.New(whole, map[string][]devices.Link{kind: {
		{From: "0", To: "1", Fabric: "NVLink", Count: 12}, {From: "0", To: "2", Fabric: "NVLink", Count: 12},
	}})
	const want = `# In slurm.conf: GresTypes=gpu
# On this node's line there: Gres=gpu:TYPE:2,gpu:TYPE_1g.10gb+me:1
AutoDetect=off
Name=gpu Type=TYPE File=/dev/nvidia7 Cores=2-3 Links=-1,12,0 Flags=nvidia_gpu_env
Name=gpu Type=TYPE File=/dev/dri/renderD129 Cores=0-1 Links=12,-1,0 Flags=nvidia_gpu_env
Name=gpu Type=TYPE_1g.10gb+me MultipleFiles=/dev/nvidia2,/dev/caps/a,/dev/caps/b Cores=0-1,2-3 Links=0,0,-1 Flags=nvidia_gpu_env
`
	got, err := GresConf(inventory, graph)
	if err != nil || got != strings.ReplaceAll(want, "TYPE", "big_r_80gb_1_name_x") {
		t.Errorf("got %v and\n%s", err, got)
	}

	inventory.Devices[0].Nodes = []string{"/dev/a Count=9"}
	if got, err := GresConf(inventory, graph); err == nil || got != "" {
		t.Errorf("a node's name became syntax:\n%s", got)
	}
}
