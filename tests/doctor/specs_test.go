package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// otherSpec is another tool's, with one device named 0.
func otherSpec(version, kind, edits string) string {
	return fmt.Sprintf("cdiVersion: %q\nkind: %s\ndevices:\n- name: \"0\"\n  containerEdits: %s\n", version, kind, edits)
}

const setsCard = "{env: [CARD=yes]}"

func TestARenumberedOrRemovedNodeIsNamed(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.Host.Remove("/dev/vendor1")
	p.Host.Node("/dev/vendor5", 240, 5)
	root := rig.Image(t, sim.Glibc)
	p.Refused(root, []string{"vendor1"}, "--device=vendor.com/gpu=1")
	p.cures(levelBroken, "spec-stale", "/dev/vendor1, which is gone")
	p.Expect(root, rig.Answers{"numbers /dev/vendor5": "240:5"}, "--device=vendor.com/gpu=all")

	p.Generate("--format=yaml", "--plain")
	p.Host.Node("/dev/vendor5", 241, 5)
	p.cures(levelBroken, "spec-outdated", "--format yaml --plain")
	p.Host.Node("/dev/vendor6", 240, 6)
	p.cures(levelBroken, "spec-outdated", "have changed")
}

func TestOtherToolsStaleSpecs(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	for _, c := range []struct{ id, edits, word string }{
		{"spec-stale", "{deviceNodes: [{path: /dev/dri/renderD199}]}", "renderD199, which is gone"},
		{"spec-stale", "{deviceNodes: [{path: /dev/zero, type: c, major: 9, minor: 5}]}", "9:5, which is now 1:5"},
		{"spec-stale", "{mounts: [{hostPath: /usr/lib/libold.so.1, containerPath: /lib/libold.so.1}]}", "libold.so.1"},
		{"hook-missing", "{hooks: [{hookName: createContainer, path: /usr/bin/old-hook}]}", "old-hook"},
		{"spec-invalid", "{deviceNodes: [null]}", "card"},
		{"spec-invalid", "{envv: [A=b]}", "envv"},
		{"spec-invalid", "{", "not a CDI spec"},
	} {
		p.WriteFile("/etc/cdi/it's a card.yaml", otherSpec("0.5.0", "example.com/card", c.edits))
		p.cures(levelBroken, c.id, c.word)
	}
}

func TestTextFromASpecStaysText(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.WriteFile("/etc/cdi/a\x1b[2J\n.yaml", otherSpec("0.5.0", "example.com/card", `{deviceNodes: [{path: "/dev/\e[2J"}]}`))
	if out := p.Davit("doctor").Want(t, 1, "which is gone").Stdout; strings.Contains(out, "\x1b") {
		t.Errorf("%q", out)
	}
	p.Must("bash", "-c", p.finds(levelBroken, "spec-stale", "gone").Fixes[0].Command)
	p.lacks("spec-stale")
}

func TestMissingUnreadableAndConflictingSpecs(t *testing.T) {
	t.Parallel()
	p := newPatient(t, declared())
	p.Must("rm", ownSpec)
	p.cures(levelBroken, "spec-missing", "vendor.com/gpu")
	p.Generate("--hook-path=/run/gone/davit-hook")
	p.cures(levelBroken, "hook-missing", "/run/gone/davit-hook")
	p.Must("chmod", "600", ownSpec)
	p.cures(levelWarning, "spec-unreadable", ownSpec)
	p.Must("chmod", "750", "/run/cdi")
	p.cures(levelWarning, "spec-unreadable", "directory")
	p.WriteFile("/etc/cdi", "")
	p.cures(levelBroken, "spec-unreadable", "not a directory")
	p.WriteFile("/etc/cdi/other.yaml", otherSpec("0.5.0", "vendor.com/gpu", setsCard))
	p.cures(levelWarning, "spec-conflict", "overridden")
	p.WriteFile("/run/cdi/other.yaml", otherSpec("0.5.0", "vendor.com/gpu", setsCard))
	root := rig.Image(t, sim.Glibc)
	p.Refused(root, []string{"unresolvable"}, vendor0)
	p.cures(levelBroken, "spec-conflict", "vendor.com/gpu=0")
	p.Expect(root, rig.Answers{"nodes /dev": "/dev/vendor0 /dev/vendorctl"}, vendor0)
}

func TestSpecsThatAreTooNewForTheEngine(t *testing.T) {
	for name, c := range map[string]struct {
		podman  func(testing.TB) daemons.Podman
		version string
	}{"podman 4": {daemons.NewPodman, "0.6.0"}, "podman 5": {daemons.NewPodman5, "1.1.0"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := admit(t, rig.WithPodman(t, c.podman(t), declared()))
			root := rig.Image(t, sim.Glibc)
			p.WriteFile("/etc/cdi/card.yaml", otherSpec(c.version, "example.com/card", setsCard))
			p.Refused(root, []string{"unresolvable CDI devices"}, "--device=example.com/card=0")
			p.cures(levelBroken, "spec-too-new", "CDI version "+c.version)
			p.Expect(root, rig.Answers{"env CARD": "yes"}, "--device=example.com/card=0")

			p.Generate("--cdi-version=" + c.version)
			p.cures(levelBroken, "spec-too-new", ownSpec)
			p.Expect(root, rig.Answers{"nodes /dev": "/dev/vendor0 /dev/vendorctl"}, vendor0)
		})
	}
}

func TestExplain(t *testing.T) {
	t.Parallel()
	p := newPatient(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8}, Declared: declared().Declared})
	out := p.Davit("explain", "vendor.com/gpu=1").Want(t, 0, ownSpec, "/dev/vendor1", "240:1", "/dev/vendorctl", "libvendor.so.1.2.3", "vendor-smi", "/opt/vendor/share", "VENDOR_HOME").Stdout
	if strings.Contains(out, "vendor0") {
		t.Errorf("it lists another device:\n%s", out)
	}
	p.Davit("explain", "--json", "nvidia.com/gpu=0").Want(t, 0, `"name": "/dev/nvidia3"`, "libcuda.so.550.163.01", "pci-0000:1a:00.0-card")
	p.Host.Stub("/opt/vendor/lib/libvendor-new.so.2", "libvendor-new.so.2")
	p.Davit("explain", "vendor.com/gpu=ALL").Want(t, 0, "libvendor-new.so.2")
	p.Davit("explain", "vendor.com/gpu=9").Want(t, 1, "0, 1, all")
	p.Davit("explain", "0").Want(t, 2, "vendor.com/gpu=0")
	p.Davit("explain", "vendor.com/gpus=0").Want(t, 2, "did you mean")
	p.Host.Remove("/dev/vendor1")
	p.Davit("explain", "vendor.com/gpu=1").Want(t, 1, "would not start", "vendor1 is gone")
	p.Must("rm", ownSpec)
	p.Davit("explain", "vendor.com/gpu=0").Want(t, 0, "after `davit generate`", "/dev/vendor0")
	p.WriteFile("/etc/cdi/card.yaml", otherSpec("0.5.0", "example.com/card", setsCard))
	p.Davit("explain", "example.com/card=0").Want(t, 0, "CARD")
}
