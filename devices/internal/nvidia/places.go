package nvidia

import (
	"path"
	"slices"

	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

const (
	// managedDir is where managed clusters keep the driver. CUDA's images have its lib64 in LD_LIBRARY_PATH.
	managedDir = "/usr/local/nvidia"
	// NixOS has trees of symlinks into its store: one for graphics drivers, and one for the rest of the system.
	nixGraphics = "/run/opengl-driver"
	nixSystem   = "/run/current-system"
	cudaName    = "libcuda.so.1"
)

// Debian keeps the driver below its library directory for this architecture.
var (
	multiarchDir    = "/usr/lib/" + elfinfo.Native().Triplet()
	debianDriverDir = multiarchDir + "/nvidia/current"
)

// libraryDirs are where some systems keep what others put in the usual directories. Their loader's cache may lack them.
var libraryDirs = []string{
	debianDriverDir, managedDir + "/lib64", "/lib64", wslLibraries,
	"/home/kubernetes/bin/nvidia/lib64", // GKE
	"/var/lib/nvidia/lib64",             // Container-Optimized OS
	nixGraphics + "/lib",
	"/opt/nvidia/current/usr/lib64",                    // Flatcar
	"/usr/lib/nvidia/tesla",                            // Bottlerocket
	"/usr/local/glibc/usr/lib", "/usr/local/glibc/lib", // Talos
	multiarchDir + "/nvidia", // Jetson
}

// programDirs are where Flatcar and Bottlerocket keep the programs, away from the libraries.
var programDirs = []string{"/opt/bin", "/usr/libexec/nvidia/tesla/bin"}

// places are the directories, as patterns, in which this host has the driver. Each costs every container's start
// a look, so an ordinary host has only libraries.
type places struct {
	libraries, libraries32, programs []string
	// prefixes have the rest of the driver below them, as in bin, share and firmware.
	prefixes []string
}

func (b *backend) findLibrary(name string) (string, bool) {
	return dl.Find(b.host.Driver, b.host.Configured(name), libraryDirs...)
}

func (b *backend) places() places {
	root := b.host.Driver
	configured := root.Glob(b.host.DriverDirs...)
	p := places{libraries: b.host.LibraryDirs(), programs: configured, prefixes: slices.Clone(configured)}
	for _, dir := range b.driverDirs() {
		p.libraries = append(p.libraries, dir)
		if prefix := path.Dir(dir); prefix != "/usr" && slices.Contains(words("lib lib64"), path.Base(dir)) {
			p.prefixes = append(p.prefixes, prefix)
		}
	}
	if smi := root.Resolve(nixSystem + "/sw/bin/nvidia-smi"); smi != "" {
		// The programs in bin are patched to need the store's C library. origBin has them as NVIDIA built them.
		output := path.Dir(path.Dir(smi))
		p.programs = append(p.programs, output+"/origBin")
		p.prefixes = append(p.prefixes, output, nixSystem)
		p.libraries32 = []string{nixGraphics + "-32/lib"}
	}
	hasSMI := func(dir string) bool { return root.Exists(dir + "/nvidia-smi") }
	p.programs = slices.Concat(p.programs, lists.Filter(programDirs, hasSMI), text.JoinEach(p.prefixes, "bin"))
	return places{patterns(p.libraries), p.libraries32, patterns(p.programs), patterns(p.prefixes)}
}

// driverDirs are the directories that hold the driver today, and the distribution's own library directory,
// between which a driver moves when it comes from another source.
func (b *backend) driverDirs() []string {
	root := b.host.Driver
	var dirs []string
	for _, name := range []string{libraryName, cudaName} {
		found, ok := b.findLibrary(name)
		if !ok {
			continue
		}
		dir := path.Dir(found)
		file := root.Resolve(found)
		// A directory of the driver's own keeps its name, because that may be a symlink to the current version.
		if slices.Contains(dl.UsualDirs(), dir) || !root.Exists(path.Join(dir, path.Base(file))) {
			dir = path.Dir(file)
		}
		dirs = append(dirs, dir)
	}
	if root.Exists(multiarchDir) {
		dirs = append(dirs, multiarchDir, debianDriverDir)
	}
	slices.Sort(dirs)
	return dirs
}

// filesBelowPrefixes are those that have no usual place for a prefix to stand in for.
func (p places) filesBelowPrefixes(version string) []rules.Search {
	if len(p.prefixes) == 0 {
		return nil
	}
	modules := words("drivers/nvidia_drv.so extensions/libglxserver_nvidia.so extensions/libglxserver_nvidia.so." + version)
	return []rules.Search{
		{Type: rules.RegularFile, Dirs: p.libraries, Into: "/usr/share/nvidia", Names: words("nvoptix.bin")},
		{
			Type: rules.RegularFile, Dirs: text.JoinEach(p.prefixes, "lib64/xorg/modules", "lib/xorg/modules"),
			Into: "/usr/lib/xorg/modules", Names: modules,
		},
	}
}

// patterns returns a glob for each distinct path, which matches that path alone.
func patterns(paths []string) []string { return lists.Union(lists.Map(paths, text.EscapeGlob)) }
