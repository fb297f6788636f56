package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// The toolkit leaves a mount point or a link in the root for all that it brings, which makes the list to compare.
func TestContainerGetsAllThatNVIDIAsToolkitGives(t *testing.T) {
	t.Parallel()
	need.Tool(t, "peer/nvidia-ctk")
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}})
	r.Host.Ldconfig()
	root := rig.Image(t, sim.Glibc)
	r.Expect(root, nil)
	before := rig.Snapshot(t, root.Root)
	r.Must(peer.Generate(r.Host, "/run/cdi").Args...)
	nodes, err := r.Run("--runtime=runc", "--device=nvidia.com/gpu=all", "--rootfs", root.Root, "/probe", "nodes", "/dev")
	rig.Check(t, err)

	want := rig.Answers{}
	for _, node := range strings.Fields(nodes)[2:] {
		want["open "+node] = allowed
	}
	for file := range rig.Snapshot(t, root.Root) {
		info, _ := os.Lstat(file)
		name := strings.TrimPrefix(file, root.Root)
		switch _, old := before[file]; {
		case old || info.IsDir():
		case strings.Contains(name, "ld.so.conf.d") || strings.Contains(name, "aux-cache"): // its own way to the loader
		case strings.Contains(name, "nvidia-container-devices"): // a note to its own wrapper
		default:
			want["stat "+name] = "ok"
		}
	}
	if len(want) < 80 {
		t.Fatalf("the toolkit gave only %d things: %v", len(want), want)
	}
	t.Logf("comparing %d nodes, libraries, links, programs and files", len(want))

	r.Davit("generate").Want(t, 0, "left to another tool's spec, /run/cdi/nvidia.yaml")
	r.Must("rm", "/run/cdi/nvidia.yaml")
	r.Generate().Expect(rig.Image(t, sim.Glibc), want, "--device=nvidia.com/gpu=all")
}
