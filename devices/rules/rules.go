// Package rules is the stored format that tells the hook which driver files a kind needs.
//
// A spec holds rules, not results: the hook resolves them against the host at each start,
// so they outlive a driver upgrade. Every later hook reads every earlier Format.
package rules

import (
	"math/bits"
	"strconv"
)

// Format is the version that this release writes, wherever that is enough.
const Format = 1

// ManifestFormat is the version of rules that have Manifests or Newer.Above. A hook skips
// fields that it does not know, so only this number keeps an older one from giving half a driver.
const ManifestFormat = 2

// LimitFormat is the version of rules that have a MemoryLimit, which an older hook would not enforce.
const LimitFormat = 3

// Placeholders that paths and patterns may hold.
const (
	VersionVar = "{version}" // the running driver's version
	KernelVar  = "{kernel}"  // the running kernel's release
	LibDirVar  = "{libdir}"  // the image's own library directory; only at the start of a path of the image
)

// Rules describes one kind's driver. Paths are absolute and, unless noted, below Root.
type Rules struct {
	Format int    `json:"format"`
	Kind   string `json:"kind"`
	// Root, DevRoot and SysRoot hold the driver's files, /dev and /sys. Empty means "/".
	Root    string   `json:"root,omitempty"`
	SysRoot string   `json:"sysRoot,omitempty"`
	DevRoot string   `json:"devRoot,omitempty"`
	Version *Version `json:"version,omitempty"`
	// Keep, a path on the host, is the directory in which the running version's files are kept. It needs Version.
	Keep string `json:"keep,omitempty"`

	// Companions are libraries, spelled like Version's Witness, that a driver may lack.
	// One that is installed must be whole and have the running version.
	Companions []string `json:"companions,omitempty"`

	// Libraries become loadable by SONAME, and appear in the image's library directory and at their own paths.
	Libraries []Search `json:"libraries,omitempty"`
	// Libraries32 are searched as well for an image that can run 32-bit programs.
	Libraries32 []Search `json:"libraries32,omitempty"`
	// NeededDirs, if there are any, are searched for the libraries that Libraries and Programs
	// need in turn. Those count as General.
	NeededDirs []string `json:"neededDirs,omitempty"`
	// StaleDirs are directories of the image in which an older copy of the libraries may lie. They may hold wildcards.
	StaleDirs []string `json:"staleDirs,omitempty"`
	// PlainLinks are further paths of libraries in a spec without the hook, for programs that would ask the loader's cache.
	PlainLinks []Link `json:"plainLinks,omitempty"`
	// Programs go on the usual PATH.
	Programs []Search `json:"programs,omitempty"`
	// Files are files, directories and sockets.
	Files []Search `json:"files,omitempty"`
	Links []Link   `json:"links,omitempty"`
	// Beside are names that programs look for beside a library's real file. There, each leads to
	// the path that it has beside that library on the host.
	Beside []Link `json:"beside,omitempty"`
	// Manifests are the host's own lists of further libraries, programs and files.
	Manifests *Manifests `json:"manifests,omitempty"`
	// Exclude leaves out what it matches: by name, or by path if the pattern has a slash.
	Exclude []string `json:"exclude,omitempty"`

	// NodeLinks are directories of links to nodes, such as /dev/dri/by-path. The container
	// gets those links that lead to its own nodes.
	NodeLinks []string   `json:"nodeLinks,omitempty"`
	NodeMasks []NodeMask `json:"nodeMasks,omitempty"`
	Rewrites  []Rewrite  `json:"rewrites,omitempty"`
	Newer     *Newer     `json:"newer,omitempty"`
	// CheckLists makes the hook compare list variables with the markers of the container's devices.
	CheckLists bool `json:"checkLists,omitempty"`
	// LogFile, a path on the host, gets a line for each container.
	LogFile string `json:"logFile,omitempty"`

	// MemoryLimit holds for every container, whatever it asks for.
	MemoryLimit *MemoryLimit `json:"memoryLimit,omitempty"`

	// Needs are what the host lacks at present, or a device does when it is named alone.
	Needs []Need `json:"needs,omitempty"`

	// The rest serves requests by variable.

	// RequestEnv is a variable that asks for this kind's devices.
	RequestEnv string `json:"requestEnv,omitempty"`
	// Deprecated: Nothing reads it. Every container gets the whole driver.
	Groups  map[string][]string `json:"groups,omitempty"`
	Facts   []Facts             `json:"facts,omitempty"`
	Limiter *Limiter            `json:"limiter,omitempty"`
}

// Manifests are CSV files with lines like "lib, /usr/lib/libx.so.1". They are read at each start,
// because they name versions. What they list keeps its path, and so does each symlink on the way to it.
type Manifests struct {
	Dir string `json:"dir"`
	// Names, in lower case, are those that always count. Further CSV files in Dir count on request.
	Names []string `json:"names"`
	// Witness is the SONAME of a library that they must lead to.
	Witness string `json:"witness,omitempty"`
}

// MemoryLimit is what the operator lets one container have of each device's memory.
type MemoryLimit struct {
	// DefaultBytes is the limit of a container that asks for none, and the most that a variable may ask for.
	DefaultBytes uint64 `json:"defaultBytes"`
	// MaxBytes is the most that an annotation may ask for. Zero means any amount.
	MaxBytes uint64 `json:"maxBytes,omitempty"`
	// Nodes, if there are any, restrict both to the devices that have one of these paths in the container.
	Nodes []string `json:"nodes,omitempty"`
	// Share, if set, names an amount that is handed out only once. A second container with that name is refused.
	Share string `json:"share,omitempty"`
}

// Need refuses a container that has none of some nodes, and so could not use its device.
type Need struct {
	// Node, if set, restricts it to a container with the whole device that has this path in the container.
	Node string `json:"node,omitempty"`
	// Purposes, if there are any, restrict it to a container that wants the driver for one of these.
	Purposes []string `json:"purposes,omitempty"`
	OneOf    []string `json:"oneOf,omitempty"`
	// Refusal names the cause and the fix.
	Refusal string `json:"refusal"`
}

// Limiter is a library that enforces limits from inside the workload.
type Limiter struct {
	// Library is preloaded. Files has brought it to this path.
	Library string `json:"library"`
	// MemoryEnv takes a number of MemoryUnit bytes, and ComputeEnv a percentage.
	MemoryEnv  string `json:"memoryEnv,omitempty"`
	MemoryUnit uint64 `json:"memoryUnit,omitempty"`
	ComputeEnv string `json:"computeEnv,omitempty"`
}

// MemoryBytes returns the limit that a value of MemoryEnv stands for, if it is one.
func (l Limiter) MemoryBytes(value string) (bytes uint64, isLimit bool) {
	units, err := strconv.ParseUint(value, 10, 64)
	overflow, bytes := bits.Mul64(units, max(l.MemoryUnit, 1))
	return bytes, err == nil && bytes > 0 && overflow == 0
}

// UnlimitedEnv is set, to its name, by a device for which its kind's Limiter does not work.
const UnlimitedEnv = "DAVIT_UNLIMITED"

// Version says how to learn which driver is running.
type Version struct {
	// File holds the version. It is below SysRoot.
	File string `json:"file"`
	// Witness is a library that every installed driver has, such as "libx.so.{version}".
	// Finding it only at another version means that the host awaits a reboot.
	Witness string `json:"witness,omitempty"`
}

// Search finds each of Names in Dirs. Both may hold wildcards and placeholders, and a name may
// have several elements. Where directories offer the same name, the first one wins.
//
// A file found below a directory named for the version, as with "x/{version}", brings the directory
// above that one, so that no path with a version is left in an image.
type Search struct {
	Dirs  []string `json:"dirs"`
	Names []string `json:"names"`
	// Into takes the place of the directory in the container. Without it a file keeps its path.
	// It may hold VersionVar.
	Into string `json:"into,omitempty"`
	// As takes the place of a single file's name in the container.
	As string `json:"as,omitempty"`
	// Required stops the start when nothing matches.
	Required bool `json:"required,omitempty"`
	Writable bool `json:"writable,omitempty"`
	// Type passes over matches of any other type. Empty takes them all.
	Type FileType `json:"type,omitempty"`
	// General libraries serve other programs too. The host's goes in only where the image has none, or an older one.
	General bool `json:"general,omitempty"`
	// Loader files may name a library by its path on the host, in double quotes. The container's copy names it
	// by its path there, because an image may use that directory for another word size.
	Loader bool `json:"loader,omitempty"`
}

// FileType is what a Search expects to find.
type FileType string

// The file types.
const (
	RegularFile FileType = "file"
	Folder      FileType = "folder"
	Socket      FileType = "socket"
)

// Link is a further name for a library. It is made only if that library is there.
type Link struct {
	// Path is a bare name beside the libraries, or a path in the image.
	Path string `json:"path"`
	// Target is the library's SONAME or file name.
	Target string `json:"target"`
}

// NodeMask writes a file that tells the driver which nodes the container has.
type NodeMask struct {
	// Prefix followed by a number N is the node that sets bit N.
	Prefix string `json:"prefix"`
	Path   string `json:"path"`
	// Text is the content, with "{mask}" for the mask in hex.
	Text string `json:"text"`
}

// Rewrite covers a file of the container's /proc with a copy in which From reads To.
type Rewrite struct {
	Path string `json:"path"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Newer lets an image's own user-space driver win where it is newer than the host's and fits it.
type Newer struct {
	// Dir is the directory in the image.
	Dir string `json:"dir"`
	// Library, such as "libx.so.{version}", gives the version of what is in Dir.
	Library string `json:"library"`
	// Note is an ELF note section of Library with a JSON object, whose NoteKey lists the
	// major driver versions that it fits. Without the note, a higher major version wins.
	Note    string `json:"note,omitempty"`
	NoteKey string `json:"noteKey,omitempty"`
	// Above is for a driver whose file names tell no version. NoteKey then holds
	// a version, in any letter case, which must be higher than this one.
	Above string `json:"above,omitempty"`
}

// Facts are what an image's stated requirements are compared with.
type Facts struct {
	// Nodes are those of the devices that Values describes. Empty means every device.
	Nodes  []string          `json:"nodes,omitempty"`
	Values map[string]string `json:"values"`
}
