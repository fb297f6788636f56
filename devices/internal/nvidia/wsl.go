package nvidia

import "github.com/davit-project/davit/devices/rules"

const (
	// wslNode serves all GPUs, so a variable chooses among them.
	wslNode      = "/dev/dxg"
	wslLibraries = "/usr/lib/wsl/lib"
)

func (b *backend) isWSL() bool { return b.host.Dev.Exists(wslNode) }

// wslRules brings the libraries that Windows provides. They find the real driver in its store through
// libdxcore. The store's directory changes its name with each update, so all stores go in, read-only.
func wslRules() rules.Rules {
	dirs := []string{wslLibraries}
	return rules.Rules{
		Libraries:  []rules.Search{{Dirs: dirs, Names: []string{"*.so*"}, Required: true}},
		Programs:   []rules.Search{{Dirs: dirs, Names: []string{"nvidia-smi"}}},
		Files:      []rules.Search{{Dirs: []string{"/usr/lib/wsl"}, Names: []string{"drivers"}}},
		Links:      []rules.Link{{Path: "libcuda.so", Target: "libcuda.so.1"}},
		PlainLinks: plainLinks,
	}
}
