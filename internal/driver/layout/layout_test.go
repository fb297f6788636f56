package layout

import (
	"os"
	"testing"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

func TestNoTwoPathsFlattenAlike(t *testing.T) {
	seen := map[string]string{}
	for _, file := range []string{"/a/b", "/a+_b", "/a+/b", "/a/+b", "/a/_b", "/a++_b", "/a+/_b"} {
		if other, isTaken := seen[Flatten(file)]; isTaken {
			t.Errorf("%s and %s", file, other)
		}
		seen[Flatten(file)] = file
	}
}

func TestWhatEachEntryLeadsTo(t *testing.T) {
	library := func(machine elfinfo.Machine, dir string) *resolve.Library {
		return &resolve.Library{File: resolve.File{Source: dir + "/libx.so.5"}, Machine: machine, Name: "libx.so.5", Aliases: []string{"libx.so.1"}}
	}
	driver := &resolve.Driver{
		Libraries: resolve.Libraries{library(elfinfo.Native(), "/usr/lib64"), library(elfinfo.I386, "/usr/lib")},
		Files: []resolve.File{{
			Destination: "/etc/x.json", Text: `{"path": "/usr/lib/libx.so.1"}`,
			References: []resolve.Reference{{Path: "/usr/lib/libx.so.1", Machine: elfinfo.I386}},
		}},
	}
	t.Chdir(t.TempDir())
	for _, dir := range Of(driver, []rules.Link{{Path: "data", Target: "libx.so.1"}}, "/home") {
		_ = os.Mkdir(dir.Name, 0o755)
		root, _ := pathfd.Open(dir.Name)
		put := func(name string, file *resolve.File) error { return root.CreateFile(name, []byte(file.Source), nil) }
		if err := dir.Fill(root.FD, put); err != nil {
			t.Fatal(err)
		}
		root.Close()
	}
	for name, want := range map[string]string{
		"lib/libx.so.1": "/usr/lib64/libx.so.5", "lib32/libx.so.1": "/usr/lib/libx.so.5",
		"files/etc+_x.json": `{"path": "/home/lib32/libx.so.1"}`,
	} {
		if got, err := os.ReadFile(name); string(got) != want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, want)
		}
	}
	if got, _ := os.Readlink("lib/data"); got != "/usr/lib64/data" {
		t.Errorf("beside the library, data leads to %q", got)
	}
}
