package daemons

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

// BusyboxRoot returns a new root directory with a shell and the usual commands.
func BusyboxRoot(tb testing.TB) string {
	tb.Helper()
	root := filepath.Join(tb.TempDir(), "root")
	const script = `mkdir -p "$1/bin" "$1/etc" "$1/tmp" && cp "$0" "$1/bin/busybox" &&
		for name in $("$0" --list); do [ "$name" = busybox ] || ln -s busybox "$1/bin/$name"; done`
	if out, err := exec.Command("sh", "-c", script, need.Program(tb, "busybox"), root).CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return root
}

// imageArchive packs a root directory as `docker save` would, and returns the archive's path.
func (m *Machine) imageArchive(name, root string, command ...string) string {
	m.tb.Helper()
	layer, err := exec.Command("tar", "-C", root, "-c", ".").Output()
	m.check(err)
	type object = map[string]any
	config, err := json.Marshal(object{
		"architecture": runtime.GOARCH, "os": "linux",
		"config": object{"Cmd": command, "Env": []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}},
		"rootfs": object{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	m.check(err)
	manifest, err := json.Marshal([]object{{"Config": "config.json", "RepoTags": []string{name}, "Layers": []string{"layer.tar"}}})
	m.check(err)
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for file, data := range map[string][]byte{"layer.tar": layer, "config.json": config, "manifest.json": manifest} {
		m.check(writer.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: int64(len(data))}))
		_, err := writer.Write(data)
		m.check(err)
	}
	m.check(writer.Close())
	path := filepath.Join(m.tb.TempDir(), "image.tar")
	m.check(os.WriteFile(path, archive.Bytes(), 0o644))
	return path
}

// imageName names a root directory's image. No registry is ever asked for it.
func imageName(root string) string {
	return fmt.Sprintf("localhost/root:%.6x", sha256.Sum256([]byte(root)))
}
