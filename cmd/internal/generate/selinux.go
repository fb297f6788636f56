package generate

import (
	"bytes"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/text"
)

// SELinux's reference policy, which is Debian's, keeps what a service makes in /run to services of its sort.
// Engines may read files of the first of these types, and write those of the second.
const (
	engineConfigType  = "container_config_t"
	engineRuntimeType = "container_runtime_t"
)

// relabel lets engines read the specs.
func (d Dir) relabel() {
	// The lock file too, because an engine stops reading the directory at the first entry that it may not look at.
	own, _ := filepath.Glob(filepath.Join(text.EscapeGlob(string(d)), "*davit-*"))
	shareWithEngines(engineConfigType, append(own, string(d)))
}

// shareWithEngines gives a type to those paths that have a service's label, which other policies lack.
// New files take their directory's type.
func shareWithEngines(labelType string, paths []string) {
	const attribute = "security.selinux"
	private := []byte(":initrc_runtime_t:")
	for _, path := range paths {
		label := make([]byte, 256)
		if n, err := unix.Lgetxattr(path, attribute, label); err == nil && bytes.Contains(label, private) {
			// A policy that lacks the type confines no engine.
			_ = unix.Lsetxattr(path, attribute, bytes.Replace(label[:n], private, []byte(":"+labelType+":"), 1), 0)
		}
	}
}
