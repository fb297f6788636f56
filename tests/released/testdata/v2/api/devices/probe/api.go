package probe

import (
	"context"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
)

func BuiltIn() config.BuiltIn { panic(0) }

type Glance struct {
	State      string
	DriverLoad string
	Awaited    string
	Driverless string
}

func LimitsMemory(kind string) bool { panic(0) }

type Listeners struct {
	_ []struct{} // unexported fields, which are not comparable
}

func New(options Options) (*Prober, error) { panic(0) }

type Options struct {
	ConfigFile    string
	Config        *config.Config
	Root          string
	HostRoot      string
	Kinds         []string
	Repair        bool
	KeepModules   bool
	WithoutHealth bool
	Listeners     *Listeners
}

type Prober struct {
	_ []struct{} // unexported fields, which are not comparable
}

func (p *Prober) Kinds() []string { panic(0) }

func (p *Prober) Devices(ctx context.Context, kind string) ([]devices.Device, error) { panic(0) }

func (p *Prober) Links(ctx context.Context, among []devices.Device) ([]devices.Link, error) { panic(0) }

func (p *Prober) Measure(ctx context.Context, of []devices.Device) ([]devices.Reading, error) {
	panic(0)
}

func (p *Prober) LimitMemory(ctx context.Context, d devices.Device, cgroup string, limit devices.MemoryLimit) error {
	panic(0)
}

func (p *Prober) MemoryLimits(ctx context.Context, d devices.Device, among []string) ([]devices.LimitedCgroup, error) {
	panic(0)
}

func (p *Prober) Snapshot(ctx context.Context, kind string, w devices.Workload) error { panic(0) }

func (p *Prober) Resume(ctx context.Context, kind string, w devices.Workload) error { panic(0) }

func (p *Prober) Templates(ctx context.Context, parent devices.Device) ([]devices.Template, error) {
	panic(0)
}

func (p *Prober) GuessTemplate(ctx context.Context, parent devices.Device, name string) (devices.Template, error) {
	panic(0)
}

func (p *Prober) CreatePartitions(ctx context.Context, parent devices.Device, template string, count int) error {
	panic(0)
}

func (p *Prober) DeletePartition(ctx context.Context, parent devices.Device, partition devices.Device) error {
	panic(0)
}

func (p *Prober) Rejoin(ctx context.Context, parent devices.Device) error { panic(0) }

func (p *Prober) Mend(ctx context.Context, parent devices.Device) error { panic(0) }

func (p *Prober) Examine(ctx context.Context, kind string) ([]devices.Concern, error) { panic(0) }

func (p *Prober) Glance(kind string) Glance { panic(0) }

func (p *Prober) Inventory(ctx context.Context) devices.Inventory { panic(0) }

func (p *Prober) Close() { panic(0) }

func (p *Prober) Only(kinds []string) *Prober { panic(0) }

func ServeIfChild() { panic(0) }

type UnknownKindError struct {
	_ []struct{} // unexported fields, which are not comparable
}

func (e UnknownKindError) Error() string { panic(0) }
