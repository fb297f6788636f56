package hostfs

import (
	"errors"
	"os"
	"slices"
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

func TestARootThatIsReachedThroughASymlink(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.MkdirAll(dir+"/real/etc/b", 0o755), os.Mkdir(dir+"/real/etc/a", 0o755),
		os.Symlink("/etc/b", dir+"/real/etc/c"), os.Symlink("real", dir+"/root")); err != nil {
		t.Fatal(err)
	}
	root := FS(dir + "/root")
	for name, want := range map[string]string{"/etc/c": "/etc/b", "/": "/", "/etc/d": ""} {
		if got := root.Resolve(name); got != want {
			t.Errorf("%s leads to %q, want %q", name, got, want)
		}
	}
	if got := root.List("/etc"); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("/etc has %q", got)
	}
	if link, other := root.Readlink("/etc", "c"), root.Readlink("/etc", "a"); link != "/etc/b" || other != "" {
		t.Errorf("the symlink says %q, and the directory %q", link, other)
	}
}
