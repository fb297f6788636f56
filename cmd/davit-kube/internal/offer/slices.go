package offer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/deviceattribute"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Unhealthy is the taint of a Sick device. It evicts nobody.
var Unhealthy = resourceapi.DeviceTaint{Key: Driver + "/unhealthy", Effect: resourceapi.DeviceTaintEffectNoSchedule}

// Slices describes the devices on offer and the Sick ones, in as many slices as the API needs.
func Slices(all []Device) []resourceslice.Slice {
	described := lists.Map(lists.Filter(all, func(d Device) bool { return d.Withheld == "" || d.Sick }), describe)
	size := resourceapi.ResourceSliceMaxDevices
	if slices.ContainsFunc(all, func(d Device) bool { return d.Sick }) {
		size = resourceapi.ResourceSliceMaxDevicesWithAdvancedFeatures
	}
	var out []resourceslice.Slice
	for chunk := range slices.Chunk(described, size) {
		out = append(out, resourceslice.Slice{Devices: chunk})
	}
	return out
}

// describe leaves out what the driver does not report. A partition is where its parent is.
func describe(entry Device) resourceapi.Device {
	d := entry.Device
	parent := entry.Parent
	vendor, class, _ := strings.Cut(d.Kind, "/")
	words := map[resourceapi.QualifiedName]string{
		"vendor": vendor, "class": class, "name": d.Name, "uuid": d.UUID, "linkGroup": entry.linkGroup,
		"resourceName":  entry.Resource,
		"model":         cmp.Or(d.Model, parent.Model),
		"driverVersion": cmp.Or(d.DriverVersion, parent.DriverVersion),
	}
	if pci := cmp.Or(d.PCI, parent.PCI); pci != nil {
		words["pciAddress"] = pci.Address
		words[deviceattribute.StandardDeviceAttributePCIeRoot] = pci.Root
	}
	if p := d.Partition; p != nil {
		words["parent"] = entry.Ref.Whole
		words["partitionType"] = p.Type
		words["template"] = p.Template
	}
	out := resourceapi.Device{Name: entry.Ref.Name}
	if entry.Sick {
		out.Taints = []resourceapi.DeviceTaint{Unhealthy}
	}
	out.Attributes = map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
		"partition":  {BoolValue: new(d.Partition != nil)},
		"integrated": {BoolValue: new(entry.IsIntegrated())},
	}
	for name, value := range words {
		if value != "" {
			out.Attributes[name] = resourceapi.DeviceAttribute{StringValue: new(fit(value))}
		}
	}
	if numa := cmp.Or(d.NUMANode, parent.NUMANode); numa != nil {
		out.Attributes["numaNode"] = resourceapi.DeviceAttribute{IntValue: new(int64(*numa))}
	}
	if d.MemoryBytes > 0 && d.MemoryBytes <= math.MaxInt64 {
		out.Capacity = map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{
			Memory: memoryOf(entry),
		}
		if entry.InParts {
			out.AllowMultipleAllocations = new(true)
		}
	}
	return out
}

// Memory is the name of a device's capacity.
const Memory resourceapi.QualifiedName = "memory"

// shareStep is what a share of memory is rounded up to.
const shareStep = config.LeastMemoryLimit

// ShareableBytes is all that claims can have of a device that is offered in parts.
func (d Device) ShareableBytes() uint64 { return d.Device.MemoryBytes / shareStep * shareStep }

// memoryOf gives all of it to a claim that asks for no amount.
func memoryOf(d Device) resourceapi.DeviceCapacity {
	amount := func(bytes uint64) *resource.Quantity { return resource.NewQuantity(int64(bytes), resource.BinarySI) }
	if !d.InParts {
		return resourceapi.DeviceCapacity{Value: *amount(d.Device.MemoryBytes)}
	}
	return resourceapi.DeviceCapacity{Value: *amount(d.ShareableBytes()), RequestPolicy: &resourceapi.CapacityRequestPolicy{
		Default:    amount(d.ShareableBytes()),
		ValidRange: &resourceapi.CapacityRequestPolicyRange{Min: amount(shareStep), Step: amount(shareStep)},
	}}
}

// fit makes a driver's text a valid value: one bad value would cost the whole slice.
// Values that are cut end in a hash, so that different ones stay different.
func fit(value string) string {
	const limit = resourceapi.DeviceAttributeMaxValueLength
	value = text.Line(value)
	if len(value) <= limit {
		return value
	}
	hash := sha256.Sum256([]byte(value))
	tail := fmt.Sprintf("~%x", hash[:4])
	return strings.ToValidUTF8(value[:limit-len(tail)], "") + tail
}
