package nvidia

import (
	"errors"
	"fmt"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/lists"
)

// nvml holds the calls of NVIDIA's management library. An optional one is nil where the library lacks it.
type nvml struct {
	*dl.Library
	// mig is nil unless the library has every call for making and deleting MIG devices.
	mig *migCalls
	// limits is nil unless it has both calls for a cgroup's memory.
	limits *limitCalls

	init          func() result                `required:"nvmlInit_v2"`
	count         func(*uint32) result         `required:"nvmlDeviceGetCount_v2"`
	handleByIndex func(uint32, *handle) result `required:"nvmlDeviceGetHandleByIndex_v2"`
	uuid          textGetter                   `required:"nvmlDeviceGetUUID"`
	minorNumber   getter[uint32]               `required:"nvmlDeviceGetMinorNumber"`
	errorString   func(result) string          `optional:"nvmlErrorString"`
	driverVersion func(*byte, uint32) result   `optional:"nvmlSystemGetDriverVersion"`

	cudaVersion func(*int32) result  `optional:"nvmlSystemGetCudaDriverVersion_v2 nvmlSystemGetCudaDriverVersion"`
	readyState  func(*uint32) result `optional:"nvmlSystemGetConfComputeGpusReadyState"`

	name              textGetter                          `optional:"nvmlDeviceGetName"`
	vbios             textGetter                          `optional:"nvmlDeviceGetVbiosVersion"`
	pci               getter[pciInfo]                     `optional:"nvmlDeviceGetPciInfo_v3"`
	memory            getter[memory]                      `optional:"nvmlDeviceGetMemoryInfo"`
	memoryV2          getter[memoryV2]                    `optional:"nvmlDeviceGetMemoryInfo_v2"`
	persistence       getter[uint32]                      `optional:"nvmlDeviceGetPersistenceMode"`
	fabric            getter[fabricInfo]                  `optional:"nvmlDeviceGetGpuFabricInfo"`
	fabricHealth      getter[fabricHealth]                `optional:"nvmlDeviceGetGpuFabricInfoV"`
	brand             getter[uint32]                      `optional:"nvmlDeviceGetBrand"`
	cores             getter[uint32]                      `optional:"nvmlDeviceGetNumGpuCores"`
	pcieGeneration    getter[uint32]                      `optional:"nvmlDeviceGetMaxPcieLinkGeneration"`
	pcieWidth         getter[uint32]                      `optional:"nvmlDeviceGetMaxPcieLinkWidth"`
	attributes        getter[attributes]                  `optional:"nvmlDeviceGetAttributes_v2"`
	computeCapability func(handle, *int32, *int32) result `optional:"nvmlDeviceGetCudaComputeCapability"`

	migMode           func(handle, *uint32, *uint32) result `optional:"nvmlDeviceGetMigMode"`
	migSlots          getter[uint32]                        `optional:"nvmlDeviceGetMaxMigDeviceCount"`
	migHandle         indexed[handle]                       `optional:"nvmlDeviceGetMigDeviceHandleByIndex"`
	gpuInstanceID     getter[uint32]                        `optional:"nvmlDeviceGetGpuInstanceId"`
	computeInstanceID getter[uint32]                        `optional:"nvmlDeviceGetComputeInstanceId"`

	linkState      indexed[uint32]     `optional:"nvmlDeviceGetNvLinkState"`
	linkVersion    indexed[uint32]     `optional:"nvmlDeviceGetNvLinkVersion"`
	linkRemoteType indexed[uint32]     `optional:"nvmlDeviceGetNvLinkRemoteDeviceType"`
	linkRemotePCI  indexed[pciInfo]    `optional:"nvmlDeviceGetNvLinkRemotePciInfo_v2"`
	linkCapability paired[uint32]      `optional:"nvmlDeviceGetNvLinkCapability"`
	linkErrors     paired[uint64]      `optional:"nvmlDeviceGetNvLinkErrorCounter"`
	eccErrors      paired[uint64]      `optional:"nvmlDeviceGetTotalEccErrors"`
	utilization    getter[utilization] `optional:"nvmlDeviceGetUtilizationRates"`
	milliwatts     getter[uint32]      `optional:"nvmlDeviceGetPowerUsage"`
	temperature    indexed[uint32]     `optional:"nvmlDeviceGetTemperature"`
	pcieThroughput indexed[uint32]     `optional:"nvmlDeviceGetPcieThroughput"`

	megahertz    indexed[uint32]  `optional:"nvmlDeviceGetClockInfo"`
	millijoules  getter[uint64]   `optional:"nvmlDeviceGetTotalEnergyConsumption"`
	pcieReplays  getter[uint32]   `optional:"nvmlDeviceGetPcieReplayCounter"`
	licences     getter[licences] `optional:"nvmlDeviceGetGridLicensableFeatures_v4"`
	encoderLoad  loadGetter       `optional:"nvmlDeviceGetEncoderUtilization"`
	decoderLoad  loadGetter       `optional:"nvmlDeviceGetDecoderUtilization"`
	processLoads sampleLister     `optional:"nvmlDeviceGetProcessUtilization"`

	clockReasons getter[uint64] `optional:"nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons"`

	linkCounterControl paired[counterControl] `optional:"nvmlDeviceGetNvLinkUtilizationControl"`
	linkCounter        counterGetter          `optional:"nvmlDeviceGetNvLinkUtilizationCounter"`

	retirementPending getter[uint32] `optional:"nvmlDeviceGetRetiredPagesPendingStatus"`

	remappedRows func(_ handle, _, _, pending, failed *uint32) result `optional:"nvmlDeviceGetRemappedRows"`

	fields func(handle, int32, *fieldValue) result `optional:"nvmlDeviceGetFieldValues"`

	computing pidLister `optional:"nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2"`
	drawing   pidLister `optional:"nvmlDeviceGetGraphicsRunningProcesses_v3 nvmlDeviceGetGraphicsRunningProcesses_v2"`
}

type migCalls struct {
	setMode func(_ handle, mode uint32, activation *result) result `required:"nvmlDeviceSetMigMode"`

	gpuProfile       indexed[gpuProfile]     `optional:"nvmlDeviceGetGpuInstanceProfileInfoV"`
	gpuProfileV1     indexed[gpuProfileV1]   `optional:"nvmlDeviceGetGpuInstanceProfileInfo"`
	capacity         indexed[uint32]         `required:"nvmlDeviceGetGpuInstanceRemainingCapacity"`
	createGPU        indexed[handle]         `required:"nvmlDeviceCreateGpuInstance"`
	gpuByID          indexed[handle]         `required:"nvmlDeviceGetGpuInstanceById"`
	gpuInfo          getter[gpuInstanceInfo] `optional:"nvmlGpuInstanceGetInfo"`
	gpuInstances     instanceLister          `required:"nvmlDeviceGetGpuInstances"`
	destroyGPU       func(handle) result     `required:"nvmlGpuInstanceDestroy"`
	computeProfile   paired[computeProfile]  `required:"nvmlGpuInstanceGetComputeInstanceProfileInfo"`
	createCompute    indexed[handle]         `required:"nvmlGpuInstanceCreateComputeInstance"`
	computeByID      indexed[handle]         `required:"nvmlGpuInstanceGetComputeInstanceById"`
	computeInstances instanceLister          `required:"nvmlGpuInstanceGetComputeInstances"`
	destroyCompute   func(handle) result     `required:"nvmlComputeInstanceDestroy"`
}

type limitCalls struct {
	set func(handle, *limitsToSet) result `required:"nvmlDeviceSetMemoryLimits_v1"`
	get func(handle, *limitsInUse) result `required:"nvmlDeviceGetMemoryLimits_v1"`
}

// The shapes of NVML's calls. An indexed getter takes a number as well, and a paired one takes two.
// Their method `of` makes the call, and may be used where the library lacks it.
type (
	getter[T any]  func(handle, *T) result
	indexed[T any] func(handle, uint32, *T) result
	paired[T any]  func(handle, uint32, uint32, *T) result
	textGetter     func(handle, *byte, uint32) result
	instanceLister func(_ handle, profile uint32, _ *handle, count *uint32) result
	counterGetter  func(_ handle, link, counter uint32, received, sent *uint64) result
	loadGetter     func(_ handle, percent, microseconds *uint32) result
	sampleLister   func(_ handle, _ *processSample, count *uint32, since uint64) result
	pidLister      func(_ handle, count *uint32, _ *processInfo) result
)

func (get getter[T]) of(h handle) (value T, ok bool) {
	if get == nil || get(h, &value) != success {
		var absent T
		return absent, false
	}
	return value, true
}

// status is how the call ends.
func (get getter[T]) status(h handle) result {
	if get == nil {
		return notSupported
	}
	return get(h, new(T))
}

func (get textGetter) of(h handle, size int) (string, result) {
	if get == nil {
		return "", notSupported
	}
	buffer := make([]byte, size)
	if r := get(h, &buffer[0], uint32(size)); r != success {
		return "", r
	}
	return dl.String(buffer), success
}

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
	return dl.Filled(found, count), r
}

func (n *nvml) describe(r result) string {
	if n.errorString == nil {
		return fmt.Sprintf("NVML error %d", r)
	}
	return fmt.Sprintf("%s (NVML error %d)", n.errorString(r), r)
}

func (n *nvml) version() string {
	var buffer [driverVersionBytes]byte
	if n.driverVersion == nil || n.driverVersion(&buffer[0], driverVersionBytes) != success {
		return ""
	}
	return dl.String(buffer[:])
}

// cuda returns the newest CUDA version that the driver runs, such as 12.4.
func (n *nvml) cuda() string {
	var version int32
	if n.cudaVersion == nil || n.cudaVersion(&version) != success {
		return ""
	}
	return fmt.Sprintf("%d.%d", version/1000, version%1000/10)
}

// fieldsOf reads integer fields in one call, and returns those that the driver has.
func (n *nvml) fieldsOf(h handle, scope uint32, ids ...uint32) map[uint32]uint64 {
	values := lists.Map(ids, func(id uint32) fieldValue { return fieldValue{ID: id, Scope: scope} })
	if n.fields == nil || n.fields(h, int32(len(values)), &values[0]) != success {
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

// memoryOf returns the size and the use of a device's memory. A GPU that shares the system's memory has neither.
func (n *nvml) memoryOf(h handle) (total, used uint64, ok bool) {
	if m := (memoryV2{Version: memoryVersion}); n.memoryV2 != nil && n.memoryV2(h, &m) == success {
		return m.Total, m.Used, true
	}
	m, ok := n.memory.of(h)
	return m.Total, m.Used, ok
}
