package ascend

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/text"
)

// describe merges what the two libraries know of one chip.
func (b *backend) describe(number int) (chip devices.Device, vnpus []devices.Device, err error) {
	node := nodePrefix + strconv.Itoa(number)
	chip = host.NewDevice(number)
	chip.DriverVersion = b.driverVersion()
	chip.Nodes = b.host.Dev.Nodes(node)
	chip.Properties["physicalID"] = strconv.Itoa(b.physicalIDs[number])
	at, managed := b.places[number]
	logic, computes := b.logicIDs[number]
	if computes {
		b.describeFromCANN(&chip, logic)
	}
	if managed {
		b.describeFromDCMI(&chip, at)
		vnpus, err = b.vnpus(&chip, at)
	}
	if len(chip.Nodes) == 0 {
		chip.Health = host.Withheld(node + " is missing")
	} else if !managed && !computes {
		chip.Health = host.Lost("the driver does not report it; see `npu-smi info`")
	}
	return chip, vnpus, err
}

func setCount(device *devices.Device, property string, count int64) {
	if count > 0 {
		device.Properties[property] = strconv.FormatInt(count, 10)
	}
}

func (b *backend) describeFromCANN(chip *devices.Device, logic uint32) {
	c := b.cann
	chip.Properties["logicID"] = fmt.Sprint(logic)
	var text [128]byte
	if c.socVersion != nil && c.socVersion(&text[0], uint32(len(text))) == 0 {
		chip.Model = dl.String(text[:])
	}
	chip.ComputeUnits = int(c.number(logic, moduleAICore, infoCoreCount))
	setCount(chip, "aiCores", int64(chip.ComputeUnits))
	setCount(chip, "cubeCores", c.number(logic, moduleAICore, infoCubeCount))
	setCount(chip, "vectorCores", c.number(logic, moduleVectorCore, infoCoreCount))
	setCount(chip, "aiCPUs", c.number(logic, moduleAICPU, infoCoreCount))
	var size int64
	if c.attribute != nil && c.attribute(logic, attributeMemory, &size) == 0 && size > 0 {
		chip.MemoryBytes = uint64(size)
	}
	var isVirtual int64
	if c.attribute != nil && c.attribute(logic, attributeVirtual, &isVirtual) == 0 {
		chip.Properties["virtual"] = strconv.FormatBool(isVirtual != 0)
	}
	var uuid [16]byte
	if c.uuid != nil && c.uuid(logic, &uuid) == 0 {
		chip.UUID = dl.UUID(uuid)
	}
	if c.busID != nil && c.busID(logic, &text[0], int32(len(text))) == 0 {
		b.host.PlaceOnBus(chip, dl.String(text[:]))
	} else {
		b.host.PlaceOnBus(chip, b.addressOfID(uint32(c.number(logic, modulePCIe, infoID))))
	}
	var state int32
	if c.state != nil && c.state(logic, &state) == 0 {
		switch state {
		case stateException:
			chip.Health = devices.HealthOf([]string{"the runtime reports a fault"})
		case stateUnreachable:
			chip.Health = host.Lost("the runtime cannot reach it")
		default:
			chip.Health = devices.HealthOf(nil)
		}
	}
	chip.Health = devices.MergeHealth(chip.Health, c.faultsOf(logic))
	if c.pair != nil {
		chip.Abilities = append(chip.Abilities, devices.CanLink)
	}
}

// addressOfID finds a PCI address for older runtimes, whose ID lacks the PCI domain. It is "" unless exactly one Huawei device fits.
func (b *backend) addressOfID(id uint32) string {
	suffix := strings.TrimPrefix(text.PCIAddressOfID(0, id), "0000")
	differs := func(f host.PCIFunction) bool { return !strings.HasSuffix(f.Address, suffix) }
	matches := slices.DeleteFunc(b.host.PCIFunctions(pciVendor), differs)
	if id == 0 || len(matches) != 1 {
		return ""
	}
	return matches[0].Address
}

func (b *backend) describeFromDCMI(chip *devices.Device, at place) {
	d := b.dcmi
	chip.Abilities = append(chip.Abilities, devices.CanMeasure)
	chip.Properties["logicID"] = fmt.Sprint(at.logic)
	if !d.flat {
		chip.Properties["cardID"] = fmt.Sprint(at.card)
		chip.Properties["chipID"] = fmt.Sprint(at.slot)
	}
	var mode int32
	if d.vnpuMode != nil && d.vnpuMode(&mode) == success && vnpuModes[mode] != "" {
		chip.Properties["vnpuMode"] = vnpuModes[mode]
	}
	if info, ok := get(d.chip, at); ok {
		if name := dl.String(info.Name[:]); name != "" && chip.Model == "" {
			chip.Model = "Ascend" + strings.TrimPrefix(name, "Ascend")
		}
		chip.ComputeUnits = cmp.Or(chip.ComputeUnits, int(info.AICores))
		setCount(chip, "aiCores", int64(chip.ComputeUnits))
	}
	// A chip that is the host's own SoC answers with zeros.
	if p, ok := get(d.pcie, at); ok && p != (pcieInfo{}) {
		b.host.PlaceOnBus(chip, text.PCIAddress(p.Domain, p.Bus, p.Device, p.Function))
	}
	// The die's ID stays a name when a toolkit brings a UUID, so installing one breaks no script.
	if die, ok := getPart(d.die, at, dieVirtual); ok && die != (dieID{}) {
		w := die.Words
		id := fmt.Sprintf("%08X-%08X-%08X-%08X-%08X", w[0], w[1], w[2], w[3], w[4])
		if chip.UUID == "" {
			chip.UUID = id
		} else {
			chip.Aliases = []string{id}
		}
	}
	if size, _, ok := d.memory(at); ok {
		chip.MemoryBytes = size
	}
	chip.Health = devices.MergeHealth(chip.Health, d.healthOf(at))
}

// memory is the HBM of a training chip, or the DDR of an inference chip.
func (d *dcmi) memory(at place) (size, used uint64, ok bool) {
	if hbm, ok := get(d.hbm, at); ok && hbm.SizeMiB > 0 {
		return hbm.SizeMiB << 20, hbm.UsedMiB << 20, true
	}
	ddr, ok := get(d.ddr, at)
	return ddr.SizeMiB << 20, (ddr.SizeMiB - min(ddr.AvailableMiB, ddr.SizeMiB)) << 20, ok && ddr.SizeMiB > 0
}

func (d *dcmi) healthOf(at place) *devices.Health {
	const absent = 0xffffffff
	level, ok := get(d.health, at)
	if !ok {
		return nil
	}
	if level == absent {
		return host.Lost("the driver cannot reach it")
	}
	var problems []string
	if level > minorAlarm {
		problem := fmt.Sprintf("alarm of level %d", level)
		var codes [128]uint32
		var count int32
		if d.errorCodes(at, &count, &codes[0], uint32(len(codes)), 0) == success {
			for _, code := range dl.Filled(codes[:], count) {
				problem += fmt.Sprintf(", code %08X", code)
			}
		}
		problems = append(problems, problem)
	}
	for _, memory := range []int32{memoryHBM, memoryDDR} {
		if ecc, ok := getPart(d.ecc, at, memory); ok && ecc.DoubleBit > 0 {
			problems = append(problems, fmt.Sprintf("%d uncorrectable ECC errors", ecc.DoubleBit))
		}
	}
	return devices.HealthOf(problems)
}
