package nvidia

import (
	"unsafe"
)

// The types and constants of NVML. A `c` tag names a field in nvml.h, and blank fields are those that Davit skips.

// result is nvmlReturn_t.
type result int32

const (
	success         result = 0
	notSupported    result = 3
	noPermission    result = 4
	notFound        result = 6
	driverNotLoaded result = 9
	gpuIsLost       result = 15
	resetRequired   result = 16
	versionMismatch result = 18
	inUse           result = 19
	noResources     result = 23
)

// Buffer sizes and enumerations.
const (
	uuidBytes          = 96
	nameBytes          = 96
	driverVersionBytes = 80
	vbiosBytes         = 32
	migDisabled        = 0
	migEnabled         = 1
	brandGeForce       = 5
	brandTitan         = 6
	brandGeForceRTX    = 15
	brandTitanRTX      = 16

	maxLinks                                            = 36
	remoteSwitch                                        = 2
	eccUncorrected                                      = 1
	eccSinceLoad                                        = 0
	pcieTransmitted, pcieReceived                       = 0, 1
	fieldLinkSpeed                                      = 90
	fieldSentKiB, fieldReceivedKiB                      = 138, 139
	fieldSentBytes, fieldReceivedBytes                  = 202, 204
	fieldSpeedOfLink                                    = 164
	fieldRecoveryAction                                 = 230
	linkCounters                                        = 2
	countsBytes                                         = 2
	fabricNotStarted, fabricInProgress, fabricCompleted = 1, 2, 3
	fabricUnhealthy                                     = 2
	notAcceptingWork                                    = 0
	profileOneWithMedia, profileTwoWithMedia            = 7, 8
	valueUint32                                         = 1
	computeProfiles                                     = 9
	// gpuProfiles leaves room for newer drivers. One that does not know a number refuses it.
	gpuProfiles = 32
	// maxInstances is above what any profile allows, because the calls that list them take no length.
	maxInstances = 64
)

// brands spells nvmlBrandType_t as NVIDIA_REQUIRE_CUDA does.
var brands = [...]string{
	"unknown", "quadro", "tesla", "nvs", "grid", brandGeForce: "geforce", brandTitan: "titan", "vapps", "vpc",
	"vcs", "vws", "cloudgaming", "quadrortx", "nvidiartx", "nvidia", brandGeForceRTX: "geforcertx",
	brandTitanRTX: "titanrtx",
}

// handle is nvmlDevice_t.
type handle uintptr

// pciInfo is nvmlPciInfo_t.
type pciInfo struct {
	_     [9]uint32
	BusID [32]byte `c:"busId"`
}

// memory is nvmlMemory_t.
type memory struct {
	Total uint64 `c:"total"`
	Free  uint64 `c:"free"`
	Used  uint64 `c:"used"`
}

// memoryV2 is nvmlMemory_v2_t. Unlike the first version, it does not count what the driver reserves as used.
type memoryV2 struct {
	Version  uint32 `c:"version"`
	Total    uint64 `c:"total"`
	Reserved uint64 `c:"reserved"`
	_        uint64
	Used     uint64 `c:"used"`
}

// limitsToSet is nvmlSetMemoryLimits_v1_t.
type limitsToSet struct {
	Cgroup *byte  `c:"nameSpace"`
	Soft   uint64 `c:"softLimit"`
	Hard   uint64 `c:"hardLimit"`
}

// limitsInUse is nvmlGetMemoryLimits_v1_t.
type limitsInUse struct {
	limitsToSet
	Used uint64 `c:"currentUsed"`
}

// fabricInfo is nvmlGpuFabricInfo_t.
type fabricInfo struct {
	Cluster [16]byte `c:"clusterUuid"`
	Status  result   `c:"status"`
	Clique  uint32   `c:"cliqueId"`
	State   uint8    `c:"state"`
}

// fabricHealth is nvmlGpuFabricInfo_v3_t, and without its last field version 2.
type fabricHealth struct {
	Version uint32 `c:"version"`
	fabricInfo
	Mask    uint32 `c:"healthMask"`
	Summary uint8  `c:"healthSummary"`
}

// gpuInstanceInfo is nvmlGpuInstanceInfo_t.
type gpuInstanceInfo struct {
	_       handle
	_       uint32
	Profile uint32 `c:"profileId"`
	_       [2]uint32
}

type counterControl struct {
	Units uint32 `c:"units"`
	_     uint32
}

// attributes is nvmlDeviceAttributes_t.
type attributes struct {
	MultiprocessorCount uint32 `c:"multiprocessorCount"`
	_                   [7]uint32
	MemorySizeMB        uint64 `c:"memorySizeMB"`
}

// gpuProfileV1 is all that drivers up to 470 have.
type gpuProfileV1 struct {
	profileCounts
	MemoryMiB uint64 `c:"memorySizeMB"`
}

type gpuProfile struct {
	Version uint32 `c:"version"`
	profileCounts
	MemoryMiB uint64   `c:"memorySizeMB"`
	Name      [96]byte `c:"name"`
}

type profileCounts struct {
	ID              uint32 `c:"id"`
	_               uint32
	Slices          uint32 `c:"sliceCount"`
	Most            uint32 `c:"instanceCount"`
	Multiprocessors uint32 `c:"multiprocessorCount"`
	_               [5]uint32
}

// NVML marks the version of a struct in the top byte, above the size.
const (
	gpuProfileVersion = uint32(unsafe.Sizeof(gpuProfile{})) | 2<<24
	memoryVersion     = uint32(unsafe.Sizeof(memoryV2{})) | 2<<24
	fabricVersion2    = uint32(unsafe.Offsetof(fabricHealth{}.Summary)) | 2<<24
	fabricVersion3    = uint32(unsafe.Sizeof(fabricHealth{})) | 3<<24
)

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
	GPU    uint32 `c:"gpu"`
	Memory uint32 `c:"memory"`
}

// processSample is nvmlProcessUtilizationSample_t.
type processSample struct {
	PID          uint32 `c:"pid"`
	Microseconds uint64 `c:"timeStamp"`
	Percent      uint32 `c:"smUtil"`
	_            [3]uint32
}

// licences is nvmlGridLicensableFeatures_t.
type licences struct {
	Supported int32      `c:"isGridLicenseSupported"`
	Count     uint32     `c:"licensableFeaturesCount"`
	Features  [3]licence `c:"gridLicensableFeatures"`
}

// licence is nvmlGridLicensableFeature_t.
type licence struct {
	_     uint32
	State uint32 `c:"featureState"`
	_     [69]uint32
}
