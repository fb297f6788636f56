package intel

import (
	"os"

	"github.com/davit-project/davit/devices/internal/dl"
)

// Level Zero's management API. The tags name the fields in zes_api.h.

const (
	typeSysmanPCI        = 0x2
	typeEngineProperties = 0x5
	typePowerProperties  = 0xd
	typeRASProperties    = 0xf
	typeDeviceState      = 0x15
	typeProcessState     = 0x16
	typePortState        = 0x19
	typeMemoryState      = 0x1e
	typeRASState         = 0x22

	enginesAll, enginesComputeAll = 0, 1
	memoryCritical                = 3
	rasUncorrectable              = 1
	// The error counts before this one are of resets and faults of software.
	rasFirstOfHardware        = 3
	portHealthy, portDegraded = 1, 2
	portFailed                = 3
)

type sysmanPCI struct {
	header
	Address     pciAddress `c:"address"`
	_           [2]uint64
	HasCounters bool `c:"haveBandwidthCounters"`
	_           [2]bool
}

type pciStats struct {
	_           [3]uint64
	Received    uint64 `c:"rxCounter"`
	Transmitted uint64 `c:"txCounter"`
	_           [2]uint64
}

type deviceState struct {
	header
	ResetReasons uint32 `c:"reset"`
	_            uint32
}

type processState struct {
	header
	PID    uint32 `c:"processId"`
	Memory uint64 `c:"memSize"`
	_      [2]uint64
}

type memoryState struct {
	header
	Health uint32 `c:"health"`
	Free   uint64 `c:"free"`
	Size   uint64 `c:"size"`
}

// groupProperties describes an engine group, and also a set of error counters.
type groupProperties struct {
	header
	Group  uint32 `c:"type"`
	OnTile bool   `c:"onSubdevice"`
	_      uint32
}

type powerProperties struct {
	header
	OnTile bool `c:"onSubdevice"`
	_      [5]uint32
}

// sample is a counter of microjoules or busy microseconds, and the microsecond at which it was read.
type sample struct {
	Value uint64
	Time  uint64 `c:"timestamp"`
}

type rasState struct {
	header
	Counts [7]uint64 `c:"category"`
}

type portState struct {
	header
	Status uint32 `c:"status"`
	_      [5]uint32
	_      [4]uint64
}

type portThroughput struct {
	_           uint64
	Received    uint64 `c:"rxCounter"`
	Transmitted uint64 `c:"txCounter"`
}

type sysman struct {
	initSysman     func(flags uint32) result
	sysmanDrivers  func(*uint32, *handle) result
	sysmanDevices  lister[handle]
	sysmanPCI      getter[sysmanPCI]
	pciStats       getter[pciStats]
	state          getter[deviceState]
	processes      lister[processState]
	modules        lister[handle]
	moduleState    getter[memoryState]
	engines        lister[handle]
	engineGroup    getter[groupProperties]
	activity       getter[sample]
	powerDomains   lister[handle]
	powerDomain    getter[powerProperties]
	energy         getter[sample]
	sensors        lister[handle]
	temperature    getter[float64]
	errorSets      lister[handle]
	errorSet       getter[groupProperties]
	errorCounts    func(_ handle, reset bool, _ *rasState) result
	ports          lister[handle]
	portState      getter[portState]
	portThroughput getter[portThroughput]
}

func (s *sysman) bindSysman(l *dl.Library) error {
	dl.Optional(l, &s.initSysman, "zesInit")
	dl.Optional(l, &s.sysmanDrivers, "zesDriverGet")
	dl.Optional(l, &s.sysmanDevices, "zesDeviceGet")
	dl.Optional(l, &s.sysmanPCI, "zesDevicePciGetProperties")
	dl.Optional(l, &s.pciStats, "zesDevicePciGetStats")
	dl.Optional(l, &s.state, "zesDeviceGetState")
	dl.Optional(l, &s.processes, "zesDeviceProcessesGetState")
	dl.Optional(l, &s.modules, "zesDeviceEnumMemoryModules")
	dl.Optional(l, &s.moduleState, "zesMemoryGetState")
	dl.Optional(l, &s.engines, "zesDeviceEnumEngineGroups")
	dl.Optional(l, &s.engineGroup, "zesEngineGetProperties")
	dl.Optional(l, &s.activity, "zesEngineGetActivity")
	dl.Optional(l, &s.powerDomains, "zesDeviceEnumPowerDomains")
	dl.Optional(l, &s.powerDomain, "zesPowerGetProperties")
	dl.Optional(l, &s.energy, "zesPowerGetEnergyCounter")
	dl.Optional(l, &s.sensors, "zesDeviceEnumTemperatureSensors")
	dl.Optional(l, &s.temperature, "zesTemperatureGetState")
	dl.Optional(l, &s.errorSets, "zesDeviceEnumRasErrorSets")
	dl.Optional(l, &s.errorSet, "zesRasGetProperties")
	dl.Optional(l, &s.errorCounts, "zesRasGetState")
	dl.Optional(l, &s.ports, "zesDeviceEnumFabricPorts")
	dl.Optional(l, &s.portState, "zesFabricPortGetState")
	dl.Optional(l, &s.portThroughput, "zesFabricPortGetThroughput")
	if s.sharesHandles() {
		return os.Setenv("ZES_ENABLE_SYSMAN", "1")
	}
	return nil
}

// sharesHandles is true of older loaders, where a variable switches management on and it takes the core's handles.
func (s *sysman) sharesHandles() bool { return s.initSysman == nil || s.sysmanDrivers == nil }

func (s *sysman) managedDevices() map[string]handle {
	managed := map[string]handle{}
	if s.sharesHandles() || s.initSysman(0) != success {
		return managed
	}
	for _, driver := range global(s.sysmanDrivers).of(0, 0) {
		for _, device := range s.sysmanDevices.of(driver, 0) {
			if address, ok := s.addressOf(device); ok {
				managed[address] = device
			}
		}
	}
	return managed
}

func (s *sysman) addressOf(device handle) (string, bool) {
	pci, ok := s.sysmanPCI.of(device, sysmanPCI{header: header{Type: typeSysmanPCI}})
	return pci.Address.String(), ok
}
