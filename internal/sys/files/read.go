package files

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns a file of at most limit bytes as UTF-8 without a byte order mark.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	return DecodeText(data)
}

// Read returns the bytes of a file as they are, and refuses more than limit of them.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, path, limit)
}

// ReadAll returns the bytes of r as they are, and refuses more than limit of them.
func ReadAll(r io.Reader, name string, limit int64) ([]byte, error) {
	var buffer bytes.Buffer
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge(name, limit)
		} else if err == nil {
			buffer.Grow(int(info.Size()) + bytes.MinRead)
		}
	}
	if n, err := buffer.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, err
	} else if n > limit {
		return nil, tooLarge(name, limit)
	}
	return buffer.Bytes(), nil
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
}

// DecodeText returns UTF-8 without a byte order mark. Text that has no mark stays as it is.
func DecodeText(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded, err
}

// Same reports whether two paths lead to one file, which exists.
func Same(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// OpenUnpolled opens a file that never blocks, such as a directory or one in /proc. os.Open would first try to add it
// to Go's poller, which takes more system calls than reading it.
func OpenUnpolled(path string) (*os.File, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
