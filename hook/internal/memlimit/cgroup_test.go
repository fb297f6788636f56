package memlimit

import (
	"fmt"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
)

func TestWhichCgroupGetsTheLimit(t *testing.T) {
	const scope = "/machine.slice/libpod-a.scope"
	runc := placement{leaf: scope, scope: scope, runtime: "/user.slice", processes: 1}
	with := func(change func(*placement)) placement {
		changed := runc
		change(&changed)
		return changed
	}
	crun := with(func(at *placement) { at.leaf += "/container" })
	session := placement{leaf: "/s-1.scope/1", scope: "/s-1.scope", runtime: "/s-1.scope/sh"}
	protected := with(func(at *placement) { at.protectsRoots = true })
	for name, c := range map[string]struct {
		at           placement
		config, want string
	}{
		"runc":                  {runc, "", scope + "<nil>"},
		"crun":                  {crun, "", scope + "<nil>"},
		"a session's scope":     {session, "", "/1<nil>"},
		"the runtime's":         {with(func(at *placement) { at.runtime = scope }), "", "shares the cgroup"},
		"another program's":     {with(func(at *placement) { at.processes = 2 }), "", "shares the cgroup"},
		"a longer name":         {with(func(at *placement) { at.runtime = scope + "s" }), "", scope + "<nil>"},
		"an init":               {runc, "writes namespace", "could lift the limit"},
		"an init under crun":    {crun, "writes namespace", scope + "<nil>"},
		"an init, nsdelegate":   {protected, "writes namespace", scope + "<nil>"},
		"no namespace":          {protected, "writes", "could leave its own"},
		"the host's as volume":  {protected, "volume namespace", "could leave its own"},
		"a privileged one":      {runc, "writes admin", scope + "<nil>"},
		"read-only, the host's": {runc, "reads", scope + "<nil>"},
	} {
		config := &oci.Container{}
		for word := range strings.FieldsSeq(c.config) {
			switch word {
			case "reads":
				config.Mounts = []ocispec.Mount{{Type: "cgroup", Options: []string{"ro"}}}
			case "writes":
				config.Mounts = []ocispec.Mount{{Type: "cgroup"}}
			case "volume":
				config.Mounts = []ocispec.Mount{{Type: "bind", Source: "/sys/fs/cgroup/"}}
			case "namespace":
				config.Linux.Namespaces = []ocispec.LinuxNamespace{{Type: ocispec.CgroupNamespace}}
			case "admin":
				config.Process.Capabilities.Bounding = []string{"CAP_SYS_ADMIN"}
			}
		}
		own, err := c.at.limited(config)
		if got := own + fmt.Sprint(err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
