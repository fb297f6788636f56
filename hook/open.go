package hook

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// runOpen is what `davit doctor --run` runs in its container, which has no other program.
func runOpen(nodes []string) (failures error) {
	for _, node := range nodes {
		var stat unix.Stat_t
		access := unix.O_RDWR
		if unix.Stat(node, &stat) == nil && stat.Mode&0o222 == 0 {
			access = unix.O_RDONLY
		}
		fd, err := unix.Open(node, access|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("cannot open %s: %w", node, err))
			continue
		}
		unix.Close(fd)
	}
	return failures
}
