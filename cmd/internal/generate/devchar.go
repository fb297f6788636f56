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

// devChar has a symlink to each character device, named by its numbers: /dev/char/195:0.
const devChar = "/dev/char"

// LinkByNumbers makes the /dev/char links that udev makes only for drivers that announce their nodes.
// systemd finds a container's devices by those links, and takes away the others when it reloads.
func LinkByNumbers(kind devices.Kind, all []devices.Device) {
	dev := hostfs.FS(kind.Roots.Dev)
	for name, node := range Unlinked(kind, all) {
		link := dev.LinkPath(devChar + "/" + node.Numbers())
		target, _ := filepath.Rel(devChar, name) // both are absolute
		_ = os.Remove(link)                      // a stale one, if any
		err := files.MkdirAll(dev.Path(devChar))
		if err == nil {
			err = os.Symlink(target, link)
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
		linked, ok := hostfs.FS(kind.Roots.Dev).Node(devChar + "/" + node.Numbers())
		return node.Block || ok && linked.Numbers() == node.Numbers()
	})
	return nodes
}
