package engines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/files"
)

// maxFileSize is far above any real config: containerd's full default one has under 20 KiB.
const maxFileSize = 1 << 20

// content is the state of a file, which need not exist.
type content struct {
	data   []byte
	exists bool
}

func readFile(path string) (content, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return content{}, fmt.Errorf("%s is not a regular file; name the config file itself", path)
	}
	data, err := files.Read(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return content{}, fmt.Errorf("%s is a link to %s, which does not exist", path, target)
		}
		return content{}, nil
	}
	return content{data, true}, err
}

// WriteFile replaces what path points to, and keeps its mode, owner, ACL and SELinux label.
func WriteFile(path string, data []byte) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return files.Write(path, data, 0o644)
	} else if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return files.WriteWith(realPath(path), data, func(f *os.File) error {
		// In this order, because a change of owner clears the set-ID bits, and one of mode changes the ACL.
		if err := f.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
		if err := f.Chmod(info.Mode()); err != nil {
			return err
		}
		return copyAttributes(path, f)
	})
}

func copyAttributes(from string, to *os.File) error {
	const kernelLimit = 64 << 10
	buffer := make([]byte, kernelLimit)
	n, err := unix.Listxattr(from, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return err
	}
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		// IMA and EVM sign the old content.
		if name == "" || name == "security.ima" || name == "security.evm" {
			continue
		}
		n, err := unix.Getxattr(from, name, buffer)
		if err == nil {
			err = unix.Fsetxattr(int(to.Fd()), name, buffer[:n], 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			return os.NewSyscallError("keep attribute "+name, err)
		}
	}
	return nil
}

// missingDirs lists the directories that writing path would make, the deepest first.
func missingDirs(path string) (dirs []string) {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return dirs
		}
		dirs = append(dirs, dir)
	}
}

// realPath gives a file one name, however it was reached, even before it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}
