package nvidia

import (
	"fmt"

	"github.com/davit-project/davit/devices/internal/dl"
)

// result is nvmlReturn_t.
type result int32

const (
	success         result = 0
	notSupported    result = 3
	noPermission    result = 4
	notFound        result = 6
	driverNotLoaded result = 9
	gpuIsLost       result = 15
	versionMismatch result = 18
)

// Buffer sizes and enumerations.
const (
	uuidBytes          = 96
	nameBytes          = 96
	driverVersionBytes = 80
	vbiosBytes         = 32
	migEnabled         = 1
	brandGeForce       = 5
	brandTitan         = 6
	brandGeForceRTX    = 15
	brandTitanRTX      = 16
)

// brands spells nvmlBrandType_t as NVIDIA_REQUIRE_CUDA does.
var brands = [...]string{
	"unknown", "quadro", "tesla", "nvs", "grid", brandGeForce: "geforce", brandTitan: "titan", "vapps", "vpc", "vcs", "vws", "cloudgaming",
	"quadrortx", "nvidiartx", "nvidia", brandGeForceRTX: "geforcertx", brandTitanRTX: "titanrtx",
}

// handle is nvmlDevice_t.
type handle uintptr

// pciInfo is nvmlPciInfo_t.
type pciInfo struct {
	BusIDLegacy    [16]byte
	Domain         uint32
	Bus            uint32
	Device         uint32
	PCIDeviceID    uint32
	PCISubSystemID uint32
	BusID          [32]byte `c:"busId"`
}

// memory is nvmlMemory_t.
type memory struct {
	Total uint64 `c:"total"`
	Free  uint64 `c:"free"`
	Used  uint64 `c:"used"`
}

// attributes is nvmlDeviceAttributes_t.
type attributes struct {
	MultiprocessorCount       uint32 `c:"multiprocessorCount"`
	SharedCopyEngineCount     uint32
	SharedDecoderCount        uint32
	SharedEncoderCount        uint32
	SharedJpegCount           uint32
	SharedOfaCount            uint32
	GPUInstanceSliceCount     uint32
	ComputeInstanceSliceCount uint32
	MemorySizeMB              uint64 `c:"memorySizeMB"`
}

// getter and textGetter are the shapes of most calls. Either is nil where the library lacks the symbol.
type (
	getter[T any] func(handle, *T) result
	textGetter    func(handle, *byte, uint32) result
)

func (get getter[T]) of(h handle) (value T, ok bool) {
	if get == nil || get(h, &value) != success {
		var absent T
		return absent, false
	}
	return value, true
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

// nvml holds the library's calls.
type nvml struct {
	*dl.Library

	init          func() result                `required:"nvmlInit_v2"`
	count         func(*uint32) result         `required:"nvmlDeviceGetCount_v2"`
	handleByIndex func(uint32, *handle) result `required:"nvmlDeviceGetHandleByIndex_v2"`
	uuid          textGetter                   `required:"nvmlDeviceGetUUID"`
	minorNumber   getter[uint32]               `required:"nvmlDeviceGetMinorNumber"`

	shutdown          func() result                       `optional:"nvmlShutdown"`
	errorString       func(result) string                 `optional:"nvmlErrorString"`
	driverVersion     func(*byte, uint32) result          `optional:"nvmlSystemGetDriverVersion"`
	name              textGetter                          `optional:"nvmlDeviceGetName"`
	vbios             textGetter                          `optional:"nvmlDeviceGetVbiosVersion"`
	pci               getter[pciInfo]                     `optional:"nvmlDeviceGetPciInfo_v3"`
	memory            getter[memory]                      `optional:"nvmlDeviceGetMemoryInfo"`
	brand             getter[uint32]                      `optional:"nvmlDeviceGetBrand"`
	cores             getter[uint32]                      `optional:"nvmlDeviceGetNumGpuCores"`
	pcieGeneration    getter[uint32]                      `optional:"nvmlDeviceGetMaxPcieLinkGeneration"`
	pcieWidth         getter[uint32]                      `optional:"nvmlDeviceGetMaxPcieLinkWidth"`
	attributes        getter[attributes]                  `optional:"nvmlDeviceGetAttributes_v2"`
	computeCapability func(handle, *int32, *int32) result `optional:"nvmlDeviceGetCudaComputeCapability"`

	cudaVersion func(*int32) result `optional:"nvmlSystemGetCudaDriverVersion_v2 nvmlSystemGetCudaDriverVersion"`

	migMode           func(handle, *uint32, *uint32) result `optional:"nvmlDeviceGetMigMode"`
	migSlots          getter[uint32]                        `optional:"nvmlDeviceGetMaxMigDeviceCount"`
	migHandle         func(handle, uint32, *handle) result  `optional:"nvmlDeviceGetMigDeviceHandleByIndex"`
	gpuInstanceID     getter[uint32]                        `optional:"nvmlDeviceGetGpuInstanceId"`
	computeInstanceID getter[uint32]                        `optional:"nvmlDeviceGetComputeInstanceId"`

	abilityCalls
}

func bind(library *dl.Library) (*nvml, error) {
	n := &nvml{Library: library}
	if mig := new(migCalls); dl.Bind(library, mig) == nil {
		n.mig = mig
	}
	return n, dl.Bind(library, n)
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
