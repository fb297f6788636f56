package dl

import (
	"os"
	"path"
	"slices"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
)

// UsualDirs are the directories where distributions keep native libraries.
func UsualDirs() []string {
	triplet := elfinfo.Native().Triplet()
	return []string{
		"/usr/lib/" + triplet, "/usr/lib64", "/usr/lib", "/lib/" + triplet, "/lib64", "/lib",
		"/usr/local/lib", "/usr/local/lib64",
	}
}

// InDirs returns the patterns for these names in dirs and in the usual directories.
func InDirs(dirs []string, names ...string) []string {
	return text.JoinEach(slices.Concat(dirs, UsualDirs()), names...)
}

// Find returns the path below root of a native library: from root's own loader cache, then from
// dirs, then from the usual directories. An absolute name is taken as it is.
func Find(root hostfs.FS, name string, dirs ...string) (string, bool) {
	candidates := []string{name}
	if !path.IsAbs(name) {
		data, _ := os.ReadFile(root.Path(ldcache.Path))
		cache, _ := ldcache.Parse(data) // the loader also passes over a cache that is missing or damaged
		candidates = append(cache.Lookup(name, ldcache.FlagsFor(elfinfo.Native())), InDirs(dirs, name)...)
	}
	for _, candidate := range candidates {
		if !root.Exists(candidate) {
			continue
		}
		// A damaged file counts as found, so that loading reports it and a good spec stays.
		if library, err := describe(root.Path(candidate)); err != nil || library.Machine == elfinfo.Native() {
			return candidate, true
		}
	}
	return "", false
}

func describe(file string) (elfinfo.Library, error) {
	f, err := os.Open(file)
	if err != nil {
		return elfinfo.Library{}, err
	}
	defer f.Close()
	return elfinfo.ReadWithNeeded(f)
}
