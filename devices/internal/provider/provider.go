// Package provider is the back end for libraries with TensorFusion's accelerator ABI.
// Nothing that such a library returns is trusted to be well formed.
package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/text"
)

const maxDevices, maxMounts = 1024, 256

type backend struct {
	host    host.Host
	block   config.Provider
	library library
}

// New returns the back end of one [[provider]] block.
func New(h host.Host, block config.Provider) devices.Backend { return &backend{host: h, block: block} }

func (b *backend) Discover() (devices.Found, error) {
	var found devices.Found
	if err := b.open(); errors.Is(err, errNoHardware) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	var count uint64
	if r := b.library.count(&count); r != success && r != notFound {
		return found, b.library.failure("AccelGetDeviceCount", r)
	} else if count > maxDevices {
		return found, fmt.Errorf("%s reports %d devices, over the limit of %d; check the library",
			b.block.Library, count, maxDevices)
	}
	infos, err := fill(&b.library, "AccelGetAllDevices", b.library.devices, count, "devices")
	if err == nil && len(infos) > 0 {
		found, err = b.describeAll(infos)
	}
	if err != nil {
		return found, fmt.Errorf("%s: %w", b.block.Library, err)
	}
	return found, nil
}

func (b *backend) describeAll(infos []deviceInfo) (found devices.Found, err error) {
	for i := range infos {
		device, err := b.describe(&infos[i])
		if err != nil {
			return found, fmt.Errorf("device %d: %w", infos[i].Index, err)
		}
		for _, other := range found.Devices {
			if other.Name == device.Name || device.UUID != "" && other.UUID == device.UUID {
				return found, fmt.Errorf("two devices have the index %s or the UUID %q; fix the library",
					device.Name, device.UUID)
			}
		}
		found.Devices = append(found.Devices, device)
	}
	partitions, err := b.partitions(found.Devices)
	if err != nil {
		return found, err
	}
	found.Devices = append(found.Devices, partitions...)
	mounts, err := fill(&b.library, "AccelGetVendorMountLibs", b.library.mounts, maxMounts, "mounts")
	if err != nil {
		return found, err
	}
	found.Kind.Rules, err = mountRules(mounts)
	found.Kind.Rules.NodeLinks = []string{host.DRMLinks}
	b.addLimiter(&found)
	return found, err
}

func (b *backend) describe(info *deviceInfo) (devices.Device, error) {
	if info.Index < 0 {
		return devices.Device{}, errors.New("its index is negative; fix the library")
	}
	properties, err := propertiesOf(info)
	if err != nil {
		return devices.Device{}, err
	}
	device := devices.Device{
		Name: fmt.Sprint(info.Index), Index: new(int(info.Index)),
		UUID: dl.String(info.UUID[:]), Model: dl.String(info.Model[:]),
		DriverVersion: dl.String(info.DriverVersion[:]), FirmwareVersion: dl.String(info.FirmwareVersion[:]),
		MemoryBytes: info.MemoryBytes, ComputeUnits: int(min(info.ComputeUnits, math.MaxInt32)),
		Properties: properties, Abilities: b.abilities(info),
	}
	if node := dl.String(info.Node[:]); node != "" {
		if err := b.addNode(&device, node, node); err != nil {
			return device, err
		}
		b.host.PlaceByNode(&device, node)
	}
	if info.NUMANode >= 0 {
		device.NUMANode = new(int(info.NUMANode))
	}
	if b.block.ListEnv != "" {
		device.ListItems = []devices.ListItem{{Variable: b.block.ListEnv, Value: device.UUID}}
		if device.UUID == "" || strings.Contains(device.UUID, ",") {
			return device, fmt.Errorf("its UUID %q cannot stand in %s; remove list_env", device.UUID, b.block.ListEnv)
		}
	}
	return device, nil
}

func (b *backend) abilities(info *deviceInfo) []devices.Ability {
	// Every call addresses a device by its UUID.
	if info.UUID[0] == 0 {
		return nil
	}
	l := b.library
	return host.Abilities(map[devices.Ability]bool{
		devices.CanPartition: info.Partitions != 0 && l.assign != nil && l.remove != nil,
		devices.CanLink:      l.topology != nil,
		devices.CanMeasure:   info.Metrics != 0 && l.metrics != nil,
		devices.CanLimit:     info.HardIsolation != 0 && b.block.LimiterLibrary != "",
		devices.CanSnapshot:  info.Snapshots != 0 && l.snapshot != nil && l.resume != nil,
	})
}

// propertiesOf returns the library's own pairs, and those fixed fields that it has filled in.
func propertiesOf(info *deviceInfo) (map[string]string, error) {
	pairs, err := counted(info.Properties[:], info.PropertyCount, "properties")
	all := map[string]string{}
	set := func(key, value string) {
		if value != "" && value != "0" && value != "false" {
			all[key] = value
		}
	}
	for _, pair := range pairs {
		if key := dl.String(pair.Key[:]); key != "" {
			all[key] = dl.String(pair.Value[:])
		}
	}
	set("vendor", dl.String(info.Vendor[:]))
	set("tflops", strconv.FormatFloat(info.TFLOPS, 'g', -1, 64))
	set("pcieGeneration", fmt.Sprint(info.PCIeGeneration))
	set("pcieWidth", fmt.Sprint(info.PCIeWidth))
	set("maxPartitions", fmt.Sprint(info.MaxPartitions))
	set("maxWorkers", fmt.Sprint(info.MaxWorkers))
	set("softIsolation", fmt.Sprint(info.SoftIsolation != 0))
	set("hardIsolation", fmt.Sprint(info.HardIsolation != 0))
	set("remoting", fmt.Sprint(info.Remoting != 0))
	return all, err
}

// checkPaths refuses what is not one plain, absolute path other than the root.
func checkPaths(paths ...string) error {
	for _, p := range paths {
		if !path.IsAbs(p) || path.Clean(p) == "/" || slices.Contains(strings.Split(p, "/"), "..") ||
			strings.ContainsFunc(p, func(r rune) bool { return r < ' ' || r == '{' }) {
			return fmt.Errorf("%q is not a plain absolute path; fix the library", p)
		}
	}
	return nil
}

// addNode marks the device lost if the host lacks the node.
func (b *backend) addNode(device *devices.Device, onHost, inContainer string) error {
	if err := checkPaths(onHost, inContainer); err != nil {
		return fmt.Errorf("the node %w", err)
	}
	if _, isNode := b.host.Dev.Node(onHost); isNode {
		b.host.AddNode(&device.Access, onHost, path.Clean(inContainer))
	} else {
		device.Health = host.Withheld(path.Clean(onHost) + " is missing, or is not a device node")
	}
	return nil
}

// mountRules turns the library's list of files to mount into rules for the hook.
func mountRules(mounts []mountPath) (rules.Rules, error) {
	var r rules.Rules
	for _, mount := range mounts {
		onHost := dl.String(mount.Host[:])
		inContainer := cmp.Or(dl.String(mount.Guest[:]), onHost)
		if err := checkPaths(onHost, inContainer); err != nil {
			return r, fmt.Errorf("the mount %w", err)
		}
		onHost = path.Clean(onHost)
		inContainer = path.Clean(inContainer)
		search := exactly(onHost)
		if name := path.Base(onHost); strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") {
			// Only the name suggests a library, so it is required as a file alone.
			r.Libraries = append(r.Libraries, rules.Search{Dirs: search.Dirs, Names: search.Names})
		}
		search.Into = path.Dir(inContainer)
		if name := path.Base(inContainer); name != path.Base(onHost) {
			search.As = name
			if strings.Contains(name, ":") {
				return r, fmt.Errorf("a mount cannot be renamed to %q, which has a colon; fix the library", name)
			}
		}
		r.Files = append(r.Files, search)
	}
	return r, nil
}

// exactly requires one file, whatever wildcards its path seems to have.
func exactly(file string) rules.Search { return host.Require(text.EscapeGlob(file)) }

// addLimiter tells the hook how to pass limits on, and for which devices it may not.
func (b *backend) addLimiter(found *devices.Found) {
	if b.block.LimiterLibrary == "" {
		return
	}
	unit, _ := text.ParseBytes("1" + b.block.MemoryLimitUnit)
	found.Kind.Rules.Limiter = &rules.Limiter{
		Library: b.block.LimiterLibrary, ComputeEnv: b.block.ComputeLimitEnv,
		MemoryEnv: b.block.MemoryLimitEnv, MemoryUnit: unit,
	}
	for i, device := range found.Devices {
		if !device.Can(devices.CanLimit) {
			found.Devices[i].Env = map[string]string{rules.UnlimitedEnv: b.block.Kind + "=" + device.Name}
			maps.Copy(found.Devices[i].Env, device.Env)
		}
	}
	found.Kind.Rules.Files = append(found.Kind.Rules.Files, exactly(b.block.LimiterLibrary))
}
