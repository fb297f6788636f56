// Package toolkit lets nvidia-container-toolkit judge Davit: the same containers go through both wrappers.
package toolkit

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	mountsDir = "/var/run/nvidia-container-devices"
	pvaSpec   = `{"cdiVersion": "0.5.0", "kind": "nvidia.com/pva", "devices": [{"name": "all", "containerEdits": {"env": ["HAS_PVA=1"]}}]}`
)

// flags are the words of a row that change a container in other ways.
var flags = map[string]func(*oci.Spec){
	"privileged": func(c *oci.Spec) {
		c.Process.Capabilities = &oci.LinuxCapabilities{Bounding: []string{"CAP_SYS_ADMIN"}}
	},
	"pod": func(c *oci.Spec) { c.Annotations["io.kubernetes.cri.container-type"] = "container" },
	"gpus": func(c *oci.Spec) {
		hook := oci.Hook{Path: "/usr/bin/nvidia-container-runtime-hook", Args: []string{"nvidia-container-runtime-hook", "prestart"}}
		c.Hooks = &oci.Hooks{Prestart: []oci.Hook{hook}}
	},
	// An image's VOLUME can lie anywhere, but is no mount of /dev/null.
	"volume": func(c *oci.Spec) {
		c.Mounts = append(c.Mounts, oci.Mount{Source: "/tmp", Destination: mountsDir + "/0"})
	},
}

func configOf(asks string) *oci.Spec {
	config := rig.Config("/")
	config.Annotations = map[string]string{}
	config.Process.Capabilities = nil
	for word := range strings.FieldsSeq(strings.ReplaceAll(asks, " _", "\x00")) {
		word = strings.ReplaceAll(word, "\x00", " ")
		switch name, value, _ := strings.Cut(word, "="); {
		case flags[word] != nil:
			flags[word](config)
		case word[0] == '@':
			config.Annotations[name[1:]] = value
		case word[0] == '/':
			config.Mounts = append(config.Mounts, oci.Mount{Source: "/dev/null", Destination: mountsDir + word})
		case name == "V":
			config.Process.Env = append(config.Process.Env, "NVIDIA_VISIBLE_DEVICES="+value)
		default:
			config.Process.Env = append(config.Process.Env, word)
		}
	}
	return config
}

// outcome runs a wrapper in front of a runtime that does nothing, and says what the container would get.
func outcome(t *testing.T, r *rig.Rig, wrapper, asks string) string {
	bundle := rig.Bundle(t, configOf(asks))
	if r.Exec(wrapper, "create", "--bundle", bundle, "container").Status != 0 {
		return "refused"
	}
	text, err := os.ReadFile(bundle + "/config.json")
	rig.Check(t, err)
	var config oci.Spec
	rig.Check(t, json.Unmarshal(text, &config))
	gets := []string{"starts"}
	for _, node := range config.Linux.Devices {
		gets = append(gets, node.Path)
	}
	if strings.Contains(string(text), "libcuda.so") {
		gets = append(gets, "driver")
	}
	if slices.Contains(config.Process.Env, "HAS_PVA=1") {
		gets = append(gets, "pva")
	}
	slices.Sort(gets[1:])
	return strings.Join(gets, " ")
}

func TestEachContainerGetsWhatTheToolkitWouldGiveIt(t *testing.T) {
	theirs := need.Tool(t, "peer/nvidia-container-runtime")
	nvidia := sim.NVIDIA{GPUs: 3, Fabric: true, MIG: []sim.MIG{
		{GPU: 2, GPUInstance: 2, Profile: "3g.40gb"}, {GPU: 2, Slot: 1, GPUInstance: 9, Profile: "1g.10gb"},
	}}
	r := rig.On(t, daemons.NewMachine(t), sim.Scenario{NVIDIA: &nvidia})
	r.Host.Remove("/dev/dri") // the toolkit looks for these in the real /sys
	r.Host.Ldconfig()
	r.Must("mount", "--bind", r.Host.Path("/proc/driver"), "/proc/driver")
	r.Must("ln", "-s", "/bin/true", "/run/runtime")
	const ours = "/run/nvidia-container-runtime"
	r.Must("ln", "-s", rig.Bin(t, "davit-runtime"), ours)
	r.Must(peer.Generate(r.Host, "/run/theirs").Args...)
	r.Generate("--output-dir=/run/ours").WriteFile("/etc/cdi/pva.json", pvaSpec)
	r.Must("mkdir", "-p", "/run/cdi")
	all := rig.Inventory(t, r.Host).Devices
	uuids := strings.NewReplacer("<UUID0>", all[0].UUID, "<UUID1>", all[1].UUID, "<MIG0>", all[3].UUID)

	rows := slices.Concat(table...)
	outcomes := func(wrapper, specs string) (got []string) {
		r.Must("mount", "--bind", specs, "/run/cdi")
		for _, row := range rows {
			r.WriteFile("/etc/nvidia-container-runtime/config.toml", row.settings+`
				nvidia-container-cli.root = "`+r.Host.Root+`"
				nvidia-container-runtime.runtimes = ["/run/runtime"]
				nvidia-container-runtime.modes.jit-cdi.nvcdi-feature-flags = ["disable-nvsandboxutils"]`)
			got = append(got, outcome(t, r, wrapper, uuids.Replace(row.asks)))
		}
		return got
	}
	r.Host.Configure("runtime", "runtime.program = '/run/runtime'")
	want, got := outcomes(theirs, "/run/theirs"), outcomes(ours, "/run/ours")

	manual, err := os.ReadFile("../../docs/tasks/migrating.md")
	rig.Check(t, err)
	differing := 0
	for i, row := range rows {
		if got[i] != want[i] {
			differing++
		}
		if (got[i] != want[i]) != (row.differs != "") {
			t.Errorf("%s%s (%s)\n toolkit: %s\n   Davit: %s", row.settings, row.asks, row.differs, want[i], got[i])
		}
		if row.differs != "" && !strings.Contains(string(manual), "\n| "+row.differs+" |") {
			t.Errorf("the manual has no row for: %s", row.differs)
		}
	}
	t.Logf("%d of %d rows differ", differing, len(rows))
}
