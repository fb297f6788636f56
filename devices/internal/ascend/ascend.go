// Package ascend is the back end for Huawei's Ascend NPUs. DCMI or the CANN runtime alone
// is enough to list them, and their answers are merged where the host has both.
package ascend

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

// Kind is what this back end serves.
const Kind = "ascend.com/npu"

const nodePrefix = "/dev/davinci"

type backend struct {
	host host.Host
	// Either library is nil where the host lacks it.
	dcmi *dcmi
	cann *cann
	// places and logicIDs are each library's chips, by physical ID.
	places   map[int]place
	logicIDs map[int]uint32
}

// New returns the back end of ascend.com/npu.
func New(h host.Host) devices.Backend { return &backend{host: h} }

// enumerate asks both libraries for their chips. A broken toolkit costs only details where DCMI works.
// A broken DCMI fails, because a spec made without it would lose the vNPUs.
func (b *backend) enumerate() (err error) {
	if b.dcmi == nil && b.cann == nil {
		if b.dcmi, err = openDCMI(b.host.Driver); err != nil && !errors.Is(err, dl.ErrNotFound) {
			return err
		}
		b.cann, err = openCANN(b.host.Driver)
		if errors.Is(err, dl.ErrNotFound) {
			if err = nil; b.dcmi == nil {
				return errors.New("the host has Ascend nodes but neither libdcmi.so nor CANN's libruntime.so; install the driver, or set driver_root")
			}
		}
	}
	if b.cann != nil {
		b.logicIDs, err = b.cann.logicIDs()
	}
	if b.dcmi == nil {
		return err
	}
	if err != nil {
		slog.Warn(err.Error())
	}
	b.places, err = b.dcmi.places()
	return err
}

func (b *backend) Absent() bool { return len(b.host.Dev.Nodes(nodePrefix+"[0-9]*")) == 0 }

func (b *backend) Discover() (devices.Found, error) {
	var found devices.Found
	var physicalIDs []int
	for _, node := range b.host.Dev.Nodes(nodePrefix + "[0-9]*") {
		if id, err := strconv.Atoi(strings.TrimPrefix(node, nodePrefix)); err == nil {
			physicalIDs = append(physicalIDs, id)
		}
	}
	if len(physicalIDs) == 0 {
		return found, nil
	}
	if err := b.enumerate(); err != nil {
		return found, err
	}
	physicalIDs = slices.AppendSeq(slices.AppendSeq(physicalIDs, maps.Keys(b.places)), maps.Keys(b.logicIDs))
	slices.Sort(physicalIDs)
	var model string
	for _, id := range slices.Compact(physicalIDs) {
		chip, vnpus, err := b.describe(id)
		if err != nil {
			return found, err
		}
		model = cmp.Or(model, chip.Model)
		found.Devices = append(append(found.Devices, chip), vnpus...)
	}
	found.Kind = b.kind(model)
	return found, nil
}

func (b *backend) describe(physical int) (chip devices.Device, vnpus []devices.Device, err error) {
	node := nodePrefix + strconv.Itoa(physical)
	chip = devices.Device{
		Name: strconv.Itoa(physical), Index: new(physical), DriverVersion: b.driverVersion(),
		Access: devices.Access{Nodes: b.host.Dev.Nodes(node)}, Properties: map[string]string{"physicalID": strconv.Itoa(physical)},
	}
	at, managed := b.places[physical]
	logic, computes := b.logicIDs[physical]
	if computes {
		b.describeFromCANN(&chip, logic)
	}
	if managed {
		b.describeFromDCMI(&chip, at)
		vnpus, err = b.vnpus(&chip, at)
	}
	if !managed && !computes {
		chip.Health = lost("the driver does not report it; see `npu-smi info`")
	} else if len(chip.Nodes) == 0 {
		chip.Health = lost(node + " is missing")
	}
	return chip, vnpus, err
}

func lost(why string) *devices.Health {
	return &devices.Health{State: devices.Lost, Problems: []string{why}}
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
	if size := new(int64); c.attribute != nil && c.attribute(logic, attributeMemory, size) == 0 && *size > 0 {
		chip.MemoryBytes = uint64(*size)
	}
	if uuid := new([16]byte); c.uuid != nil && c.uuid(logic, uuid) == 0 {
		chip.UUID = dl.UUID(*uuid)
	}
	if c.busID != nil && c.busID(logic, &text[0], int32(len(text))) == 0 {
		if address, ok := host.ParsePCIAddress(dl.String(text[:])); ok {
			b.host.PlaceOnBus(chip, address)
		}
	} else if address, ok := b.addressFromBDF(uint32(c.number(logic, modulePCIe, infoID))); ok {
		b.host.PlaceOnBus(chip, address)
	}
	if state := new(int32); c.state != nil && c.state(logic, state) == 0 {
		chip.Health = devices.HealthOf(nil)
		switch *state {
		case stateException:
			chip.Health = devices.HealthOf([]string{"the runtime reports a fault"})
		case stateUnreachable:
			chip.Health = lost("the runtime cannot reach it")
		}
	}
	if c.pair != nil {
		chip.Abilities = append(chip.Abilities, devices.CanLink)
	}
}

// addressFromBDF serves older runtimes, whose answer lacks the domain. It must fit exactly one Huawei device.
func (b *backend) addressFromBDF(bdf uint32) (string, bool) {
	const pciVendor = 0x19e5
	suffix := host.PCIAddress(0, bdf>>8&0xff, bdf>>3&0x1f, bdf&7)[len("0000"):]
	matches := slices.DeleteFunc(b.host.PCIFunctions(pciVendor), func(f host.PCIFunction) bool { return !strings.HasSuffix(f.Address, suffix) })
	if bdf == 0 || len(matches) != 1 {
		return "", false
	}
	return matches[0].Address, true
}

func (b *backend) describeFromDCMI(chip *devices.Device, at place) {
	d := b.dcmi
	chip.Abilities = append(chip.Abilities, devices.CanMeasure)
	chip.Properties["logicID"] = fmt.Sprint(at.logic)
	if !d.flat {
		chip.Properties["cardID"], chip.Properties["chipID"] = fmt.Sprint(at.card), fmt.Sprint(at.slot)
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
		b.host.PlaceOnBus(chip, host.PCIAddress(p.Domain, p.Bus, p.Device, p.Function))
	}
	// The die's ID stays a name when a toolkit brings a UUID, so installing one breaks no script.
	if die, ok := getPart(d.die, at, dieVirtual); ok && die != (dieID{}) {
		id := fmt.Sprintf("%08X-%08X-%08X-%08X-%08X", die.Words[0], die.Words[1], die.Words[2], die.Words[3], die.Words[4])
		if chip.UUID == "" {
			chip.UUID = id
		} else {
			chip.Aliases = []string{id}
		}
	}
	if size, _, ok := d.memory(at); ok {
		chip.MemoryBytes = size
	}
	if health := d.healthOf(at); health != nil && (chip.Health == nil || health.State != devices.Healthy && !chip.Lost()) {
		chip.Health = health
	}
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
	const minor, absent = 1, 0xffffffff
	level, ok := get(d.health, at)
	if !ok {
		return nil
	}
	if level == absent {
		return lost("the driver cannot reach it")
	}
	var problems []string
	if level > minor {
		problem := fmt.Sprintf("alarm of level %d", level)
		var codes [128]uint32
		if count := new(int32); d.errorCodes(at, count, &codes[0], uint32(len(codes)), 0) == success {
			for _, code := range codes[:min(max(int(*count), 0), len(codes))] {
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
