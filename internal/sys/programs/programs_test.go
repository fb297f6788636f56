package programs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRuntime(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	self, err := os.Executable()
	err = errors.Join(err,
		os.Symlink(self, first+"/runc"),
		os.WriteFile(first+"/other", nil, 0o644),
		os.Mkdir(first+"/crun", 0o755),
		os.WriteFile(first+"/local", nil, 0o755),
		os.WriteFile(second+"/runc", nil, 0o755),
		os.WriteFile(second+"/crun", nil, 0o755),
		os.WriteFile(second+"/other", nil, 0o755),
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", first+":"+second)
	for configured, want := range map[string]string{
		"":               second + "/runc", // the first one is this program
		"crun":           second + "/crun",
		"other":          second + "/other",
		second + "/crun": second + "/crun",
		first + "/runc":  "",
		"no-such":        "",
	} {
		if got, err := Runtime(configured); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", configured, got, err, want)
		}
	}
	t.Chdir(first)
	t.Setenv("PATH", ".:")
	if got := Find("local"); got != "" {
		t.Errorf("the working directory gives %q", got)
	}
	if Find("env") == "" {
		t.Error("the usual directories are not searched")
	}
}

func TestSibling(t *testing.T) {
	self, _ := os.Executable()
	if got, err := Sibling(filepath.Base(self)); err != nil || got != self {
		t.Errorf("got %q, %v", got, err)
	}
}
