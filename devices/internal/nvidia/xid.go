package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// applicationXids are a program's own faults, after which the GPU is as good as before.
var applicationXids = []uint64{13, 31, 43, 45, 68, 109}

// listener is NVML's event set, with the GPUs that report to it.
type listener struct {
	set  handle
	gpus map[handle]devices.Device
}

func (b *backend) Faults(among []devices.Device) (faults []host.Fault, err error) {
	// A fault is told by UUID, and a Jetson's GPU that was found without NVML has none.
	if len(among) == 1 && among[0].UUID == "" {
		return nil, nil
	}
	err = b.session(func() error {
		if !b.listenTo(among) {
			return nil
		}
		// A broken GPU can report without end. The rest waits for the next call.
		const most = 1024
		for range most {
			var e event
			if b.nvml.events.wait(b.listener.set, &e, 0) != success {
				break
			}
			if gpu, known := b.listener.gpus[e.Device]; known && !slices.Contains(applicationXids, e.Xid) {
				faults = append(faults, faultsOf(e, gpu, among)...)
			}
		}
		return nil
	})
	return faults, err
}

// listenTo registers the GPUs that are new. It reports whether the driver has events at all.
func (b *backend) listenTo(all []devices.Device) bool {
	calls := b.nvml.events
	if b.listener.gpus == nil {
		if calls == nil || calls.create(&b.listener.set) != success {
			return false
		}
		b.listener.gpus = map[handle]devices.Device{}
	}
	for _, gpu := range lists.Filter(all, func(d devices.Device) bool { return d.Partition == nil }) {
		h, err := b.nvml.handleOf(gpu)
		if _, known := b.listener.gpus[h]; err == nil && !known && calls.register(h, eventXid, b.listener.set) == success {
			b.listener.gpus[h] = gpu
		}
	}
	return true
}

// faultsOf blames the MIG devices of the GPU instance that an event names, or else the whole GPU.
func faultsOf(e event, gpu devices.Device, all []devices.Device) []host.Fault {
	hit := []devices.Device{gpu}
	if e.GPUInstance != wholeGPU {
		hit = lists.Filter(all, func(d devices.Device) bool {
			return d.Partition != nil && d.Partition.Parent == gpu.Name &&
				d.Properties[propertyGPUInstance] == fmt.Sprint(e.GPUInstance)
		})
	}
	return lists.Map(hit, func(d devices.Device) host.Fault {
		return host.Fault{UUID: d.UUID, Problem: fmt.Sprintf("the driver reported Xid %d; see dmesg", e.Xid)}
	})
}
