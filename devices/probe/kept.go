package probe

import (
	"path/filepath"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text/devicename"
)

// keptDir returns the directory for a kind's running driver, as Davit sees it and as the hook will.
func (o Options) keptDir(kind string) (local, onHost string) {
	if o.Config == nil || o.Config.StateDir == "" {
		return "", ""
	}
	dir := filepath.Join(o.Config.StateDir, "drivers", rules.Slug(string(devicename.KindOf(kind))))
	if o.Config.HasOwnStateDir() && o.Root == o.HostRoot {
		return dir, dir
	}
	dir = below(o.Root, dir)
	return hostfs.FS(o.Root).Path(dir), filepath.Join(o.HostRoot, dir)
}

// KeptRoots says where a kind's driver may have been kept, also if the kind is gone or switched off by now.
func (p *Prober) KeptRoots(kind string) devices.Roots {
	dir, _ := p.options.keptDir(kind)
	return devices.Roots{System: p.options.Root, Kept: dir}
}
