// Package files reads and writes the host's files: text as people save it, versioned JSON, locks, and
// replacements of which a reader, a crash or a full disk sees the old content or the new, never a part.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const tempPrefix = ".davit-tmp-"

// Write replaces path with data, durably, with exactly this mode under any umask. It makes missing directories.
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteWith(path, data, func(f *os.File) error { return f.Chmod(mode) })
}

// WriteWith is Write for a caller that sets more than the mode before the file appears.
func WriteWith(path string, data []byte, prepare func(*os.File) error) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, tempPrefix)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, cause(err))
	}
	_, err = temp.Write(data)
	if err == nil {
		err = prepare(temp)
	}
	if err == nil {
		err = temp.Sync()
	}
	if closeErr := temp.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return fmt.Errorf("write %s: %w", path, cause(err))
	}
	return syncDir(dir)
}

// Remove deletes path durably. A missing file is no error.
func Remove(path string) error {
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// MkdirAll makes the missing folders of dir with mode 0755 under any umask.
func MkdirAll(dir string) error {
	err := os.Mkdir(dir, 0o755)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err := MkdirAll(filepath.Dir(dir)); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o755)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// Sweep removes what killed writers left in dir. The caller holds the lock that all writers there take.
func Sweep(dir string) { SweepOlder(dir, math.MinInt64) }

// SweepOlder is Sweep without a lock, for the files that are too old to have a writer.
func SweepOlder(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= age {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// cause drops the temporary name, which means nothing to a user.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
