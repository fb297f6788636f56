package generate

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

const byNumbers = "/dev/char"

// LinkByNumbers makes the /dev/char links that udev makes only for drivers that announce their nodes.
// systemd finds a container's devices by those links, and takes away the others when it reloads.
func LinkByNumbers(kind devices.Kind, all []devices.Device) {
	dev := hostfs.FS(kind.Roots.Dev)
	for name, node := range Unlinked(kind, all) {
		link := byNumbers + "/" + node.Numbers()
		target, err := filepath.Rel(byNumbers, name)
		if err == nil {
			err = files.MkdirAll(dev.Path(byNumbers))
		}
		if err == nil {
			_ = os.Remove(dev.LinkPath(link)) // a stale one, if any
			err = os.Symlink(target, dev.LinkPath(link))
		}
		if err != nil {
			slog.With("kind", kind.Name).Warn("containers may lose their devices when systemd reloads: " + err.Error())
			return
		}
	}
}

// Unlinked returns the character devices of a kind that have no right link in /dev/char, by path.
func Unlinked(kind devices.Kind, all []devices.Device) map[string]hostfs.Node {
	nodes := Nodes(kind, all)
	maps.DeleteFunc(nodes, func(_ string, node hostfs.Node) bool {
		linked, ok := hostfs.FS(kind.Roots.Dev).Node(byNumbers + "/" + node.Numbers())
		return node.Block || ok && linked.Numbers() == node.Numbers()
	})
	return nodes
}
