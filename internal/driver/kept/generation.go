package kept

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Names in a kind's directory, and in a generation.
const (
	currentLink = "current"
	lockFile    = "lock"

	rootDir     = "root"
	homeDir     = "home"
	firmwareDir = "firmware"
	indexFile   = "index.json"
	filesFile   = "files.json"
)

// format is the version of a generation. One of another version counts as none, and is replaced.
const format = 1

const maxIndexBytes = 16 << 20

// index is the outcome of one look at the host.
type index struct {
	Format int
	// Root is the driver's, below the system's. Files of another root are another driver's.
	Root string
	Boot string
	// Rules stands for all that decides which files are found.
	Rules    stamp
	Driver   resolve.Driver
	Outdated string `json:",omitempty"`
	// Watched are the host's entries that the outcome depends on. Host stands for them, and Own for the generation.
	Watched   []string
	Host, Own stamp
}

// record is what files.json has for each file, by its RealPath.
type record struct {
	// Content stands for the kept file, and Origin for the host's file that it was made from.
	Content, Origin stamp
}

// generation is one that is open. A nil one is closed.
type generation struct {
	pathfd.Root
	index
	rules rules.Rules
}

var errNoExec = errors.New("its file system is mounted noexec")

// openCurrent returns the generation of the running version.
func openCurrent(r rules.Rules, version string) (*generation, error) {
	if r.Keep == "" {
		return nil, unix.ENOENT
	}
	dir, err := resolve.OpenOwn(path.Join(r.Keep, currentLink))
	if err != nil {
		return nil, err
	}
	g := &generation{Root: dir, rules: r}
	err = g.read(indexFile, &g.index)
	switch {
	case err != nil:
	case g.Format != format || g.Driver.Version != version || g.index.Root != rootOf(r) || slices.Contains(g.Driver.Libraries, nil):
		err = unix.ENOENT
	case isNoExec(dir.FD):
		err = errNoExec
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return g, nil
}

func (g *generation) read(name string, value any) error {
	data, err := g.ReadFile(name, maxIndexBytes)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

func (g *generation) close() {
	if g != nil {
		g.Close()
	}
}

// isNoExec matters because a bind mount inherits that, and no library would load.
func isNoExec(fd pathfd.FD) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(fd), &stat) == nil && stat.Flags&unix.ST_NOEXEC != 0
}

func rootOf(r rules.Rules) string {
	below, _ := filepath.Rel(cmp.Or(r.SysRoot, "/"), cmp.Or(r.Root, "/")) // both are absolute
	return below
}

func bootOf(r rules.Rules) string { return hostfs.FS(r.SysRoot).BootID() }

func rulesStamp(r rules.Rules) stamp {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // fails only for a bad pointer
	hash := fnv.New64a()
	fmt.Fprintln(hash, r.Kind, *r.Version, r.Companions, r.Libraries, r.Libraries32, r.NeededDirs, r.Programs, r.Files,
		r.Links, r.Beside, r.Exclude, unix.ByteSliceToString(kernel.Release[:]))
	return stamp(hash.Sum64())
}

// isFresh reports whether a new look at the host would find what this generation has.
func (g *generation) isFresh() bool {
	return g.Rules == rulesStamp(g.rules) && g.Host == hostStamp(g.rules.Root, g.Watched) && g.Own == g.ownStamp() &&
		(!hasKeptFiles(&g.Driver) || g.Boot == bootOf(g.rules))
}

func hasKeptFiles(driver *resolve.Driver) bool {
	return slices.ContainsFunc(driver.All(), func(f *resolve.File) bool { return f.Kept })
}

// ownStamp covers each file's content, and the entries of the directories that containers get.
func (g *generation) ownStamp() (s stamp) {
	for _, file := range g.Driver.All() {
		info, _ := g.StatEntry(rootDir + file.RealPath)
		s = s.withContent(info)
	}
	for _, dir := range keptDirs {
		info, _ := g.StatEntry(homeDir + "/" + dir)
		s = s.with(info)
	}
	return s
}

// driver returns what the index has. It takes the generation over.
func (g *generation) driver() (*Driver, error) {
	root, err := g.Dir(rootDir)
	if err != nil {
		return nil, err
	}
	g.Driver.Attach(pathfd.Root{FD: root})
	return &Driver{Driver: &g.Driver, Outdated: g.Outdated, rules: g.rules, laidOut: g}, nil
}

// records are empty if they cannot be read, so that every file counts as changed.
func (g *generation) records() (all map[string]record) {
	if g.read(filesFile, &all) != nil {
		return nil
	}
	return all
}

// changedLibrary returns the name of a library that is no longer as it was kept, or "".
func (g *generation) changedLibrary(records map[string]record) string {
	changed, found := lists.Find(g.Driver.Libraries, func(l *resolve.Library) bool { return !g.isIntact(l.RealPath, records) })
	if !found {
		return ""
	}
	return changed.Name
}

// isIntact is false for a file that was written in place, through any of its hard links.
func (g *generation) isIntact(realPath string, records map[string]record) bool {
	info, err := g.StatEntry(rootDir + realPath)
	return err == nil && records[realPath].Content == stamp(0).withContent(info)
}

// Root returns the directory that has the running version's files at the paths that they had on the host, or "".
// It needs only the rules' roots, Keep and Version.
func Root(r rules.Rules) hostfs.FS {
	current, _ := openRunning(r)
	defer current.close()
	if current == nil || current.changedLibrary(current.records()) != "" {
		return ""
	}
	return hostfs.FS(path.Join(r.Keep, currentLink, rootDir))
}

func openRunning(r rules.Rules) (*generation, error) {
	version, err := resolve.RunningVersion(r)
	if err != nil {
		return nil, err
	}
	keepable, _ := split(r)
	return openCurrent(keepable, version)
}
