// Package probe runs the back ends, each in a child process with a deadline, so that a vendor
// library that crashes, hangs or prints costs only its own kind.
//
// The children are runs of the calling program, which must therefore call ServeIfChild first in main.
// Before that, it may Register back ends of its own.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/internal/text/devicename"
)

// Options say which host to look at.
type Options struct {
	// ConfigFile is read with the config.d directory beside it.
	// Empty means /etc/davit/config.toml, which need not exist.
	ConfigFile string
	// Config takes the place of ConfigFile in Davit's own programs, which have read it already.
	// Other programs leave it nil.
	Config *config.Config
	// Root is the directory that holds the host. Empty means "/".
	Root string
	// HostRoot is what the host calls Root. Empty means the same.
	HostRoot string
	// Kinds limits the probe to these, if there are any.
	Kinds []string
	// Repair lets back ends create what is missing, such as control nodes.
	Repair bool
	// KeepModules keeps a repair from loading kernel modules.
	KeepModules bool
	// WithoutHealth is for a caller that only makes specs. Devices that are not lost may then have no Health,
	// which spares a driver dozens of calls for each.
	WithoutHealth bool
	// Listeners, if set, follows the kernel's log and uevents between probes. Without it each probe reads the whole log.
	Listeners *Listeners
}

// Prober holds one child for each kind, started at its first call and kept until Close.
// It is safe for concurrent use.
type Prober struct {
	config   *config.Config
	options  Options
	children []*child
	// overridden are the settings that have no effect, whatever the host has.
	overridden []config.Error
}

// New checks the options against the known kinds. It starts nothing.
func New(options Options) (*Prober, error) {
	if options.Config == nil {
		var err error
		if options.Config, err = config.Load(options.ConfigFile); err != nil {
			return nil, err
		}
	}
	if err := options.Config.CheckKinds(BuiltIn()); err != nil {
		return nil, err
	}
	root, err := filepath.Abs(cmp.Or(options.Root, "/"))
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the root %s is not a directory; check --root", root)
	}
	options.Root = root
	options.HostRoot = filepath.Clean(cmp.Or(options.HostRoot, root))
	if !filepath.IsAbs(options.HostRoot) {
		return nil, fmt.Errorf("the host root %s is not an absolute path; check --host-root", options.HostRoot)
	}
	wanted, err := selectKinds(sources(options), options.Kinds)
	if err != nil {
		return nil, err
	}
	p := &Prober{config: options.Config, options: options, overridden: options.Config.Overridden()}
	for _, s := range wanted {
		if options.Config.Kind(s.Kind).IsEnabled() {
			p.children = append(p.children, newChild(s, options.Config))
		}
	}
	return p, nil
}

// UnknownKindError is a kind that neither Davit nor the config knows.
type UnknownKindError struct {
	kind  string
	known []string
}

func (e UnknownKindError) Error() string { return text.Unknown("kind", e.kind, e.known) }

func selectKinds(all []source, kinds []string) ([]source, error) {
	known := lists.Map(all, func(s source) string { return s.Kind })
	for _, kind := range kinds {
		if !slices.ContainsFunc(known, devicename.KindOf(kind).Is) {
			return nil, UnknownKindError{kind, known}
		}
	}
	wanted := lists.Map(kinds, devicename.KindOf)
	return lists.Filter(all, func(s source) bool {
		return len(kinds) == 0 || slices.Contains(wanted, devicename.KindOf(s.Kind))
	}), nil
}

// locate says where the kind's driver is, as Davit sees it and as the hook will.
func (s *source) locate(options Options) {
	adjust := options.Config.Kind(s.Kind)
	s.Host = host.Host{
		System:        hostfs.FS(options.Root),
		Driver:        hostfs.FS(filepath.Join(options.Root, adjust.DriverRoot)),
		Dev:           hostfs.FS(filepath.Join(options.Root, adjust.DevRoot)),
		DriverDirs:    adjust.DriverDirs,
		StateDir:      options.Config.StateDir,
		Repair:        options.Repair,
		KeepModules:   options.KeepModules,
		WithoutHealth: options.WithoutHealth,
		HostLibraries: adjust.HostLibraries != nil && *adjust.HostLibraries,
	}
	s.onHost = devices.Roots{
		System: options.HostRoot,
		Driver: cmp.Or(adjust.HostDriverRoot, filepath.Join(options.HostRoot, adjust.DriverRoot)),
		Dev:    cmp.Or(adjust.HostDevRoot, filepath.Join(options.HostRoot, adjust.DevRoot)),
	}
	if adjust.KeepsDriver() {
		s.Host.KeptDir, s.onHost.Kept = options.keptDir(s.Kind)
	}
}

// Inventory asks every back end at once. A kind that fails is listed in Failures.
func (p *Prober) Inventory(ctx context.Context) devices.Inventory {
	answers := make([]devices.Found, len(p.children))
	errs := make([]error, len(p.children))
	isAbsent := make([]bool, len(p.children))
	var group sync.WaitGroup
	for i, c := range p.children {
		group.Go(func() {
			if c.outdated.Swap(false) {
				c.close()
			}
			if isAbsent[i] = c.source.isAbsent(); !isAbsent[i] {
				answers[i], errs[i] = p.discover(ctx, c)
			}
		})
	}
	group.Wait()
	inventory := devices.Inventory{Version: devices.InventoryVersion, Devices: []devices.Device{}}
	noEffect := warnings{config: p.config}
	for _, setting := range p.overridden {
		noEffect.add(setting.Origin, setting.Message)
	}
	for i, found := range answers {
		s := p.children[i].source
		if len(found.Devices) == 0 {
			inventory.Unreached = append(inventory.Unreached, s.unreached(errs[i] != nil, isAbsent[i])...)
		}
		if errs[i] != nil {
			inventory.Failures = append(inventory.Failures, devices.FailureOf(s.Kind, errs[i]))
			continue
		}
		noEffect.checkKind(found, s)
		hidden := reduce(&found, p.config.Kind(s.Kind), func(devices.Device) bool { return true })
		inventory.Hidden = append(inventory.Hidden, hidden...)
		if len(found.Devices) > 0 {
			inventory.Devices = append(inventory.Devices, found.Devices...)
			inventory.Kinds = append(inventory.Kinds, found.Kind)
		}
	}
	inventory.Warnings = noEffect.all
	p.markFaults(inventory.Devices)
	p.markFaults(inventory.Unreached) // a driver often hangs after the fault that explains it
	p.markAllocations(inventory.Devices)
	return inventory
}

func (p *Prober) discover(ctx context.Context, c *child) (devices.Found, error) {
	found, err := discover.call(ctx, c, struct{}{})
	if err != nil || len(found.Devices) == 0 {
		return devices.Found{}, err
	}
	if err := config.CheckDeviceCount(len(found.Devices)); err != nil {
		return devices.Found{}, err
	}
	found.Kind.Rules.LogFile = p.config.Requests.LogFile
	found.Kind.Partial = c.withoutLibrary
	c.source.recall(&found)
	complete(&found, c.source, p.config.Kind(c.source.Kind))
	return found, nil
}

// Close ends the children.
func (p *Prober) Close() {
	for _, c := range p.children {
		c.close()
	}
}

// Only returns a view of some of the kinds. It shares their children, and needs no Close of its own.
func (p *Prober) Only(kinds []string) *Prober {
	wanted := lists.Map(kinds, devicename.KindOf)
	isWanted := func(c *child) bool { return slices.Contains(wanted, devicename.KindOf(c.source.Kind)) }
	return &Prober{config: p.config, options: p.options, children: lists.Filter(p.children, isWanted)}
}

// Lacks reports whether Inventory would have nothing to say of a kind, as far as a few files can tell.
// It starts no back end.
func (p *Prober) Lacks(kind string) bool {
	c, err := p.child(kind)
	// A block of the config that finds no device gets a warning.
	return err != nil || c.source.ownBlock() == nil && c.source.isAbsent() && len(c.source.remembered()) == 0
}
