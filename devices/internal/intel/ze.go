package intel

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// The core API of Level Zero. The tags name the fields in ze_api.h.

type (
	handle uintptr
	result uint32
)

const (
	success       result = 0
	deviceLost    result = 0x70000001
	uninitialized result = 0x78000001

	typeDriverProperties = 0x1
	typeDeviceProperties = 0x3
	typeMemoryProperties = 0x7
	typeP2PProperties    = 0xb
	typePCIProperties    = 0x10008
	typeEdgeProperties   = 0x2000c
	typeInitDescription  = 0x20021

	initGPU, initNPU = 1, 2
	flagIntegrated   = 1
	flagECC          = 4
	p2pAccess        = 1
	p2pAtomics       = 2
	bytesPerNanosec  = 1
)

// header starts every extensible struct.
type header struct {
	Type uint32  `c:"stype"`
	Next uintptr `c:"pNext"`
}

type initDescription struct {
	header
	Flags uint32 `c:"flags"`
}

type driverProperties struct {
	header
	_       [16]byte
	Version uint32 `c:"driverVersion"`
}

type deviceProperties struct {
	header
	_                 [2]uint32
	DeviceID          uint32 `c:"deviceId"`
	Flags             uint32 `c:"flags"`
	_                 [8]uint32
	UnitsPerSubslice  uint32 `c:"numEUsPerSubslice"`
	SubslicesPerSlice uint32 `c:"numSubslicesPerSlice"`
	Slices            uint32 `c:"numSlices"`
	_                 [2]uint64
	UUID              [16]byte  `c:"uuid"`
	Name              [256]byte `c:"name"`
}

type memoryProperties struct {
	header
	_         [3]uint32
	TotalSize uint64 `c:"totalSize"`
	_         [256]byte
}

type pciAddress struct{ Domain, Bus, Device, Function uint32 }

func (a pciAddress) String() string { return host.PCIAddress(a.Domain, a.Bus, a.Device, a.Function) }

type pciProperties struct {
	header
	Address pciAddress `c:"address"`
	_       [2]uint64
}

type p2pProperties struct {
	header
	Flags uint32 `c:"flags"`
}

type edgeProperties struct {
	header
	_             [16]byte
	Model         [256]byte `c:"model"`
	Bandwidth     uint32    `c:"bandwidth"`
	BandwidthUnit uint32    `c:"bandwidthUnit"`
	_             [3]uint32
}

// getter fills in one T for an object, and lister is called twice: for the count, then for the items.
// Either is nil where the loader lacks the symbol.
type (
	getter[T any] func(handle, *T) result
	lister[T any] func(handle, *uint32, *T) result
)

func (get getter[T]) of(object handle, blank T) (T, bool) {
	ok := get != nil && object != 0 && get(object, &blank) == success
	return blank, ok
}

func (list lister[T]) of(object handle, blank T) []T {
	const most = 4096
	var count uint32
	if list == nil || list(object, &count, nil) != success || count == 0 {
		return nil
	}
	items := make([]T, min(count, most))
	for i := range items {
		items[i] = blank
	}
	if count = uint32(len(items)); list(object, &count, &items[0]) != success {
		return nil
	}
	return items[:min(int(count), len(items))]
}

type levelZero struct {
	initAll          func(flags uint32) result                       `required:"zeInit"`
	initDrivers      func(*uint32, *handle, *initDescription) result `optional:"zeInitDrivers"`
	drivers          func(*uint32, *handle) result                   `required:"zeDriverGet"`
	driverProperties getter[driverProperties]                        `optional:"zeDriverGetProperties"`
	devices          lister[handle]                                  `required:"zeDeviceGet"`
	tiles            lister[handle]                                  `optional:"zeDeviceGetSubDevices"`
	properties       getter[deviceProperties]                        `required:"zeDeviceGetProperties"`
	memories         lister[memoryProperties]                        `optional:"zeDeviceGetMemoryProperties"`
	pci              getter[pciProperties]                           `optional:"zeDevicePciGetPropertiesExt"`
	status           func(handle) result                             `optional:"zeDeviceGetStatus"`
	p2p              func(a, b handle, _ *p2pProperties) result      `optional:"zeDeviceGetP2PProperties"`
	vertex           getter[handle]                                  `optional:"zeDeviceGetFabricVertexExp"`
	edges            func(a, b handle, _ *uint32, _ *handle) result  `optional:"zeFabricEdgeGetExp"`
	edgeProperties   getter[edgeProperties]                          `optional:"zeFabricEdgeGetPropertiesExp"`
	sysman

	// byAddress holds the devices that the loader found when it started.
	byAddress map[string]zeDevice
}

type zeDevice struct{ driver, core, management handle }

// openLevelZero returns a library without devices where the host has no loader or no driver for it.
func openLevelZero(root hostfs.FS, f family) (*levelZero, error) {
	z := &levelZero{byAddress: map[string]zeDevice{}}
	if err := prepareEnvironment(root, f); err != nil {
		return nil, err
	}
	library, err := dl.Open(root, "libze_loader.so.1")
	if errors.Is(err, dl.ErrNotFound) {
		return z, nil
	} else if err != nil {
		return nil, err
	}
	if err := dl.Bind(library, z); err != nil {
		return nil, err
	}
	if z.sharesHandles() {
		if err := os.Setenv("ZES_ENABLE_SYSMAN", "1"); err != nil {
			return nil, err
		}
	}

	var drivers []handle
	if z.initDrivers != nil {
		drivers = lister[handle](func(_ handle, count *uint32, out *handle) result {
			return z.initDrivers(count, out, &initDescription{header{Type: typeInitDescription}, f.initFlag})
		}).of(0, 0)
	}
	// A new loader may also stand in front of a driver that knows only the old call.
	if len(drivers) == 0 {
		switch r := z.initAll(0); r {
		case success:
			drivers = global(z.drivers).of(0, 0)
		case uninitialized:
			slog.Info("Level Zero has no driver for these devices, so only sysfs describes them")
			return z, nil
		default:
			return nil, fmt.Errorf("%s failed to start with error %#x; check the driver with dmesg, and the rights on its nodes", library.Path, uint32(r))
		}
	}
	z.locate(drivers)
	return z, nil
}

// global adapts a list that belongs to no object.
func global(list func(*uint32, *handle) result) lister[handle] {
	return func(_ handle, count *uint32, out *handle) result { return list(count, out) }
}

func (z *levelZero) locate(drivers []handle) {
	managed := z.managedDevices()
	for _, driver := range drivers {
		for _, device := range z.devices.of(driver, 0) {
			pci, ok := z.pci.of(device, pciProperties{header: header{Type: typePCIProperties}})
			address, management := pci.Address.String(), managed[pci.Address.String()]
			if z.sharesHandles() {
				if own, answers := z.addressOf(device); answers {
					address, management, ok = own, device, true
				}
			}
			if ok {
				z.byAddress[address] = zeDevice{driver, device, management}
			}
		}
	}
}

// prepareEnvironment makes cards devices and tiles their sub-devices, and hides none.
func prepareEnvironment(root hostfs.FS, f family) error {
	const altDrivers = "ZE_ENABLE_ALT_DRIVERS"
	err := errors.Join(os.Setenv(hierarchyVariable, "COMPOSITE"), os.Unsetenv(maskVariable), os.Unsetenv("ZES_ENABLE_SYSMAN"))
	if root == "/" || os.Getenv(altDrivers) != "" {
		return err
	}
	// The loader would look for its drivers outside the root.
	var paths []string
	for _, name := range f.drivers {
		if driver, openErr := dl.Open(root, name); openErr == nil {
			paths = append(paths, root.Path(driver.Path))
		} else if !errors.Is(openErr, dl.ErrNotFound) {
			return openErr
		}
	}
	if len(paths) > 0 {
		err = errors.Join(err, os.Setenv(altDrivers, strings.Join(paths, ",")))
	}
	return err
}
