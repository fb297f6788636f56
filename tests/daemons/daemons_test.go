package daemons_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
)

// The spec's node is a copy of /dev/zero.
const spec = `{"cdiVersion": "0.5.0", "kind": "example.com/card", "devices": [{"name": "0",
	"containerEdits": {"env": ["CARD=zero"], "deviceNodes": [{"path": "/dev/card0"}]}}]}`

const readCard = `echo $CARD $(head -c 3 /dev/card0 | wc -c)`

func addCard(m *daemons.Machine) {
	m.Must("mknod", "/dev/card0", "c", "1", "5")
	m.WriteFile("/run/cdi/card.json", spec)
}

func TestMachineKeepsChangesToItself(t *testing.T) {
	m := daemons.NewMachine(t)
	paths := []string{"/etc/davit-machine-test", "/usr/bin/davit-machine-test", "/run/davit-machine-test", "/dev/davit-machine-test"}
	m.Must(append([]string{"touch"}, paths...)...)
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is on the real machine", path)
		}
		if !slices.Contains(m.Written(), path) && !strings.HasPrefix(path, "/dev/") {
			t.Errorf("%s is not listed as written", path)
		}
	}
}

func TestContainerdRunsAPodWithACDIDevice(t *testing.T) {
	c := daemons.NewContainerd(t, 4)
	addCard(c.Machine)
	c.Start()
	pod := daemons.Pod{Image: c.Import(daemons.BusyboxRoot(t)), Command: []string{"sh", "-c", readCard}, CDIDevices: []string{"example.com/card=0"}}
	if out, err := c.Run(pod); err != nil || out != "zero 3\n" {
		t.Fatalf("got %q, %v", out, err)
	}
	c.Start()
	pod.CDIDevices, pod.Command = nil, []string{"ls", "/dev/card0"}
	if out, err := c.Run(pod); err == nil || !strings.Contains(out, "No such file") {
		t.Fatalf("without the device: got %q, %v", out, err)
	}
}

func TestDockerRunsAContainer(t *testing.T) {
	d := daemons.NewDocker(t)
	addCard(d.Machine)
	d.Start()
	if out, err := d.Run("--device=/dev/card0", "--env=CARD=zero", d.Import(daemons.BusyboxRoot(t)), "sh", "-c", readCard); err != nil || out != "zero 3\n" {
		t.Fatalf("got %q, %v", out, err)
	}
}

func TestPodman5RunsAContainerWithACDIDevice(t *testing.T) {
	p := daemons.NewPodman5(t)
	addCard(p.Machine)
	if version := p.Must("podman", "--version"); !strings.Contains(version, " 5.") {
		t.Fatal(version)
	}
	for _, runtime := range []string{"runc", "crun"} {
		out, err := p.Run("--runtime="+runtime, "--device=example.com/card=0", "--rootfs", daemons.BusyboxRoot(t), "sh", "-c", readCard)
		if err != nil || out != "zero 3\n" {
			t.Errorf("%s: got %q, %v", runtime, out, err)
		}
	}
}
