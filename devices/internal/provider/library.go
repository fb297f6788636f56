package provider

import (
	"errors"
	"fmt"
	"strings"

	"github.com/davit-project/davit/devices/internal/dl"
)

// filler writes up to a number of items, and says how many.
type filler[T any] func(items *T, most uint64, count *uint64) result

// library holds a provider's calls. An optional one is nil where the library lacks it.
type library struct {
	// path is empty until the library has started.
	path        string
	init        func() result                                             `required:"AccelInit"`
	count       func(*uint64) result                                      `required:"AccelGetDeviceCount"`
	devices     filler[deviceInfo]                                        `required:"AccelGetAllDevices"`
	registerLog func(callback uintptr) result                             `optional:"AccelRegisterLogCallback"`
	mounts      filler[mountPath]                                         `optional:"AccelGetVendorMountLibs"`
	processes   filler[processInfo]                                       `optional:"AccelGetProcessInformation"`
	topology    func(*topology) result                                    `optional:"AccelGetAllDevicesTopology"`
	assign      func(template, uuid string, _ *partitionResult) result    `optional:"AccelAssignPartition"`
	remove      func(partition, uuid string) result                       `optional:"AccelRemovePartition"`
	snapshot    func(*snapshotContext) result                             `optional:"AccelSnapshot"`
	resume      func(*snapshotContext) result                             `optional:"AccelResume"`
	metrics     func(uuids **byte, count uint64, _ *deviceMetrics) result `optional:"AccelGetDeviceMetrics"`
}

// errNoHardware is no failure for discovery. Any other call is about a device that was there.
var errNoHardware = errors.New("no longer finds its hardware")

// open loads and starts the library, unless that is done.
func (b *backend) open() error {
	if b.library.path != "" {
		return nil
	}
	var l library
	loaded, err := dl.Open(b.host.Driver, b.block.Library)
	if err != nil {
		return fmt.Errorf("%w; check library in the [[provider]] block", err)
	}
	if err := loaded.Bind(&l); err != nil {
		return err
	}
	l.path = loaded.Path
	// The header allows no call before AccelInit, but TensorFusion makes this one, and a failed start needs its log.
	if l.registerLog != nil {
		_ = l.registerLog(logCallback()) // the library works without
	}
	recentLog.take()
	if r := l.init(); r == notFound {
		return fmt.Errorf("%s %w", b.block.Library, errNoHardware)
	} else if r != success {
		if lines := recentLog.take(); len(lines) > 0 {
			return fmt.Errorf("AccelInit of %s answers: %w, after logging: %s", l.path, r, strings.Join(lines, "; "))
		}
		return l.failure("AccelInit", r)
	}
	b.library = l
	return nil
}

// failure is nil for success.
func (l *library) failure(function string, r result) error {
	if r == success {
		return nil
	}
	return fmt.Errorf("%s of %s answers: %w; --verbose shows its log", function, l.path, r)
}

// counted returns the part of an array that a count covers, and refuses a count past its end.
func counted[T any](array []T, count uint64, what string) ([]T, error) {
	if count > uint64(len(array)) {
		return nil, fmt.Errorf("the library reports %d %s where %d fit; "+
			"it may be built for another version of the ABI", count, what, len(array))
	}
	return array[:count], nil
}

// fill returns nothing where the library lacks the call or does not support it.
func fill[T any](l *library, function string, call filler[T], most uint64, what string) ([]T, error) {
	if call == nil || most == 0 {
		return nil, nil
	}
	items := make([]T, most)
	var count uint64
	switch r := call(&items[0], most, &count); r {
	case success:
		return counted(items, count, what)
	case notSupported:
		return nil, nil
	default:
		return nil, l.failure(function, r)
	}
}
