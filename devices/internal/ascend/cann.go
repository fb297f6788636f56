package ascend

import (
	"fmt"
	"os"
	"slices"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

// The CANN runtime, which comes with the toolkit. None of these calls opens a context on a chip.

const cannName = "libruntime.so"

const (
	moduleAICPU, moduleAICore, modulePCIe, moduleVectorCore = 1, 4, 6, 7
	infoCoreCount, infoID, infoCubeCount                    = 3, 9, 0x775a5a5a
	attributeMemory                                         = 301
	runtimeNoDevice                                         = 207004
	stateException, stateUnreachable                        = 2, 4

	pairTopology                       = 0
	pairHCCS, pairSIO, pairHCCSSwitch  = 0, 5, 6
	pairPIX, pairPIB, pairPHB, pairSYS = 1, 2, 3, 4
)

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
