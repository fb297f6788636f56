package ascend

import (
	"fmt"
	"os"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

// The CANN runtime, which comes with the toolkit. None of these calls opens a context on a chip.

const cannName = "libruntime.so"

const (
	moduleAICPU, moduleAICore, modulePCIe, moduleVectorCore = 1, 4, 6, 7
	infoCoreCount, infoID, infoCubeCount                    = 3, 9, 0x775a5a5a
	attributeMemory, attributeVirtual                       = 301, 501
	runtimeNoDevice                                         = 207004
	stateException, stateUnreachable                        = 2, 4

	pairTopology                       = 0
	pairHCCS, pairSIO, pairHCCSSwitch  = 0, 5, 6
	pairPIX, pairPIB, pairPHB, pairSYS = 1, 2, 3, 4
	pairUB                             = 7

	// Additions by a core, by the DMA engine and by the scalar unit. A chip has atomics of some of them.
	atomicAdd, atomicDMAAdd, atomicScalarAdd = 0, 30, 40
)

// eventFilter lets every event through while it is zero.
type eventFilter [6]uint64

type faultEvent struct {
	_        uint64
	ID       uint32 `c:"eventId"`
	_        [5]uint32
	Severity uint8 `c:"severity"`
	_        uint8
	Name     [256]byte `c:"eventName"`
	_        [65]byte
}

type cann struct {
	*dl.Library
	count      func(*int32) int32                                     `required:"rtGetDeviceCount"`
	physicalID func(logic uint32, physical *uint32) int32             `required:"rtGetDevicePhyIdByIndex"`
	ids        func(*uint32, uint32) int32                            `optional:"rtGetDeviceIDs"`
	socVersion func(*byte, uint32) int32                              `optional:"rtGetSocVersion"`
	info       func(logic uint32, module, info int32, _ *int64) int32 `optional:"rtGetDeviceInfo"`
	attribute  func(logic, attribute uint32, _ *int64) int32          `optional:"rtsDeviceGetInfo"`
	uuid       func(logic uint32, _ *[16]byte) int32                  `optional:"rtGetDeviceUuid"`
	busID      func(logic uint32, _ *byte, length int32) int32        `optional:"rtDeviceGetPCIBusId"`
	state      func(logic uint32, _ *int32) int32                     `optional:"rtGetDeviceStatus"`
	pair       func(a, b uint32, info int32, _ *int64) int32          `optional:"rtGetPairDevicesInfo"`

	canAccess func(_ *int32, logic, physicalPeer uint32) int32          `optional:"rtDeviceCanAccessPeer"`
	atomics   func(sizes, operations *uint32, count, a, b uint32) int32 `optional:"rtDeviceGetP2PAtomicCapabilities"`

	faults func(logic uint32, _ *eventFilter, _ *faultEvent, most uint32, count *uint32) int32 `optional:"rtGetFaultEvent"`
}

func openCANN(h host.Host) (*cann, error) {
	// The variable would hide chips, and renumber the rest.
	if err := os.Unsetenv("ASCEND_RT_VISIBLE_DEVICES"); err != nil {
		return nil, err
	}
	// The name is too common to take from the loader's cache.
	dirs := h.Driver.Glob(append(h.LibraryPatterns(),
		installDir+"/cann/lib64", installDir+"/*/latest/lib64", installDir+"/latest/lib64", installDir+"/runtime/lib64")...)
	at := slices.IndexFunc(dirs, func(dir string) bool { return h.Driver.Exists(dir + "/" + cannName) })
	if at < 0 {
		return nil, fmt.Errorf("%s is %w", cannName, dl.ErrNotFound)
	}
	c := new(cann)
	library, err := dl.Load(c, h.Driver, dirs[at]+"/"+cannName, append(dirs, driverLibraryDirs...)...)
	if err != nil {
		return nil, err
	}
	c.Library = library
	return c, nil
}

// logicIDs returns the chips that answer, by physical ID.
func (c *cann) logicIDs() (map[int]uint32, error) {
	const most = 256
	var count int32
	if code := c.count(&count); code != 0 && code != runtimeNoDevice {
		return nil, fmt.Errorf("%s cannot count the chips: error %d; see `npu-smi info` and dmesg", c.Path, code)
	}
	ids := make([]uint32, min(max(count, 0), most))
	if len(ids) > 0 && (c.ids == nil || c.ids(&ids[0], uint32(len(ids))) != 0) {
		for i := range ids {
			ids[i] = uint32(i)
		}
	}
	found := map[int]uint32{}
	for _, logic := range ids {
		var physical uint32
		if c.physicalID(logic, &physical) == 0 {
			found[int(physical)] = logic
		}
	}
	return found, nil
}

// number returns 0 for what the runtime does not report.
func (c *cann) number(logic uint32, module, info int32) int64 {
	var value int64
	if c.info == nil || c.info(logic, module, info, &value) != 0 {
		return 0
	}
	return value
}

// faultsOf judges a chip by its current fault events. It is nil where the runtime does not report them.
func (c *cann) faultsOf(logic uint32) *devices.Health {
	var events [128]faultEvent
	var count uint32
	if c.faults == nil || c.faults(logic, new(eventFilter), &events[0], uint32(len(events)), &count) != 0 {
		return nil
	}
	var problems []string
	for _, event := range dl.Filled(events[:], count) {
		if event.Severity > minorAlarm {
			problems = append(problems, fmt.Sprintf("fault %08X: %s", event.ID, dl.String(event.Name[:])))
		}
	}
	return devices.HealthOf(problems)
}

// capabilities says what one chip can do with another's memory. The calls differ in which ID of the peer they take.
func (c *cann) capabilities(logic, logicPeer, physicalPeer uint32) []devices.Capability {
	var all []devices.Capability
	var can int32
	if c.canAccess != nil && c.canAccess(&can, logic, physicalPeer) == 0 && can != 0 {
		all = append(all, devices.PeerAccess)
	}
	operations := [...]uint32{atomicAdd, atomicDMAAdd, atomicScalarAdd}
	var sizes [len(operations)]uint32
	if c.atomics != nil && c.atomics(&sizes[0], &operations[0], uint32(len(sizes)), logic, logicPeer) == 0 &&
		slices.Max(sizes[:]) != 0 {
		all = append(all, devices.PeerAtomics)
	}
	return all
}
