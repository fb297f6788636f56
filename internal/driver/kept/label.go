package kept

import "golang.org/x/sys/unix"

const labelAttribute = "security.selinux"

// labelOf returns a file's SELinux label. It is nil on a host without SELinux.
func labelOf(file string) []byte {
	label := make([]byte, 256)
	n, err := unix.Getxattr(file, labelAttribute, label)
	if err != nil {
		return nil
	}
	return label[:n]
}

// copyLabel labels a symlink itself.
func copyLabel(from, to string) {
	if label := labelOf(from); label != nil {
		_ = unix.Lsetxattr(to, labelAttribute, label, 0) // where the policy forbids it, the hook takes the host's files
	}
}
