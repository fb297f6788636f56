// Package configure_test shows what `davit configure` writes to the real engines.
package configure_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

// install puts davit into a machine. Beside it, scripts note that they were called: these tests ask
// whether an engine calls what its config names, not what Davit then does.
func install(t *testing.T, m *daemons.Machine) {
	t.Helper()
	for name, script := range map[string]string{"davit-runtime": `exec runc "$@"`, "davit-hook": "exec cat"} {
		m.WriteFile(filepath.Join(bin, name), "#!/bin/sh\necho \"$@\" >>/run/calls\n"+script+"\n")
		m.Must("chmod", "755", filepath.Join(bin, name))
	}
	m.Must("cp", rig.Bin(t, "davit"), bin)
}

// bin has a space, which each engine's config must quote.
const bin = "/opt/davit bin"

func configure(m *daemons.Machine, args ...string) string {
	return m.Must(append([]string{filepath.Join(bin, "davit"), "configure"}, args...)...)
}

// dump returns the settings that containerd ends up with, less those that are empty, 0 or false.
// containerd 1.x prints such options of a runtime only while no config mentions that runtime.
func dump(t *testing.T, m *daemons.Machine, containerd string) map[string]string {
	t.Helper()
	var config map[string]any
	if err := toml.Unmarshal([]byte(m.Must(containerd, "config", "dump")), &config); err != nil {
		t.Fatal(err)
	}
	delete(config, "imports") // the files that were read
	flat := map[string]string{}
	var walk func(string, any)
	walk = func(key string, value any) {
		if table, ok := value.(map[string]any); ok {
			for name, inner := range table {
				walk(key+"/"+name, inner)
			}
		} else if text := fmt.Sprint(value); !slices.Contains([]string{"", "0", "false"}, text) {
			flat[key] = text
		}
	}
	walk("", config)
	return flat
}

func TestContainerdDumpDiffersOnlyInDavitsKeys(t *testing.T) {
	old, current := need.Tool(t, "docker/usr/bin/containerd"), need.Tool(t, "containerd/containerd")
	kubelet := func(section string) string {
		return fmt.Sprintf("[plugins.%[1]q]\ncdi_spec_dirs = ['/etc/cdi']\nenable_selinux = true\n"+
			"[plugins.%[1]q.containerd.runtimes.runc]\nruntime_type = 'io.containerd.runc.v2'\n"+
			"[plugins.%[1]q.containerd.runtimes.runc.options]\nSystemdCgroup = true # for kubelet\n", section)
	}
	v2, v3 := kubelet("io.containerd.grpc.v1.cri"), kubelet("io.containerd.cri.v1.runtime")
	const imports = "imports = ['/etc/containerd/conf.d/*.toml']\n"
	output := func(args ...string) string {
		out, err := exec.Command(args[0], args[1:]...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	both, onlyCurrent := []string{old, current}, []string{current}
	for _, test := range []struct {
		name, main, imported string
		readers              []string
	}{
		{"only a version", "version = 2\n", "", both},
		{"Debian's file", output("cat", need.Tool(t, "docker/etc/containerd/config.toml")), "", both},
		{"1.6's defaults", output(old, "config", "default"), "", []string{old}},
		{"2.4's defaults", output(current, "config", "default"), "", onlyCurrent},
		{"version 1", kubelet("cri"), "", both},
		{"version 2", "version = 2\n" + imports + v2, "version = 2\noom_score = 7\n", both},
		{"version 2 with CRLF", strings.ReplaceAll("version = 2\n"+v2, "\n", "\r\n"), "", both},
		{"version 2 imported", "version = 2\n" + imports, "version = 2\n" + v2, both},
		{"version 2 inline", "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes]\n" +
			"runc = { runtime_type = 'io.containerd.runc.v2', options = { SystemdCgroup = true } }\n", "", both},
		{"version 3", "version = 3\n" + imports + v3, "", onlyCurrent},
		{"version 3 importing 2", "version = 3\n" + imports, "version = 2\n" + v2, onlyCurrent},
		{"version 4", "version = 4\n" + imports + v3, "", onlyCurrent},
		{"version 4 imported", "version = 4\n" + imports, "version = 3\n" + v3, onlyCurrent},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := daemons.NewMachine(t)
			install(t, m)
			m.WriteFile("/etc/containerd/config.toml", test.main)
			if test.imported != "" {
				m.WriteFile("/etc/containerd/conf.d/10-mine.toml", test.imported)
			}
			// With a named config, the containerd on PATH has no say.
			const named = "--config-file=/etc/containerd/config.toml"
			m.PrependPath(filepath.Dir(old))
			const snapshot = "cd /etc/containerd && find . | sort && find . -type f | sort | xargs cat"
			original := m.Must("sh", "-c", snapshot)
			before := map[string]map[string]string{}
			for _, reader := range test.readers {
				before[reader] = dump(t, m, reader)
			}
			configure(m, "containerd", named)
			configure(m, "containerd", named, "--add-runtime=offered")
			for _, reader := range test.readers {
				wantOfferedRuntime(t, before[reader], dump(t, m, reader))
			}
			configure(m, "containerd", "--undo")
			configure(m, "containerd", named)
			configure(m, "containerd", named, "--wrapper")
			for _, reader := range test.readers {
				want, got := before[reader], dump(t, m, reader)
				section := "/plugins/io.containerd.grpc.v1.cri"
				if reader == current {
					section = "/plugins/io.containerd.cri.v1.runtime"
					want[section+"/cdi_spec_dirs"] = strings.Replace(want[section+"/cdi_spec_dirs"], "/etc/cdi]", "/etc/cdi /run/cdi]", 1)
				}
				want[section+"/containerd/runtimes/runc/options/BinaryName"] = filepath.Join(bin, "davit-runtime")
				for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
					if got[key] != want[key] {
						t.Errorf("%s: %s is %q, want %q", reader, key, got[key], want[key])
					}
				}
			}
			configure(m, "containerd", "--undo")
			if now := m.Must("sh", "-c", snapshot); now != original {
				t.Errorf("undo left\n%s", now)
			}
		})
	}
}

// wantOfferedRuntime checks that runc is the default as before, and that the offered runtime runs as it does.
func wantOfferedRuntime(t *testing.T, before, after map[string]string) {
	t.Helper()
	for key, value := range before {
		if strings.Contains(key, "/containerd/") && after[key] != value {
			t.Errorf("%s is %q, and was %q", key, after[key], value)
		}
		twin := strings.Replace(key, "/runtimes/runc/", "/runtimes/offered/", 1)
		matters := strings.HasSuffix(key, "/runtime_type") || strings.HasSuffix(key, "/SystemdCgroup")
		if matters && after[twin] != value {
			t.Errorf("%s is %q, want %q", twin, after[twin], value)
		}
	}
}

func TestContainerdCallsTheWrapper(t *testing.T) {
	for _, version := range []int{2, 3, 4} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			c := daemons.NewContainerd(t, version)
			install(t, c.Machine)
			configure(c.Machine, "containerd")
			configure(c.Machine, "containerd", "--wrapper")
			c.Start()
			if _, err := c.Run(daemons.Pod{Image: c.Import(daemons.BusyboxRoot(t)), Command: []string{"true"}}); err != nil {
				t.Fatal(err)
			}
			expectCall(t, c.Machine, " create ")
		})
	}
}

func TestDockerCallsTheWrapperUntilUndo(t *testing.T) {
	d := daemons.NewDocker(t)
	install(t, d.Machine)
	d.WriteFile("/etc/docker/daemon.json", "{\r\n\t\"log-level\": \"warn\"\r\n}\r\n")
	configure(d.Machine, "docker", "--wrapper")
	d.Start()
	if _, err := d.Run(d.Import(daemons.BusyboxRoot(t)), "true"); err != nil {
		t.Fatal(err)
	}
	expectCall(t, d.Machine, " create ")
	configure(d.Machine, "all", "--undo")
	d.Start()
	if runtime := d.Must("docker", "info", "--format={{.DefaultRuntime}}"); runtime != "runc\n" {
		t.Errorf("the default runtime is %s", runtime)
	}
}

func TestPodmanCallsThePrecreateHook(t *testing.T) {
	for name, start := range map[string]func(testing.TB) daemons.Podman{"4": daemons.NewPodman, "5": daemons.NewPodman5} {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			install(t, p.Machine)
			if diff := configure(p.Machine, "podman"); diff != "" {
				t.Errorf("CDI needs no change, but got\n%s", diff)
			}
			configure(p.Machine, "podman", "--wrapper")
			if _, err := p.Run("--rootfs", daemons.BusyboxRoot(t), "true"); err != nil {
				t.Fatal(err)
			}
			expectCall(t, p.Machine, "precreate")
		})
	}
}

func expectCall(t *testing.T, m *daemons.Machine, word string) {
	t.Helper()
	if calls := m.ReadFile("/run/calls"); !strings.Contains(calls, word) {
		t.Errorf("no call with %q among\n%s", word, calls)
	}
}

// An engine does not pass this command's --config on to the wrapper.
func TestARuntimeThatOnlyAnotherConfigNamesIsRefused(t *testing.T) {
	m := daemons.NewMachine(t)
	install(t, m)
	m.WriteFile("/run/other.toml", "[runtime]\nprogram = \"/opt/other\"\n")
	_, err := m.Try(filepath.Join(bin, "davit"), "--config=/run/other.toml", "configure", "docker", "--wrapper")
	rig.WantError(t, err, "reads /etc/davit/config.toml")
}

func TestWrongUsage(t *testing.T) {
	for _, args := range [][]string{{}, {"dokcer"}, {"docker", "podman"}, {"all"}, {"docker", "--config-file="}} {
		cmd := exec.Command(rig.Bin(t, "davit"), append([]string{"configure", "--dry-run"}, args...)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("%q: status %d: %s", args, cmd.ProcessState.ExitCode(), out)
		}
	}
}
