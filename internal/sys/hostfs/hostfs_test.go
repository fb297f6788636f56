package hostfs

import (
	"errors"
	"os"
	"testing"
)

func TestLinksAreFollowedInsideTheRoot(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.MkdirAll(root+"/etc", 0o755), os.WriteFile(root+"/etc/passwd", []byte("inside\n"), 0o644),
		os.Symlink("etc", root+"/relative"), os.Symlink("/etc", root+"/absolute"), os.Symlink("../../../../../../etc", root+"/climbing")); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"/etc", "/relative", "/absolute", "/climbing", "/../etc"} {
		if got := FS(root).Text(dir + "/passwd"); got != "inside" || FS(root).Exists(dir+"/group") || FS(root).Resolve(dir) != "/etc" {
			t.Errorf("%s leads to %s", dir, FS(root).Path(dir))
		}
	}
}
