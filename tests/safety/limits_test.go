package safety

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// capped gives a command 256 MiB of data and 10 seconds of processor time.
func capped(args ...string) []string {
	return append([]string{"prlimit", "--data=268435456", "--cpu=10", "--core=0"}, args...)
}

func TestInputsPastTheirLimitsAreRefusedUnderACap(t *testing.T) {
	t.Parallel()
	s := newScene(t, modes[0])
	davit, hook := rig.Bin(t, "davit"), rig.Bin(t, "davit-hook")
	huge := rig.Dir(t) + "/huge"
	rig.Check(t, os.WriteFile(huge, nil, 0o644))
	rig.Check(t, os.Truncate(huge, 1<<40))
	precreate := func(env string) rig.Result {
		config := rig.Config("/")
		config.Process.Env = []string{env}
		return s.Exec(capped("sh", "-c", `exec "$0" precreate <"$1/config.json"`, hook, rig.Bundle(t, config))...)
	}

	s.Exec(capped(davit, "--config", huge, "list")...).Want(t, 1, "over the limit of 1 MiB")
	s.Exec(capped(davit, "--config", "/dev/zero", "list")...).Want(t, 1, "over the limit of 1 MiB")
	s.WriteFile("/run/deep.toml", "a = "+strings.Repeat("[", 500_000))
	s.Exec(capped(davit, "--config", "/run/deep.toml", "list")...).Want(t, 1, "deep.toml:1")
	s.Must("sh", "-ec", "mkdir -p /run/many/config.d; cd /run/many; touch config.toml; seq -f config.d/%g.toml 257 | xargs touch")
	s.Exec(capped(davit, "--config", "/run/many/config.toml", "list")...).Want(t, 1, "257 files, over the limit of 256")
	s.Exec(capped(davit, "generate", "--stdout", "--from", huge)...).Want(t, 1, "over the limit of 64 MiB")
	s.Exec(capped("sh", "-c", `exec "$0" precreate </dev/zero`, hook)...).Want(t, 1, "over the limit of 16 MiB")
	precreate("NVIDIA_VISIBLE_DEVICES=0-2000000000").Want(t, 1, "over 4096 devices")
	precreate("DAVIT_DEVICES="+strings.Repeat("vendor.com/gpu=0,", 500_000)).Want(t, 1, "over the limit of 262144")
	s.Must("ln", "-sf", huge, "/run/cdi/davit-vendor.com-gpu.json")
	precreate("DAVIT_DEVICES=vendor.com/gpu=0").Want(t, 1, "over the limit of 32 MiB")

	for i := range 4097 {
		s.Host.Node(fmt.Sprint("/dev/vendor", i), 240, i)
	}
	s.Exec(capped(davit, "--root", s.Host.Root, "list")...).Want(t, 1, "4097 devices, over the limit of 4096")
}

func TestAnImagesCachePastItsLimitIsRefusedUnderACap(t *testing.T) {
	t.Parallel()
	s, root := newScene(t, modes[0]), rig.Image(t, sim.Glibc)
	rig.Check(t, os.Truncate(root.Path("/etc/ld.so.cache"), 1<<40))
	s.WriteFile("/run/capped-hook", "#!/bin/sh\nexec /usr/bin/"+strings.Join(capped(rig.Bin(t, "davit-hook")), " ")+" \"$@\"\n")
	s.Must("chmod", "+x", "/run/capped-hook")
	s.Generate("--hook-path=/run/capped-hook")
	_, err := s.start(s.config(root, "/probe"))
	rig.WantError(t, err, "ld.so.cache", "over the limit of 16777216")
}

// otherYAML is another tool's spec of about this size.
func otherYAML(bytes int) string {
	var spec strings.Builder
	spec.WriteString("cdiVersion: 0.5.0\nkind: other.com/card\ndevices:\n")
	for device := 0; spec.Len() < bytes; device++ {
		fmt.Fprintf(&spec, "  - name: d%d\n    containerEdits:\n      deviceNodes:\n", device)
		for node := range 100 {
			fmt.Fprintf(&spec, "        - path: /dev/other%d\n          permissions: rw\n", node)
		}
	}
	return spec.String()
}

func TestCommandsStayUnderACapAtTheLimits(t *testing.T) {
	t.Parallel()
	const most = 4096
	host := rig.Host(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: most}})
	// Each thread's whole stack counts as data, used or not, and the number of threads depends on the machine.
	limits := []string{"--data=268435456", "--stack=1048576"}
	run := func(args ...string) {
		t.Helper()
		cmd := exec.Command("prlimit", append(limits, rig.DavitCommand(t, host, args...).Args...)...)
		var complaints strings.Builder
		cmd.Stderr = &complaints
		if err := cmd.Run(); err != nil {
			t.Errorf("%s: %v: %.300s", args, err, complaints.String())
		}
	}
	generate := func(format string) { run("generate", "--output-dir", host.Path("/run/cdi"), "--format", format) }
	run("pick", "--count=2048")
	run("topo")
	host.Write("/run/cdi/other.yaml", otherYAML(31<<20))
	host.Write("/run/cdi/third.json", `{"kind": "third.com/card", "devices": [`+strings.Repeat(`{"name": "d"},`, 2<<20)+`{}]}`)
	generate("json")
	asYAML := rig.DavitCommand(t, host, "generate", "--output-dir", host.Path("/run/cdi"), "--format=yaml").Args
	rig.Run(t, exec.Command("prlimit", append(limits, asYAML...)...)).Want(t, 1, "over the limit of 1 MiB for YAML; use JSON")
	host.Configure("fewer", "[kind.\"nvidia.com/gpu\"]\nhide = [\"[1-9][0-9][0-9]*\"]\n")
	generate("yaml")
	generate("json")
	// Its JSON grows with the square, to 700 MB at the limit.
	host.Configure("fewer", "[kind.\"nvidia.com/gpu\"]\nhide = [\"[1-4][0-9][0-9][0-9]\"]\n")
	run("topo", "--json")
}
