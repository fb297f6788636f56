package intel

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
	initSysman     func(flags uint32) result                      `optional:"zesInit"`
	sysmanDrivers  func(*uint32, *handle) result                  `optional:"zesDriverGet"`
	sysmanDevices  lister[handle]                                 `optional:"zesDeviceGet"`
	sysmanPCI      getter[sysmanPCI]                              `optional:"zesDevicePciGetProperties"`
	pciStats       getter[pciStats]                               `optional:"zesDevicePciGetStats"`
	state          getter[deviceState]                            `optional:"zesDeviceGetState"`
	processes      lister[processState]                           `optional:"zesDeviceProcessesGetState"`
	modules        lister[handle]                                 `optional:"zesDeviceEnumMemoryModules"`
	moduleState    getter[memoryState]                            `optional:"zesMemoryGetState"`
	engines        lister[handle]                                 `optional:"zesDeviceEnumEngineGroups"`
	engineGroup    getter[groupProperties]                        `optional:"zesEngineGetProperties"`
	activity       getter[sample]                                 `optional:"zesEngineGetActivity"`
	powerDomains   lister[handle]                                 `optional:"zesDeviceEnumPowerDomains"`
	powerDomain    getter[powerProperties]                        `optional:"zesPowerGetProperties"`
	energy         getter[sample]                                 `optional:"zesPowerGetEnergyCounter"`
	sensors        lister[handle]                                 `optional:"zesDeviceEnumTemperatureSensors"`
	temperature    getter[float64]                                `optional:"zesTemperatureGetState"`
	errorSets      lister[handle]                                 `optional:"zesDeviceEnumRasErrorSets"`
	errorSet       getter[groupProperties]                        `optional:"zesRasGetProperties"`
	errorCounts    func(_ handle, reset bool, _ *rasState) result `optional:"zesRasGetState"`
	ports          lister[handle]                                 `optional:"zesDeviceEnumFabricPorts"`
	portState      getter[portState]                              `optional:"zesFabricPortGetState"`
	portThroughput getter[portThroughput]                         `optional:"zesFabricPortGetThroughput"`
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
