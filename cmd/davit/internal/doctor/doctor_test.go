package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/sys/programs"
)

// tree writes files below a new directory, whose path it returns and puts in place of DIR. They are executable.
func tree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		data := []byte(strings.ReplaceAll(content, "DIR", dir))
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o755))
		if err := cmp.Or(err, os.Chmod(path, 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// wantFindings compares the level and ID of each finding, and looks for a text in their messages and fixes.
func wantFindings(t *testing.T, e *checker, want, wantText string) {
	t.Helper()
	got := strings.Join(lists.Map(e.findings, func(f Finding) string { return string(f.Level) + " " + f.ID }), ", ")
	if got != want || !strings.Contains(fmt.Sprint(e.findings), wantText) {
		t.Errorf("got %+v\nwant %q with %q", e.findings, want, wantText)
	}
}

func TestSystemChecks(t *testing.T) {
	const release = "proc/sys/kernel/osrelease"
	for _, c := range []struct {
		files      map[string]string
		want, text string
	}{
		{map[string]string{"sys/fs/cgroup/cgroup.controllers": ""}, "ok cgroups", "version 2"},
		{map[string]string{"sys/fs/cgroup/devices/devices.list": ""}, "ok cgroups", "version 1"},
		{map[string]string{"sys/fs/cgroup/cpu/tasks": ""}, "broken cgroup-devices", "&& sudo mount -t cgroup"},
		{map[string]string{release: "6.1", "lib/modules/6.1/a": ""}, "", ""},
		{map[string]string{release: "6.1", "lib/modules/6.2/a": ""}, "warning kernel-modules", "kernel 6.1 are"},
	} {
		e := &checker{system: hostfs.FS(tree(t, c.files))}
		e.checkKernel()
		e.checkCgroups()
		wantFindings(t, e, c.want, c.text)
	}
}

func TestADevicesTroubleIsReportedOnce(t *testing.T) {
	hot := devices.HealthOf([]string{"hot"})
	e := &checker{Options: Options{SpecDirs: specdir.Default()}}
	e.inventory.Devices = []devices.Device{
		{Name: "0", Health: hot, PCI: &devices.PCI{Address: "0000:01:00.0"}},
		{Name: "0:0", Health: hot, Partition: &devices.Partition{Parent: "0"}},
		{Name: "1"},
		{Name: "1:0", Health: &devices.Health{State: devices.Lost}, Partition: &devices.Partition{Parent: "1"}},
	}
	e.checkDevices(func(card devices.Device) bool { return card.PCI != nil })
	wantFindings(t, e, "warning device-unhealthy, broken device-lost", "it is unhealthy: hot. The card is 0000:01:00.0 [{sudo davit reset")
}

func TestTheLeastRemedyComesFirst(t *testing.T) {
	e := &checker{Options: Options{SpecDirs: specdir.Default()}}
	for _, c := range []struct {
		remedy   devices.Remedy
		canReset bool
		want     string
	}{
		{devices.Reset, true, "sudo davit reset a.com/gpu=0"},
		{devices.Reset, false, "sudo reboot"},
		{devices.Reboot, true, "sudo reboot"},
		{devices.Repair, true, "sudo davit cordon a.com/gpu=0"},
	} {
		fixes := e.remedies(devices.Device{Kind: "a.com/gpu", Name: "0"}, c.remedy, func(devices.Device) bool { return c.canReset })
		if fixes[0].Command != c.want {
			t.Errorf("%+v: got %v", c, fixes)
		}
	}
}

func specWith(version, edits string) string {
	return "{cdiVersion: " + version + ", kind: vendor.com/gpu, devices: [{name: a0, containerEdits: {" + edits + "}}]}"
}

func TestSpecChecks(t *testing.T) {
	own := "run/" + specdir.FileName("vendor.com/gpu", "yaml")
	good := specWith("0.5.0", "env: [A=b]")
	for _, c := range []struct {
		files      map[string]string
		want, text string
	}{
		{map[string]string{"run/a.yaml": good}, "ok spec", "vendor.com/gpu, CDI 0.5.0"},
		{map[string]string{"run": ""}, "broken spec-unreadable", "it is not a directory"},
		{map[string]string{"run/a.yaml": good + strings.Repeat("\n", specdir.MaxYAMLBytes)}, "warning spec-invalid", "as JSON"},
		{map[string]string{"run/a.yaml": specWith("9.9.9", "env: [A=b]")}, "broken spec-invalid", "a.yaml.disabled"},
		{
			map[string]string{"run/a.yaml": specWith("0.5.0", "deviceNodes: [{path: /dev/null, major: 1, minor: 4}]")},
			"broken spec-stale", "/dev/null as 1:4, which is now 1:3",
		},
		{
			map[string]string{
				own:                specWith("0.6.0", "mounts: [{hostPath: DIR/gone, containerPath: /a}]"),
				"run/.davit-specs": `{"version": 1, "kinds": {"vendor.com/gpu": {"flags": {"format": "yaml", "cdiVersion": "0.6.0", "plain": true}}}}`,
			},
			"broken spec-stale", "sudo davit generate --format yaml --cdi-version 0.6.0 --plain --output-dir",
		},
		{
			map[string]string{"run/a.yaml": specWith("0.5.0", "hooks: [{hookName: prestart, path: DIR/gone}]")},
			"broken hook-missing", "then let the tool that wrote it",
		},
		{
			map[string]string{"etc/a.yaml": good, "run/b.yaml": good},
			"ok spec, ok spec, warning spec-conflict", "etc/a.yaml.disabled",
		},
		{
			map[string]string{own: good, "run/z.yaml": good},
			"ok spec, ok spec, broken spec-conflict", "run/z.yaml.disabled",
		},
	} {
		dir := tree(t, c.files)
		_ = errors.Join(os.Chmod(dir+"/etc", 0o755), os.Chmod(dir+"/run", 0o755)) // under any umask, if they exist
		e := &checker{Options: Options{SpecDirs: []string{dir + "/etc", dir + "/run"}}}
		e.checkSpecs(lists.Map(e.SpecDirs, readSpecDir))
		wantFindings(t, e, c.want, c.text)
	}
}

func engineOf(name engines.Engine, version string) engine {
	return engine{Installed: engines.Installed{Engine: name, Version: version}}
}

func TestEngineChecks(t *testing.T) {
	const wrapped = `{"default-runtime": "davit", "runtimes": {"davit": {"path": "DIR/davit-runtime"}}}`
	for _, c := range []struct{ version, config, wrapper, want, text string }{
		{"28.2", `{}`, "", "ok engine", "it takes CDI devices"},
		{"28.1", `{}`, "", "broken engine-cdi-off", "[{sudo davit --config=c configure docker --config-file"},
		{"28.1", `{"features": {"cdi": true}}`, "", "ok engine", "not started again after a reboot"},
		{"24.0", `{"runtimes": {"r": {"path": "DIR/davit-runtime"}}}`, "exit 0", "ok engine", "under the runtime r"},
		{"28.2", `{"features": {"cdi": false}}`, "", "broken engine-cdi-off", ""},
		{"24.0", `{}`, "", "broken engine-too-old", "[{sudo davit --config=c configure docker --wrapper"},
		{"28.2", `{"cdi-spec-dirs": []}`, "", "broken engine-spec-dirs", "only from []"},
		{"28.2", `{"features": {"cdi": 1}}`, "", "broken engine-config", "features.cdi must be true or false"},
		{"24.0", wrapped, "exit 0", "ok engine", "only requests by variable"},
		{"28.2", wrapped, "echo no runc >&2; exit 1", "broken wrapper-broken", "does not work: no runc"},
	} {
		dir := tree(t, map[string]string{"daemon.json": c.config, "davit-runtime": "#!/bin/sh\n" + c.wrapper})
		e := &checker{Options: Options{
			SpecDirs: specdir.Default(), EngineFile: dir + "/daemon.json",
			GlobalFlags: []string{"--root=/driver", "--config=c", "--verbose=true"},
		}}
		docker := engineOf(engines.Docker, c.version)
		e.checkEngine(t.Context(), &docker)
		wantFindings(t, e, c.want, c.text)
	}
}

func TestASpecThatIsTooNewForAnEngine(t *testing.T) {
	dir := tree(t, map[string]string{"a.yaml": specWith("0.7.0", "env: [A=b]")})
	for _, c := range []struct{ version, want, text string }{
		{"4.3", "broken spec-too-new", "podman 4.3 reads up to 0.5.0"},
		{"5.0", "warning spec-too-new", "it uses nothing newer"},
	} {
		e := &checker{specs: specdir.Catalog{dir}.Files()}
		e.engines = []engine{engineOf(engines.Podman, c.version), engineOf(engines.Docker, "")}
		e.engines[0].byCDI = true
		e.checkSpecVersions()
		wantFindings(t, e, c.want, c.text)
	}
}

func TestRootlessChecks(t *testing.T) {
	renamed := specWith("0.5.0", "deviceNodes: [{path: /dev/zero, hostPath: /dev/null}]")
	dir := tree(t, map[string]string{"a.yaml": renamed})
	e := &checker{Options: Options{User: "ada", SpecDirs: specdir.Default()}}
	e.inventory.Kinds = []devices.Kind{{Name: "vendor.com/gpu", Shared: devices.Access{Nodes: []string{"/dev/null"}}}}
	ada := account{name: "ada", uid: 4711, gid: 4711}
	e.checkRootless(ada)
	wantFindings(t, e, "ok rootless", "")

	e.findings = nil
	e.specs = specdir.Catalog{dir}.Files()
	e.checkRootless(ada)
	wantFindings(t, e, "broken rootless-node-path", "sudo davit generate --bind-nodes")
}

func TestRunStartsAContainerForEachReadyEngine(t *testing.T) {
	hook, err := programs.Sibling(hookcall.Program)
	if err = cmp.Or(err, os.WriteFile(hook, nil, 0o755)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Remove(hook) }()
	dir := tree(t, map[string]string{
		"docker": "#!/bin/sh\necho \"$@\" >>DIR/calls; echo IMAGE",
		"podman": "#!/bin/sh\necho denied >&2; exit 1",
	})
	t.Setenv("PATH", dir)
	t.Setenv("TMPDIR", dir)
	e := &checker{engines: []engine{
		{Installed: engines.Installed{Engine: engines.Podman}, byCDI: true},
		{Installed: engines.Installed{Engine: engines.Docker}, byWrapper: true},
		{Installed: engines.Installed{Engine: engines.CRIO}, byCDI: true},
	}}
	access := devices.Access{Nodes: []string{"/dev/a1"}, ContainerPaths: map[string]string{"/dev/a1": "/dev/a0"}}
	e.inventory = devices.Inventory{
		Kinds:   []devices.Kind{{Name: "a/b", Shared: devices.Access{Nodes: []string{"/dev/display"}}}},
		Devices: []devices.Device{{Kind: "a/b", Name: "0"}, {Kind: "a/b", Name: "1", Access: access}},
	}
	e.Probe.Config = &config.Config{}
	e.runContainers(t.Context())
	wantFindings(t, e, "broken run, ok run", "a container of podman failed: denied")
	want := "version\nimport -\n" +
		"run --rm --network=none --env=DAVIT_DEVICES=a/b=1 IMAGE /davit-hook open /dev/a0\nrmi IMAGE"
	if got := host.Text(dir + "/calls"); got != want {
		t.Errorf("docker got:\n%s\nwant:\n%s", got, want)
	}
}
