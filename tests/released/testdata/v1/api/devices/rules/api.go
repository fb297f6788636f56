package rules

func (r Rules) Encode() (string, error) { panic(0) }

func Decode(encoded string) (Rules, error) { panic(0) }

func Dir(kind string) string { panic(0) }

func Slug(kind string) string { panic(0) }

const Format = 1

const (
	VersionVar = "{version}"
	KernelVar  = "{kernel}"
	LibDirVar  = "{libdir}"
)

type Rules struct {
	Format      int                 `json:"format"`
	Kind        string              `json:"kind"`
	Root        string              `json:"root,omitempty"`
	SysRoot     string              `json:"sysRoot,omitempty"`
	DevRoot     string              `json:"devRoot,omitempty"`
	Version     *Version            `json:"version,omitempty"`
	Libraries   []Search            `json:"libraries,omitempty"`
	Libraries32 []Search            `json:"libraries32,omitempty"`
	Programs    []Search            `json:"programs,omitempty"`
	Files       []Search            `json:"files,omitempty"`
	Links       []Link              `json:"links,omitempty"`
	Exclude     []string            `json:"exclude,omitempty"`
	NodeLinks   []string            `json:"nodeLinks,omitempty"`
	NodeMasks   []NodeMask          `json:"nodeMasks,omitempty"`
	Rewrites    []Rewrite           `json:"rewrites,omitempty"`
	Newer       *Newer              `json:"newer,omitempty"`
	CheckLists  bool                `json:"checkLists,omitempty"`
	LogFile     string              `json:"logFile,omitempty"`
	RequestEnv  string              `json:"requestEnv,omitempty"`
	Groups      map[string][]string `json:"groups,omitempty"`
	Facts       []Facts             `json:"facts,omitempty"`
	Limiter     *Limiter            `json:"limiter,omitempty"`
}

type Limiter struct {
	Library    string `json:"library"`
	MemoryEnv  string `json:"memoryEnv,omitempty"`
	MemoryUnit uint64 `json:"memoryUnit,omitempty"`
	ComputeEnv string `json:"computeEnv,omitempty"`
}

const UnlimitedEnv = "DAVIT_UNLIMITED"

type Version struct {
	File    string `json:"file"`
	Witness string `json:"witness,omitempty"`
}

type Search struct {
	Dirs     []string `json:"dirs"`
	Names    []string `json:"names"`
	Into     string   `json:"into,omitempty"`
	As       string   `json:"as,omitempty"`
	Required bool     `json:"required,omitempty"`
	Writable bool     `json:"writable,omitempty"`
}

type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
}

type NodeMask struct {
	Prefix string `json:"prefix"`
	Path   string `json:"path"`
	Text   string `json:"text"`
}

type Rewrite struct {
	Path string `json:"path"`
	From string `json:"from"`
	To   string `json:"to"`
}

type Newer struct {
	Dir     string `json:"dir"`
	Library string `json:"library"`
	Note    string `json:"note,omitempty"`
	NoteKey string `json:"noteKey,omitempty"`
}

type Facts struct {
	Nodes  []string          `json:"nodes,omitempty"`
	Values map[string]string `json:"values"`
}
