package host

import (
	"time"

	"github.com/davit-project/davit/devices"
)

// Optional interfaces. A back end implements one to tell package probe how its driver behaves.

// TemplateGuesser can check a template by its name, for a driver that does not always list its templates.
type TemplateGuesser interface {
	// GuessTemplate returns what a name tells of its template, or says why the device cannot have such a one.
	GuessTemplate(parent devices.Device, name string) (devices.Template, error)
}

// SnapshotPreparer keeps the undoing of a snapshot away from what earlier ones have parked.
type SnapshotPreparer interface {
	// PrepareSnapshot returns what Snapshot is to be given, and Resume too if that is cut short.
	PrepareSnapshot(devices.Workload) (devices.Workload, error)
}

// SlowStarter has a library that may need longer than others to start.
type SlowStarter interface {
	// StartAllowance is added to the default timeout. It runs in the parent process.
	StartAllowance() time.Duration
}

// ListsOnce has a library that lists devices only when it starts, and so misses new partitions.
type ListsOnce interface{ ListsOnce() }

// OptionalLibrary has a library that only adds to what sysfs tells, so that a crash in it need not fail the kind.
type OptionalLibrary interface{ LibraryIsOptional() }

// LogReader has a driver that tells of faults in the kernel's log.
type LogReader interface {
	// ReadMessage returns what one of the kernel's messages reports, if anything. It runs in the parent process,
	// for every message, and opens no device.
	ReadMessage(message string) (Report, bool)
}
