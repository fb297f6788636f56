// Package ascend is the back end for Huawei's Ascend NPUs. DCMI or the CANN runtime alone
// is enough to list them, and their answers are merged where the host has both.
package ascend

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
)

// Kind is what this back end serves.
const Kind = "ascend.com/npu"

const (
	nodePrefix = "/dev/davinci"
	pciVendor  = 0x19e5
)

type backend struct {
	host host.Host
	// Either library is nil where the host lacks it.
	dcmi *dcmi
	cann *cann
	// These are by a chip's number. physicalIDs has every chip, and the other two those that each library reports.
	physicalIDs map[int]int
	places      map[int]place
	logicIDs    map[int]uint32
}

// New returns the back end of ascend.com/npu.
func New(h host.Host) devices.Backend { return &backend{host: h} }

func (*backend) Libraries() []string { return []string{dcmiName, cannName} }

// enumerate asks both libraries for their chips. A broken toolkit costs only details where DCMI works.
// A broken DCMI fails, because a spec made without it would lose the vNPUs.
func (b *backend) enumerate() (err error) {
	if b.dcmi == nil && b.cann == nil {
		b.dcmi, err = openDCMI(b.host)
		if err != nil && !errors.Is(err, dl.ErrNotFound) {
			return err
		}
		b.cann, err = openCANN(b.host)
	}
	if errors.Is(err, dl.ErrNotFound) {
		err = nil
		if b.dcmi == nil {
			return errors.New("the host has Ascend nodes but neither libdcmi.so nor CANN's libruntime.so; " +
				"install the driver, or set driver_dirs or driver_root")
		}
	}
	b.physicalIDs = b.nodeMinors()
	if b.cann != nil {
		b.logicIDs, err = b.cann.logicIDs()
		b.logicIDs = byNumber(b, b.logicIDs, func(logic uint32) int { return int(logic) })
	}
	if b.dcmi == nil {
		return err
	}
	if err != nil {
		slog.Warn(err.Error())
	}
	b.places, err = b.dcmi.places()
	if err == nil {
		b.places = byNumber(b, b.places, func(at place) int { return int(at.logic) })
	}
	return err
}

func (b *backend) Absent() bool { return len(b.host.Dev.Nodes(nodePrefix+"[0-9]*")) == 0 }

func (b *backend) Footprint() host.Footprint {
	return host.Footprint{
		Cards: b.host.Cards(pciVendor, host.AcceleratorClass),
		Nodes: []string{
			"/dev/*davinci*", "/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist", "/dev/uburma/*", "/dev/ummu/*",
		},
		Names: []string{"/sys/module/drv_*"},
		Files: append(dl.InDirs(b.host.LibraryPatterns(), dcmiName, cannName),
			driverDir+"/version.info", driverDir+"/lib64/*/*"),
	}
}

func (b *backend) Discover() (devices.Found, error) {
	var found devices.Found
	if len(b.nodeMinors()) == 0 {
		return found, nil
	}
	if err := b.enumerate(); err != nil {
		return found, err
	}
	var model string
	for _, number := range slices.Sorted(maps.Keys(b.physicalIDs)) {
		chip, vnpus, err := b.describe(number)
		if err != nil {
			return found, err
		}
		model = cmp.Or(model, chip.Model)
		found.Devices = append(append(found.Devices, chip), vnpus...)
	}
	found.Kind = b.kind(model)
	return found, nil
}
