package host

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/sys/hostfs"
)

// Controllers returns the cgroup v2 controllers that the kernel offers. It fails on a host that has v1.
func (h Host) Controllers() ([]string, error) {
	const file = hostfs.CgroupDir + "/cgroup.controllers"
	if !h.System.Exists(file) {
		return nil, errors.New("the host has cgroup v1; boot it with cgroup v2")
	}
	return strings.Fields(h.System.Text(file)), nil
}

// EnableController makes a controller count a cgroup on its own, which every cgroup above it has to allow.
// systemd does that only for the controllers that it knows, and leaves the others as it finds them.
func (h Host) EnableController(controller, cgroup string) error {
	dir := hostfs.CgroupDir
	for name := range strings.SplitSeq(strings.Trim(cgroup, "/"), "/") {
		file := dir + "/cgroup.subtree_control"
		if !slices.Contains(strings.Fields(h.System.Text(file)), controller) {
			if err := h.write(file, "+"+controller); err != nil {
				return fmt.Errorf("the %s controller cannot be enabled for the container's cgroup: %w; "+
					"give the container a parent cgroup that has no processes of its own", controller, err)
			}
		}
		dir = path.Join(dir, name)
	}
	return nil
}
