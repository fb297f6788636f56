package nvidiacli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/lists"
)

// request is the flags that choose devices.
type request struct {
	devices, migConfig, migMonitor, channels, requirements, purposes []string
}

func (q *request) addFlags(flags flagSet) {
	flags.values(&q.devices, "device d")
	flags.values(&q.migConfig, "mig-config")
	flags.values(&q.migMonitor, "mig-monitor")
	flags.values(&q.channels, "imex-channel")
}

// container spells the flags as the variables from which their callers make them.
func (q *request) container() (*oci.Container, error) {
	names, err := q.names()
	c := &oci.Container{ByCLI: true}
	c.Process.Env = []string{
		"NVIDIA_VISIBLE_DEVICES=" + names,
		"NVIDIA_DRIVER_CAPABILITIES=" + strings.Join(append(q.purposes, "utility"), ","),
		"NVIDIA_IMEX_CHANNELS=" + strings.Join(q.channels, ","),
	}
	// Each of these is one node for all GPUs.
	if len(q.migConfig) > 0 {
		c.Process.Env = append(c.Process.Env, "NVIDIA_MIG_CONFIG_DEVICES=all")
	}
	if len(q.migMonitor) > 0 {
		c.Process.Env = append(c.Process.Env, "NVIDIA_MIG_MONITOR_DEVICES=all")
	}
	for i, expression := range q.requirements {
		variable := fmt.Sprint("NVIDIA_REQUIRE_", i)
		// Callers pass every variable with that prefix on, also these of a Jetson's image.
		if expression == "csv-mounts=all" {
			variable = "NVIDIA_REQUIRE_JETPACK"
		} else if expression == "base-only" {
			continue
		}
		c.Process.Env = append(c.Process.Env, variable+"="+expression)
	}
	// The nodes are mounts of the host's, so they give nobody more than the host's permissions do.
	c.Process.Capabilities.Bounding = []string{"CAP_SYS_ADMIN"}
	return c, err
}

// names turns MIG-GPU-UUID/GI/CI, which no spec has, into the MIG device's name.
func (q *request) names() (string, error) {
	names := strings.FieldsFunc(strings.Join(q.devices, ","), func(c rune) bool { return c == ',' })
	if len(names) == 0 {
		return "none", nil
	}
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "MIG-GPU-") }) {
		return strings.Join(names, ","), nil
	}
	all, err := inventory()
	for i, name := range names {
		uuid, id, _ := strings.Cut(strings.TrimPrefix(name, "MIG-"), "/")
		parent, _ := lists.Find(all, func(d devices.Device) bool { return strings.EqualFold(d.UUID, uuid) })
		if mig, found := lists.Find(all, func(d devices.Device) bool {
			return d.Partition != nil && d.Partition.Parent == parent.Name && d.Partition.ID == id
		}); found {
			names[i] = mig.Name
		}
	}
	return strings.Join(names, ","), err
}
