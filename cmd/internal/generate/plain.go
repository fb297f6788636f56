package generate

import (
	"log/slog"
	"path"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// plainLibraryDirs between them are searched by every loader without its cache. LD_LIBRARY_PATH
// would be one directory, but would replace the image's own value, and another kind's.
var plainLibraryDirs = []string{"/usr/lib/" + elfinfo.Native().Triplet(), "/usr/lib", "/usr/lib64"}

// plain turns today's driver into ordinary mounts, with the libraries in libraryDirs or else in the usual ones.
func plain(kind devices.Kind, libraryDirs []string) (*cdi.Plain, error) {
	if len(libraryDirs) == 0 {
		libraryDirs = plainLibraryDirs
	}
	driver, err := CheckDriver(kind)
	if err != nil {
		return nil, err
	}
	out := &cdi.Plain{NodeAliases: map[string][]string{}}
	log := slog.With("kind", kind.Name)
	add := func(file resolve.File, destination string) {
		access := "ro"
		if file.Writable {
			access = "rw"
		}
		if !slices.ContainsFunc(out.Mounts, func(m *specs.Mount) bool { return m.ContainerPath == destination }) {
			out.Mounts = append(out.Mounts, &specs.Mount{
				HostPath:      path.Join(kept.RootOf(file, kind.Rules), file.RealPath),
				ContainerPath: destination,
				Options:       []string{access, "nosuid", "nodev", "bind", "rprivate"},
			})
		}
	}
	links := slices.Concat(driver.ImageLinks, kind.Rules.PlainLinks)
	for _, library := range driver.Libraries {
		// Only the hook can see whether the image has a newer copy, which a mount would cover.
		if library.General {
			log.Warn("a plain spec leaves out " + library.SONAME + ", so images need their own")
			continue
		}
		for _, name := range library.LoadNames() {
			for _, dir := range libraryDirs {
				add(library.File, dir+"/"+name)
				for _, link := range links {
					if link.Target == name {
						add(library.File, strings.Replace(link.Path, rules.LibDirVar, dir, 1))
					}
				}
			}
		}
	}
	for _, program := range driver.Programs {
		add(program, "/usr/bin/"+program.Destination)
	}
	for _, file := range driver.UnreadManifests {
		log.Warn("a plain spec leaves out the files that " + file + " lists, whatever a container asks for")
	}
	for _, file := range slices.Concat(driver.Files, driver.BehindDirLinks()) {
		// The engine follows this path at each start, and checks nothing.
		if file.Replaceable && !file.Required {
			log.Warn("a plain spec leaves out " + file.Source + ", which an unprivileged user could replace")
			continue
		}
		add(file, file.Destination)
	}
	for _, dir := range kind.Rules.NodeLinks {
		for _, link := range resolve.NodeLinks(hostfs.FS(kind.Roots.Dev), dir) {
			out.NodeAliases[link.Node] = append(out.NodeAliases[link.Node], link.Path)
		}
	}
	return out, nil
}
