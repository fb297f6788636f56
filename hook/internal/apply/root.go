package apply

import (
	"fmt"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// openRoot takes the first place that has the kind's tmpfs. The last resort is the working
// directory, which runc sets to the root, and which needs no right to the folders above it.
func openRoot(s ociconfig.State, config *ociconfig.Container, kind string) (rootfs.Root, error) {
	var candidates []string
	if config != nil && config.Root.Path != "" {
		candidates = append(candidates, s.RootPath(config.Root.Path))
	}
	if s.Root != "" {
		candidates = append(candidates, s.RootPath(s.Root))
	}
	for _, path := range append(candidates, ".") {
		root, err := rootfs.Open(path)
		if err != nil {
			continue
		}
		if stage, err := openStage(root, kind); err == nil && !IsHostRoot(root) {
			stage.fd.Close()
			return root, nil
		}
		root.Close()
	}
	return rootfs.Root{}, fmt.Errorf("the container lacks the spec's tmpfs at %s; remove any volume that covers it, or run `davit generate`", rules.Dir(kind))
}

// IsHostRoot matters where the runtime itself runs in a container with the same device.
func IsHostRoot(root rootfs.Root) bool {
	host, err := rootfs.Open("/")
	if err != nil {
		return true
	}
	defer host.Close()
	ours, _ := root.Stat()
	theirs, _ := host.Stat()
	return ours.ID == theirs.ID
}
