package engines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
)

func expectPod(t *testing.T, c *daemons.Containerd, want rig.Answers, pod daemons.Pod) {
	t.Helper()
	pod.Command = want.Command()
	out, err := c.Run(pod)
	rig.Check(t, err)
	want.Compare(t, out)
}

func refusePod(t *testing.T, c *daemons.Containerd, word string, pod daemons.Pod) {
	t.Helper()
	pod.Command = []string{"/probe"}
	if _, err := c.Run(pod); err == nil || !strings.Contains(err.Error(), word) {
		t.Fatalf("want a refusal with %q, got %v", word, err)
	}
}

func TestContainerdByCDI(t *testing.T) {
	for _, version := range []int{2, 3, 4} {
		t.Run(fmt.Sprint("config version ", version), func(t *testing.T) {
			t.Parallel()
			c := daemons.NewContainerd(t, version)
			r := rig.On(t, c.Machine, twoKinds()).Generate()
			const file, last = "/etc/containerd/config.toml", "disable_apparmor = true\n"
			c.WriteFile(file, strings.Replace(c.ReadFile(file), last, last+"  cdi_spec_dirs = [\"/etc/cdi\"]\n", 1))
			c.Start()
			pod := daemons.Pod{Image: c.Import(image(t)), CDIDevices: []string{"vendor.com/gpu=1", "nvidia.com/gpu=0"}}
			refusePod(t, c, "unresolvable CDI devices", pod)

			r.Must(rig.Bin(t, "davit"), "configure", "containerd")
			c.Start()
			expectPod(t, c, both(), pod)
			expectPod(t, c, nothing, daemons.Pod{Image: pod.Image})
		})
	}
}

func TestContainerdThroughTheWrapper(t *testing.T) {
	t.Parallel()
	c := daemons.NewContainerd(t, 4)
	r := rig.On(t, c.Machine, twoKinds()).Generate()
	r.Must(rig.Bin(t, "davit"), "configure", "containerd", "--wrapper")
	c.Start()
	name := c.Import(image(t))
	byVariable := daemons.Pod{Image: name, Env: []string{"VENDOR_VISIBLE_DEVICES=1", "NVIDIA_VISIBLE_DEVICES=0"}}
	expectPod(t, c, nothing, daemons.Pod{Image: name})
	refusePod(t, c, "allow_in_kubernetes", byVariable)

	// What the kubelet granted is no request, and the image's default does not add to it.
	granted := daemons.Pod{Image: name, CDIDevices: []string{"nvidia.com/gpu=0"}, Env: []string{"NVIDIA_VISIBLE_DEVICES=all"}}
	expectPod(t, c, nvidia0, granted)
	granted.Env = []string{"DAVIT_DEVICES=nvidia.com/gpu=0"}
	expectPod(t, c, nvidia0, granted)
	granted.Env = []string{"DAVIT_DEVICES=nvidia.com/gpu=1"}
	refusePod(t, c, "would add to the devices", granted)

	r.Host.Configure("plugin", "[requests]\nallow_in_kubernetes = true\n")
	expectPod(t, c, both(), byVariable)
}

func TestRunningContainerdGivesNewNumbers(t *testing.T) {
	t.Parallel()
	c := daemons.NewContainerd(t, 4)
	r := rig.On(t, c.Machine, twoKinds()).Generate()
	c.Start()
	pod := daemons.Pod{Image: c.Import(image(t)), CDIDevices: []string{"vendor.com/gpu=1"}}
	expectPod(t, c, rig.Answers{"numbers /dev/vendorctl": "240:4095", "numbers /dev/vendor1": "240:1"}, pod)

	r.Host.Node("/dev/vendorctl", 241, 9)
	r.Host.Node("/dev/vendor1", 241, 7)
	r.Generate()
	want := rig.Answers{"numbers /dev/vendorctl": "241:9", "numbers /dev/vendor1": "241:7", "open /dev/vendor1": allowed, "open /own-vendor1": denied}
	pod.Command = want.Command()
	// containerd learns of the new spec through inotify, a moment later.
	var out string
	c.Eventually(func() (err error) {
		if out, err = c.Run(pod); err == nil && !strings.Contains(out, "241:7") {
			err = fmt.Errorf("it has the old numbers: %s", out)
		}
		return err
	})
	want.Compare(t, out)
}
