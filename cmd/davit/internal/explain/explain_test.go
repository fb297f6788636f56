package explain

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/spec/specdir"
)

func TestDevice(t *testing.T) {
	dir := t.TempDir()
	spec := `
kind: vendor.com/gpu
containerEdits:
  env: [MODE=shared, ONLY=shared]
  mounts:
  - {hostPath: DIR, containerPath: /data, options: [ro]}
  - {hostPath: tmpfs, containerPath: /scratch}
devices:
- name: whole
  containerEdits:
    env: [MODE=first, MODE=last]
    deviceNodes: [{path: /dev/card, hostPath: /dev/null}]
    mounts: [{hostPath: /dev/zero, containerPath: /dev/bound}]
- name: gone
  containerEdits:
    deviceNodes: [{path: DIR/node}]
    hooks: [{hookName: createContainer, path: DIR/hook, args: [hook, a]}]
`
	if err := os.WriteFile(dir+"/spec.yaml", []byte(strings.ReplaceAll(spec, "DIR", dir)), 0o644); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"WHOLE": "[{node /dev/card /dev/null 1:3} {node /dev/bound /dev/zero 1:5} {file /data DIR read-only} " +
			"{variable MODE last } {variable ONLY shared }] []",
		"gone": "[{node DIR/node DIR/node missing} {file /data DIR read-only} {variable ONLY shared } " +
			"{variable MODE shared } {hook createContainer DIR/hook hook a}] " +
			"[DIR/node is gone the hook DIR/hook is gone]",
	} {
		found, err := WrittenSpecs(specdir.Catalog{dir}, "vendor.com/gpu", name)
		if err != nil {
			t.Fatal(err)
		}
		x, err := Device(found, name)
		if got := strings.ReplaceAll(fmt.Sprint(x.Items, x.Problems), dir, "DIR"); err != nil || got != want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
		}
	}
}
