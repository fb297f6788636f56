package rig

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Tree describes each file below a directory, by path.
type Tree map[string]string

// Snapshot describes a directory as it is now.
func Snapshot(tb testing.TB, root string) Tree {
	tb.Helper()
	files := Tree{}
	Check(tb, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		files[path] = fmt.Sprintf("%s %s %.8x %s", info.Mode(), info.ModTime(), sha256.Sum256(content), target)
		return err
	}))
	return files
}

// CompareTrees fails the test for each difference.
func CompareTrees(tb testing.TB, before, after Tree) {
	tb.Helper()
	for path, now := range after {
		if before[path] != now {
			tb.Errorf("%s was %q and is %q", path, before[path], now)
		}
	}
	for path := range before {
		if _, ok := after[path]; !ok {
			tb.Errorf("%s is gone", path)
		}
	}
}
