package provider

import (
	"path"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
)

// Whatever a library returns is refused, or fit for a spec.
func FuzzAnswers(f *testing.F) {
	f.Add("/dev/null=/dev/x", "A_VISIBLE_DEVICES=1", "/opt/lib*.so", "/usr/lib/a.so")
	f.Fuzz(func(t *testing.T, node, variable, onHost, inContainer string) {
		b := backend{host: host.Host{Dev: "/"}}
		var answer partitionResult
		copy(answer.Nodes[0][:], node)
		copy(answer.Env[0][:], variable)
		var r record
		r.fill(&answer)
		if device, err := b.partition(devices.Device{}, r); err == nil {
			for _, node := range device.Nodes {
				if inside := device.ContainerPath(node); !path.IsAbs(inside) || path.Clean(inside) != inside {
					t.Errorf("the node %q was taken", inside)
				}
			}
			for name := range device.Env {
				if name == "" || strings.ContainsAny(name, "= \n") {
					t.Errorf("the variable %q was taken", name)
				}
			}
		}
		var mount mountPath
		copy(mount.Host[:], onHost)
		copy(mount.Guest[:], inContainer)
		if made, err := mountRules([]mountPath{mount}); err == nil {
			made.Format, made.Kind = rules.Format, "vendor.com/xpu"
			if _, err := made.Encode(); err != nil {
				t.Error(err)
			}
		}
	})
}
