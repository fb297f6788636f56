package generate

import (
	"bytes"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/text"
)

// relabel lets engines read the specs under SELinux's reference policy, which is Debian's. That keeps what a service
// makes in /run to services of its sort. New files take the directory's type.
// Other policies have no such label.
func (d Dir) relabel() {
	const attribute = "security.selinux"
	private := []byte(":initrc_runtime_t:")
	shared := []byte(":container_config_t:")
	// The lock file too, because an engine stops reading the directory at the first entry that it may not look at.
	own, _ := filepath.Glob(filepath.Join(text.EscapeGlob(string(d)), "*davit-*"))
	for _, path := range append(own, string(d)) {
		label := make([]byte, 256)
		if n, err := unix.Lgetxattr(path, attribute, label); err == nil && bytes.Contains(label, private) {
			// A policy that lacks the type confines no engine.
			_ = unix.Lsetxattr(path, attribute, bytes.Replace(label[:n], private, shared, 1), 0)
		}
	}
}
