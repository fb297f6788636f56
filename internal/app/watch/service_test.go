package watch

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLayoutsAreAppliedUntilTheirDriverHasComeUp(t *testing.T) {
	dir := t.TempDir()
	s := Service{ConfigFile: filepath.Join(dir, "config.toml"), SpecDir: dir}
	write := func(path, content string) {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write(s.ConfigFile, "[[layout]]\nkind = 'vendor.com/gpu'\ndevices = ['all']\npartitions = {}")
	var ran, failing string
	job := s.job(func(command ...string) bool {
		ran += command[0] + " "
		return command[0] != failing
	}, func() { ran += "ready" })
	for i, step := range []struct {
		hasSpec       bool
		failing, want string
	}{
		{false, "generate", "partition generate "},
		{false, "", "partition generate ready"},
		{true, "partition", "partition generate ready"},
		{true, "", "partition generate ready"},
		{true, "", "generate ready"},
	} {
		if step.hasSpec {
			write(filepath.Join(dir, "spec.yaml"), "{kind: vendor.com/gpu, devices: [{name: a}]}")
		}
		ran = ""
		failing = step.failing
		if succeeded := job(); ran != step.want || succeeded != (failing == "") {
			t.Errorf("step %d ran %q, and succeeded: %t", i, ran, succeeded)
		}
	}
}
