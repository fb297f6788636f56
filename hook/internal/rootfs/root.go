package rootfs

import (
	"fmt"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// FindRoot takes the first place that has the kind's tmpfs. The last resort is the working
// directory, which runc sets to the root, and which needs no right to the directories above it.
func FindRoot(s oci.State, config *oci.Container, kind string) (pathfd.Root, error) {
	var candidates []string
	if config != nil && config.Root.Path != "" {
		candidates = append(candidates, s.RootPath(config.Root.Path))
	}
	if s.Root != "" {
		candidates = append(candidates, s.RootPath(s.Root))
	}
	for _, path := range append(candidates, ".") {
		root, err := OpenRoot(path)
		if err != nil {
			continue
		}
		if hasStage(root, kind) {
			return root, nil
		}
		root.Close()
	}
	return pathfd.Root{}, errNoStage(kind)
}

// OpenRoot opens a container's root. It refuses the hook's own, which has
// a stage too where the runtime itself runs in a container with the same device.
func OpenRoot(path string) (pathfd.Root, error) {
	host, err := pathfd.Open("/")
	if err != nil {
		return pathfd.Root{}, err
	}
	defer host.Close()
	root, err := pathfd.Open(path)
	if err == nil && root.IsSameFile(host.FD) {
		root.Close()
		return pathfd.Root{}, fmt.Errorf("%s is the host's root", path)
	}
	return root, err
}
