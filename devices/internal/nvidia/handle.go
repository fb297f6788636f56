package nvidia

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
)

// handleOf finds a GPU or a MIG device again. It goes by the UUID, because NVML numbers only the GPUs that started,
// so a device's name need not be its number there.
func (n *nvml) handleOf(device devices.Device) (handle, error) {
	number, slotName, isMIG := strings.Cut(device.Name, ":")
	likely, _ := strconv.Atoi(number)
	slot, _ := strconv.Atoi(slotName)
	var count uint32
	if err := n.failure(n.count(&count)); err != nil {
		return 0, err
	}
	trouble := fmt.Errorf("GPU %s is no longer %s; try again", device.Name, device.UUID)
	for i := range count {
		var h handle
		if r := n.handleByIndex((uint32(likely)+i)%count, &h); r != success {
			if i == 0 {
				trouble = n.failure(r)
			}
			continue
		}
		if isMIG {
			var found bool
			if h, found = n.migHandle.of(h, uint32(slot)); !found {
				continue
			}
		}
		if uuid, _ := n.uuid.of(h, uuidBytes); uuid == device.UUID {
			return h, nil
		}
	}
	return 0, trouble
}
