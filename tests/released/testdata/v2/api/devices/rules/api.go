package rules

func Decode(encoded string) (Rules, error) { panic(0) }

func Dir(kind string) string { panic(0) }

type Facts struct {
	Nodes  []string
	Values map[string]string
}

type FileType string

const Folder FileType = "folder"

const Format = 1

const KernelVar = "{kernel}"

const LibDirVar = "{libdir}"

const LimitFormat = 3

type Limiter struct {
	Library    string
	MemoryEnv  string
	MemoryUnit uint64
	ComputeEnv string
}

type Link struct {
	Path   string
	Target string
}

const ManifestFormat = 2

type Manifests struct {
	Dir     string
	Names   []string
	Witness string
}

type MemoryLimit struct {
	DefaultBytes uint64
	MaxBytes     uint64
	Nodes        []string
}

type Newer struct {
	Dir     string
	Library string
	Note    string
	NoteKey string
	Above   string
}

type NodeMask struct {
	Prefix string
	Path   string
	Text   string
}

const RegularFile FileType = "file"

type Rewrite struct {
	Path string
	From string
	To   string
}

type Rules struct {
	Format      int
	Kind        string
	Root        string
	SysRoot     string
	DevRoot     string
	Version     *Version
	Companions  []string
	Libraries   []Search
	Libraries32 []Search
	NeededDirs  []string
	StaleDirs   []string
	PlainLinks  []Link
	Programs    []Search
	Files       []Search
	Links       []Link
	Manifests   *Manifests
	Exclude     []string
	NodeLinks   []string
	NodeMasks   []NodeMask
	Rewrites    []Rewrite
	Newer       *Newer
	CheckLists  bool
	LogFile     string
	MemoryLimit *MemoryLimit
	RequestEnv  string
	Groups      map[string][]string
	Facts       []Facts
	Limiter     *Limiter
}

func (r Rules) Encode() (string, error) { panic(0) }

type Search struct {
	Dirs     []string
	Names    []string
	Into     string
	As       string
	Required bool
	Writable bool
	Type     FileType
	General  bool
}

func Slug(kind string) string { panic(0) }

const Socket FileType = "socket"

const UnlimitedEnv = "DAVIT_UNLIMITED"

type Version struct {
	File    string
	Witness string
}

const VersionVar = "{version}"
