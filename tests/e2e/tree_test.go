package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

// tree describes each file below a folder, by path.
type tree map[string]string

func snapshot(t *testing.T, root string) tree {
	t.Helper()
	files := tree{}
	rig.Check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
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

func compareTrees(t *testing.T, before, after tree) {
	t.Helper()
	for path, now := range after {
		if before[path] != now {
			t.Errorf("%s was %q and is %q", path, before[path], now)
		}
	}
	for path := range before {
		if _, ok := after[path]; !ok {
			t.Errorf("%s is gone", path)
		}
	}
}
