package resolve

import (
	"maps"
	"path"
	"slices"

	"github.com/davit-project/davit/internal/sys/pathfd"
)

// Trace is the paths below a root that were asked for, whether or not they lead anywhere.
type Trace struct {
	Asked []string
	// listed are those among them whose entries were read.
	listed []string
}

func (t *Trace) ask(name string) {
	if t != nil {
		t.Asked = append(t.Asked, name)
	}
}

func (t *Trace) list(dir string) {
	if t != nil {
		t.listed = append(t.listed, dir)
	}
}

// Entries returns the few entries, by paths without symlinks, of which one changes whenever an answer in the trace does:
// each file, each symlink on the way, the first element that is missing, and each directory that was listed.
func (t *Trace) Entries(root pathfd.Root) []string {
	w := newWalker(root)
	defer w.close()
	isListed := map[string]bool{}
	for _, dir := range t.listed {
		if found, err := w.walk(dir); err == nil {
			isListed[found.path] = true
		}
	}
	entries := maps.Clone(isListed)
	w.onEntry = func(name string, info pathfd.Info, err error) {
		// A name that comes or goes changes its directory. Other directories change all day, as /etc does.
		if err == nil && !info.IsDir() || err != nil && !isListed[path.Dir(name)] {
			entries[name] = true
		}
	}
	for _, name := range t.Asked {
		_, _ = w.walk(name) // how far it gets is the answer
	}
	return slices.Sorted(maps.Keys(entries))
}
