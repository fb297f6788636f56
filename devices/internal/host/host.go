// Package host owns what all back ends share: the machine's roots, its PCI, DRM and hwmon files in sysfs, and the
// parts of a device's description that are the same for every vendor.
package host

import "github.com/davit-project/davit/internal/sys/hostfs"

// Host is all that a back end is told.
type Host struct {
	// System holds /sys and /proc, Driver the driver's files, and Dev the nodes.
	System, Driver, Dev hostfs.FS
	// DriverDirs are patterns below Driver, from the config, that are searched before the usual places.
	DriverDirs []string
	// StateDir is for what must be remembered between runs.
	StateDir string
	// KeptDir has the running driver's files, if they have been kept. It is empty if they are not to be.
	KeptDir string
	// Repair allows discovery to create what is missing, such as control nodes.
	Repair bool
	// KeepModules keeps a repair from loading a kernel module, which someone may have just unloaded.
	KeepModules bool
	// WithoutHealth lets a back end skip the checks that tell only whether a device is unhealthy.
	WithoutHealth bool
	// WithoutLibrary tells a back end with an OptionalLibrary that this has crashed.
	WithoutLibrary bool
	// HostLibraries asks for the host's user-space driver where images normally bring their own.
	HostLibraries bool
	// Before are the back ends whose nodes this one has to leave alone. Each process makes its own.
	Before []Claimer `json:"-"`
}
