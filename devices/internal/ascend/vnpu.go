package ascend

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
)

// Patterns for the models of each family.
const (
	family310P  = "Ascend310P"
	family910A3 = "Ascend910_93"
	family910B  = `Ascend910B\d`
	family910   = `Ascend910(A|B|Pro.*|Premium.*)?$`
)

// families lists templates, because no call does. The first family that fits a model counts.
var families = []struct{ model, templates string }{
	{family310P, "vir01 vir02 vir02_1c vir04 vir04_3c vir04_3c_ndvpp vir04_4c_dvpp"},
	{family910A3, "vir05_1c_16g vir06_1c_16g vir10_3c_32g vir12_3c_32g"},
	{family910B, "vir03_1c_8g vir05_1c_8g vir05_1c_16g vir06_1c_16g " +
		"vir10_3c_16g vir10_3c_16g_nm vir10_3c_32g vir10_4c_16g_m vir12_3c_32g"},
	{family910, "vir01 vir02 vir04 vir08 vir16"},
}

// A name states its share of the nominal memory, a multiple of stepGiB, of which the driver keeps some.
const stepGiB = 8

// vnpus returns a chip's partitions, and notes in the chip that it has them or could.
func (b *backend) vnpus(chip *devices.Device, at place) ([]devices.Device, error) {
	var total totalResource
	// Chips and drivers without vNPUs refuse in several ways, so only the nodes tell a fault from that.
	if s := askVNPU(b.dcmi, at, queryTotal, &total); s != success {
		if s != notSupported && !chip.Lost() && len(b.host.Dev.Nodes("/dev/vdavinci[0-9]*")) > 0 {
			return nil, fmt.Errorf("cannot list the vNPUs of chip %s: %w", chip.Name, s)
		}
		return nil, nil
	}
	if _, known := chip.Properties["vectorCores"]; !known {
		setCount(chip, "vectorCores", int64(total.Compute.VectorCores))
	}
	if b.dcmi.canSplit {
		chip.Abilities = slices.Insert(chip.Abilities, 0, devices.CanPartition)
	}
	var found []devices.Device
	for _, id := range dl.Filled(total.IDs[:], total.Count) {
		info := vnpuInfo{ID: id}
		if s := askVNPU(b.dcmi, at, queryOne, &info); s != success {
			return nil, fmt.Errorf("cannot read vNPU %d of chip %s: %w", id, chip.Name, s)
		}
		number := fmt.Sprint(id)
		node := "/dev/vdavinci" + number
		vnpu := devices.Device{
			Name: chip.Name + ":" + number, Aliases: []string{"v" + number},
			Model: chip.Model, NUMANode: chip.NUMANode, Health: chip.Health,
			MemoryBytes: info.Compute.MemoryMiB << 20, ComputeUnits: int(info.Compute.AICores),
			Partition: &devices.Partition{
				Parent: chip.Name, Type: "vnpu", Template: dl.String(info.Template[:]), ID: number,
				Busy: info.InContainer != 0,
			},
		}
		// The minor of a vNPU's node is its ID.
		isItsNode := func(name string) bool {
			own, _ := b.host.Dev.Node(name)
			return !own.Block && own.Minor == id
		}
		if own, exists := lists.Find(b.host.Dev.Nodes(node, "/dev/vdavinci[0-9]*"), isItsNode); exists {
			vnpu.Nodes = []string{own}
			vnpu.ContainerPaths = map[string]string{own: nodePrefix + number}
		} else {
			vnpu.Health = host.Withheld(node + " is missing")
		}
		found = append(found, vnpu)
	}
	chip.Split = len(found) > 0
	return found, nil
}

func (b *backend) placeOf(chip devices.Device) (place, error) {
	if b.places == nil {
		if err := b.enumerate(); err != nil {
			return place{}, err
		}
	}
	at, ok := b.places[*chip.Index]
	if !ok {
		return at, fmt.Errorf("DCMI no longer reports chip %s; see `npu-smi info`", chip.Name)
	}
	return at, nil
}

func (b *backend) Templates(chip devices.Device) ([]devices.Template, error) {
	at, err := b.placeOf(chip)
	if err != nil {
		return nil, err
	}
	var free freeResource
	if s := askVNPU(b.dcmi, at, queryFree, &free); s != success {
		return nil, s
	}
	var total totalResource
	if s := askVNPU(b.dcmi, at, queryTotal, &total); s != success {
		return nil, s
	}
	for _, family := range families {
		if regexp.MustCompile(family.model).MatchString(chip.Model) {
			return fit(strings.Fields(family.templates), free.Compute, total.Compute, chip), nil
		}
	}
	return nil, nil
}

// fit estimates from the names how many of each template the free resources hold. The driver has the last word.
func fit(names []string, free, total computeResource, chip devices.Device) []devices.Template {
	// templateName states AI cores, then maybe AI CPUs and GiB.
	templateName := regexp.MustCompile(`^vir(\d+)(?:_(\d+)c)?(?:_(\d+)g)?`)
	var templates []devices.Template
	for _, name := range names {
		stated := templateName.FindStringSubmatch(name)
		// What the name does not state is 0.
		cores, _ := strconv.Atoi(stated[1])
		cpus, _ := strconv.Atoi(stated[2])
		gib, _ := strconv.Atoi(stated[3])
		if gib > 0 && !divides(cores, gib, chip) {
			continue
		}
		fits := int(free.AICores) / cores
		if cpus > 0 {
			fits = min(fits, int(free.AICPUs)/cpus)
		}
		if gib > 0 {
			nominalGiB := int(math.Round(float64(free.MemoryMiB)/1024/stepGiB)) * stepGiB
			fits = min(fits, nominalGiB/gib)
		}
		templates = append(templates, devices.Template{
			Name: name, ComputeUnits: cores, MemoryBytes: uint64(gib) << 30, Fits: &fits,
			Takes: devices.Shares{
				Compute: share(cores, float64(total.AICores)),
				CPUs:    share(cpus, float64(total.AICPUs)),
				Memory:  share(gib, math.Ceil(float64(total.MemoryMiB)/1024/stepGiB)*stepGiB),
			},
		})
	}
	return templates
}

// share is 0 where the driver does not tell the whole.
func share(part int, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / whole
}

// divides reports whether a template is the same share of a chip's cores as of its memory.
// One family has chips of several sizes, each with its own templates.
func divides(cores, gib int, chip devices.Device) bool {
	usable := chip.ComputeUnits - chip.ComputeUnits%2 // an odd core is a spare
	chipGiB := int(chip.MemoryBytes >> 30)
	nominalGiB := gib * usable / cores
	return usable == 0 || usable%cores == 0 && (chipGiB == 0 || nominalGiB >= chipGiB && nominalGiB < chipGiB*3/2)
}

func (b *backend) CreatePartitions(chip devices.Device, template string, _ int) error {
	at, err := b.placeOf(chip)
	if err != nil {
		return err
	}
	request := vnpuRequest{ID: anyID, Group: anyID}
	if copy(request.Template[:], template) == len(request.Template) {
		return fmt.Errorf("a template's name has at most %d characters", len(request.Template)-1)
	}
	return b.dcmi.create(at, &request, new(vnpuCreated), 0, 0).err()
}

func (b *backend) DeletePartition(chip, vnpu devices.Device) error {
	at, err := b.placeOf(chip)
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(vnpu.Partition.ID, 10, 32)
	if err != nil {
		return err
	}
	return b.dcmi.destroy(at, uint32(id), 0, 0, 0).err()
}
