package nvidia

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/davit-project/davit/devices"
)

// The calls of NVML that the abilities use. The tags name the fields in nvml.h.

const (
	resetRequired result = 16
	inUse         result = 19
	noResources   result = 23

	maxLinks                       = 18
	remoteSwitch                   = 2
	eccUncorrected, eccSinceLoad   = 1, 0
	pcieTransmitted, pcieReceived  = 0, 1
	fieldLinkSpeed                 = 90
	fieldSentKiB, fieldReceivedKiB = 138, 139
	valueUint32                    = 1
	computeProfiles                = 8
	// gpuProfiles leaves room for newer drivers. One that does not know a number refuses it.
	gpuProfiles = 32
	// maxInstances is above what any profile allows, because the calls that list them take no length.
	maxInstances = 64
)

type gpuProfile struct {
	Version         uint32 `c:"version"`
	ID              uint32 `c:"id"`
	_               uint32
	Slices          uint32 `c:"sliceCount"`
	Most            uint32 `c:"instanceCount"`
	Multiprocessors uint32 `c:"multiprocessorCount"`
	_               [5]uint32
	MemoryMiB       uint64   `c:"memorySizeMB"`
	Name            [96]byte `c:"name"`
}

const gpuProfileVersion = uint32(unsafe.Sizeof(gpuProfile{})) | 2<<24

type computeProfile struct {
	ID              uint32 `c:"id"`
	Slices          uint32 `c:"sliceCount"`
	_               uint32
	Multiprocessors uint32 `c:"multiprocessorCount"`
	_               [5]uint32
}

type fieldValue struct {
	ID     uint32 `c:"fieldId"`
	Scope  uint32 `c:"scopeId"`
	_      [2]int64
	Type   uint32 `c:"valueType"`
	Result result `c:"nvmlReturn"`
	Value  uint64 `c:"value"`
}

type processInfo struct {
	PID    uint32 `c:"pid"`
	Memory uint64 `c:"usedGpuMemory"`
	_      [2]uint32
}

type utilization struct {
	GPU uint32 `c:"gpu"`
	_   uint32
}

// indexed is a getter that takes a number as well, and paired takes two.
type (
	indexed[T any] func(handle, uint32, *T) result
	paired[T any]  func(handle, uint32, uint32, *T) result
	rowsGetter     func(_ handle, corrected, uncorrected, pending, failed *uint32) result
	processLister  func(handle, *uint32, *processInfo) result
	instanceLister func(_ handle, profile uint32, _ *handle, count *uint32) result
)

func (get indexed[T]) of(h handle, i uint32) (value T, ok bool) {
	ok = get != nil && get(h, i, &value) == success
	return value, ok
}

func (get paired[T]) of(h handle, i, j uint32) (value T, ok bool) {
	ok = get != nil && get(h, i, j, &value) == success
	return value, ok
}

func (list instanceLister) of(h handle, profile uint32) ([]handle, result) {
	var count uint32
	found := make([]handle, maxInstances)
	r := list(h, profile, &found[0], &count)
	return found[:min(count, maxInstances)], r
}

type migCalls struct {
	// setMode answers with the result of the activation.
	setMode          indexed[result]        `required:"nvmlDeviceSetMigMode"`
	gpuProfile       indexed[gpuProfile]    `required:"nvmlDeviceGetGpuInstanceProfileInfoV"`
	capacity         indexed[uint32]        `required:"nvmlDeviceGetGpuInstanceRemainingCapacity"`
	createGPU        indexed[handle]        `required:"nvmlDeviceCreateGpuInstance"`
	gpuByID          indexed[handle]        `required:"nvmlDeviceGetGpuInstanceById"`
	createCompute    indexed[handle]        `required:"nvmlGpuInstanceCreateComputeInstance"`
	computeByID      indexed[handle]        `required:"nvmlGpuInstanceGetComputeInstanceById"`
	computeProfile   paired[computeProfile] `required:"nvmlGpuInstanceGetComputeInstanceProfileInfo"`
	gpuInstances     instanceLister         `required:"nvmlDeviceGetGpuInstances"`
	computeInstances instanceLister         `required:"nvmlGpuInstanceGetComputeInstances"`
	destroyGPU       func(handle) result    `required:"nvmlGpuInstanceDestroy"`
	destroyCompute   func(handle) result    `required:"nvmlComputeInstanceDestroy"`
}

type abilityCalls struct {
	// mig is nil unless the library has every call.
	mig *migCalls

	linkState      indexed[uint32]                         `optional:"nvmlDeviceGetNvLinkState"`
	linkVersion    indexed[uint32]                         `optional:"nvmlDeviceGetNvLinkVersion"`
	linkRemoteType indexed[uint32]                         `optional:"nvmlDeviceGetNvLinkRemoteDeviceType"`
	linkRemotePCI  indexed[pciInfo]                        `optional:"nvmlDeviceGetNvLinkRemotePciInfo_v2"`
	linkCapability paired[uint32]                          `optional:"nvmlDeviceGetNvLinkCapability"`
	linkErrors     paired[uint64]                          `optional:"nvmlDeviceGetNvLinkErrorCounter"`
	eccErrors      paired[uint64]                          `optional:"nvmlDeviceGetTotalEccErrors"`
	remappedRows   rowsGetter                              `optional:"nvmlDeviceGetRemappedRows"`
	fields         func(handle, int32, *fieldValue) result `optional:"nvmlDeviceGetFieldValues"`

	utilization    getter[utilization] `optional:"nvmlDeviceGetUtilizationRates"`
	milliwatts     getter[uint32]      `optional:"nvmlDeviceGetPowerUsage"`
	temperature    indexed[uint32]     `optional:"nvmlDeviceGetTemperature"`
	pcieThroughput indexed[uint32]     `optional:"nvmlDeviceGetPcieThroughput"`

	compute processLister `optional:"nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2"`
	draw    processLister `optional:"nvmlDeviceGetGraphicsRunningProcesses_v3 nvmlDeviceGetGraphicsRunningProcesses_v2"`
}

// fieldsOf reads integer fields in one call, and returns those that the driver has.
func (a *abilityCalls) fieldsOf(h handle, scope uint32, ids ...uint32) map[uint32]uint64 {
	values := make([]fieldValue, len(ids))
	for i, id := range ids {
		values[i] = fieldValue{ID: id, Scope: scope}
	}
	if a.fields == nil || a.fields(h, int32(len(values)), &values[0]) != success {
		return nil
	}
	found := map[uint32]uint64{}
	for _, v := range values {
		if v.Type == valueUint32 {
			v.Value = uint64(uint32(v.Value))
		}
		if v.Result == success {
			found[v.ID] = v.Value
		}
	}
	return found
}

// failure is nil for success, and otherwise says what to do.
func (n *nvml) failure(r result) error {
	if r == success {
		return nil
	}
	return errors.New(n.describe(r) + map[result]string{
		noPermission:  "; run this as root on the host",
		inUse:         "; stop what uses the GPU, monitoring programs included",
		noResources:   "; there is no room, so delete a partition first",
		resetRequired: "; reset the GPU with `nvidia-smi --gpu-reset`, or reboot",
	}[r])
}

// handleOf finds a GPU again, and makes sure that it is the same one.
func (n *nvml) handleOf(gpu devices.Device) (h handle, err error) {
	if err := n.failure(n.handleByIndex(uint32(*gpu.Index), &h)); err != nil {
		return 0, err
	}
	if uuid, _ := n.uuid.of(h, uuidBytes); uuid != gpu.UUID {
		return 0, fmt.Errorf("GPU %s is no longer %s; try again", gpu.Name, gpu.UUID)
	}
	return h, nil
}

func (b *backend) withGPU(gpu devices.Device, work func(handle) error) error {
	return b.session(func() error {
		h, err := b.nvml.handleOf(gpu)
		if err != nil {
			return err
		}
		return work(h)
	})
}
