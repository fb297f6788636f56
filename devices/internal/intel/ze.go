package intel

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

// getter fills in one T for an object, and lister is called twice: for the count, then for the items.
// Either is nil where the loader lacks the symbol.
type (
	getter[T any] func(handle, *T) result
	lister[T any] func(handle, *uint32, *T) result
)

func (get getter[T]) of(object handle) (T, bool) {
	value := blank[T]()
	ok := get != nil && object != 0 && get(object, value) == success
	return *value, ok
}

func (list lister[T]) of(object handle) []T {
	if list == nil || object == 0 {
		return nil
	}
	return enumerate(func(count *uint32, items *T) result { return list(object, count, items) })
}

// enumerate returns the items of a list, or none if the call fails.
func enumerate[T any](list func(count *uint32, items *T) result) []T {
	const most = 4096
	var count uint32
	if list(&count, nil) != success || count == 0 {
		return nil
	}
	count = min(count, most)
	items := slices.Repeat([]T{*blank[T]()}, int(count))
	if list(&count, &items[0]) != success {
		return nil
	}
	return dl.Filled(items, count)
}

// levelZero holds the calls of the loader.
type levelZero struct {
	init             func(flags uint32) result                       `required:"zeInit"`
	drivers          func(*uint32, *handle) result                   `required:"zeDriverGet"`
	devices          lister[handle]                                  `required:"zeDeviceGet"`
	properties       getter[deviceProperties]                        `required:"zeDeviceGetProperties"`
	initDrivers      func(*uint32, *handle, *initDescription) result `optional:"zeInitDrivers"`
	driverProperties getter[driverProperties]                        `optional:"zeDriverGetProperties"`
	tiles            lister[handle]                                  `optional:"zeDeviceGetSubDevices"`
	memories         lister[memoryProperties]                        `optional:"zeDeviceGetMemoryProperties"`
	kernels          getter[moduleProperties]                        `optional:"zeDeviceGetModuleProperties"`
	caches           lister[cacheProperties]                         `optional:"zeDeviceGetCacheProperties"`
	queueGroups      lister[queueGroupProperties]                    `optional:"zeDeviceGetCommandQueueGroupProperties"`
	pci              getter[pciProperties]                           `optional:"zeDevicePciGetPropertiesExt"`
	status           func(handle) result                             `optional:"zeDeviceGetStatus"`
	p2p              func(a, b handle, _ *p2pProperties) result      `optional:"zeDeviceGetP2PProperties"`
	vertex           getter[handle]                                  `optional:"zeDeviceGetFabricVertexExp"`
	edges            func(a, b handle, _ *uint32, _ *handle) result  `optional:"zeFabricEdgeGetExp"`
	edgeProperties   getter[edgeProperties]                          `optional:"zeFabricEdgeGetPropertiesExp"`

	// The calls of Sysman, the management API.
	initSysman     func(flags uint32) result                      `optional:"zesInit"`
	sysmanDrivers  func(*uint32, *handle) result                  `optional:"zesDriverGet"`
	errorCounts    func(_ handle, reset bool, _ *rasState) result `optional:"zesRasGetState"`
	sysmanDevices  lister[handle]                                 `optional:"zesDeviceGet"`
	sysmanPCI      getter[sysmanPCI]                              `optional:"zesDevicePciGetProperties"`
	pciStats       getter[pciStats]                               `optional:"zesDevicePciGetStats"`
	state          getter[deviceState]                            `optional:"zesDeviceGetState"`
	reset          func(_ handle, force bool) result              `optional:"zesDeviceReset"`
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
	errorSet       getter[rasProperties]                          `optional:"zesRasGetProperties"`
	ports          lister[handle]                                 `optional:"zesDeviceEnumFabricPorts"`
	portState      getter[portState]                              `optional:"zesFabricPortGetState"`
	portThroughput getter[portThroughput]                         `optional:"zesFabricPortGetThroughput"`

	// byAddress holds the devices that the loader found when it started.
	byAddress map[string]zeDevice
}

// zeDevice has a device's handles: those of the core API, and that of Sysman. One that is missing is 0.
type zeDevice struct{ driver, core, management handle }

// openLevelZero returns a library without devices where the host has no loader or no driver for it.
func openLevelZero(h host.Host, f family) (*levelZero, error) {
	z := &levelZero{byAddress: map[string]zeDevice{}}
	if h.WithoutLibrary {
		return z, nil
	}
	if err := prepareEnvironment(h, f); err != nil {
		return nil, err
	}
	library, err := dl.Load(z, h.Driver, h.Configured(loaderName))
	if errors.Is(err, dl.ErrNotFound) {
		return z, nil
	} else if err != nil {
		return nil, err
	}
	if z.sharesHandles() {
		if err := os.Setenv(sysmanVariable, "1"); err != nil {
			return nil, err
		}
	}
	var drivers []handle
	if z.initDrivers != nil {
		wanted := blank[initDescription]()
		wanted.Flags = f.initFlag
		drivers = enumerate(func(count *uint32, out *handle) result { return z.initDrivers(count, out, wanted) })
	}
	// A new loader may also stand in front of a driver that knows only the old call.
	if len(drivers) == 0 {
		switch r := z.init(0); r {
		case success:
			drivers = enumerate(z.drivers)
		case uninitialized:
			slog.Info("Level Zero has no driver for these devices, so only sysfs describes them")
			return z, nil
		default:
			return nil, fmt.Errorf("%s failed to start with error %#x; "+
				"check the driver with dmesg, and the rights on its nodes", library.Path, uint32(r))
		}
	}
	z.locate(drivers)
	return z, nil
}

// sharesHandles is true of older loaders, where a variable switches Sysman on and it takes the core's handles.
func (z *levelZero) sharesHandles() bool { return z.initSysman == nil || z.sysmanDrivers == nil }

// locate fills byAddress.
func (z *levelZero) locate(drivers []handle) {
	managed := z.managedDevices()
	for _, driver := range drivers {
		for _, device := range z.devices.of(driver) {
			if z.sharesHandles() {
				if pci, ok := z.sysmanPCI.of(device); ok {
					z.byAddress[pci.Address.String()] = zeDevice{driver, device, device}
					continue
				}
			}
			if pci, ok := z.pci.of(device); ok {
				z.byAddress[pci.Address.String()] = zeDevice{driver, device, managed[pci.Address.String()]}
			}
		}
	}
}

// managedDevices returns Sysman's own handles, where it has such.
func (z *levelZero) managedDevices() map[string]handle {
	if z.sharesHandles() || z.initSysman(0) != success {
		return nil
	}
	managed := map[string]handle{}
	for _, driver := range enumerate(z.sysmanDrivers) {
		for _, device := range z.sysmanDevices.of(driver) {
			if pci, ok := z.sysmanPCI.of(device); ok {
				managed[pci.Address.String()] = device
			}
		}
	}
	return managed
}

// prepareEnvironment makes cards devices and tiles their sub-devices, and hides none.
func prepareEnvironment(h host.Host, f family) error {
	const altDrivers = "ZE_ENABLE_ALT_DRIVERS"
	err := errors.Join(os.Setenv(hierarchyVariable, "COMPOSITE"),
		os.Unsetenv(maskVariable), os.Unsetenv(sysmanVariable))
	if h.Driver == "/" && len(h.DriverDirs) == 0 || os.Getenv(altDrivers) != "" {
		return err
	}
	// The loader would look for its drivers outside the root, and not in the configured directories.
	var paths []string
	for _, name := range f.drivers {
		if driver, openErr := dl.Open(h.Driver, h.Configured(name)); openErr == nil {
			paths = append(paths, h.Driver.Path(driver.Path))
		} else if !errors.Is(openErr, dl.ErrNotFound) {
			return openErr
		}
	}
	if len(paths) > 0 {
		err = errors.Join(err, os.Setenv(altDrivers, strings.Join(paths, ",")))
	}
	return err
}
