package doctor

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/programs"
)

func TestGPUsFlag(t *testing.T) {
	if programs.FindAsService(hookcall.GPUsHook) != "" {
		t.Skip("this machine has a hook of its own")
	}
	const own, foreign = "[davit-hook, apply]", "[nvidia-cdi-hook, chmod]"
	for _, c := range []struct {
		version, link, to, specArgs string
		want, text                  string
	}{
		{"26.1", "", "", own, "warning gpus-flag", "there is no " + hookcall.GPUsHook},
		{"26.1", hookcall.GPUsHook, "gone", own, "warning gpus-flag", "there is no " + hookcall.GPUsHook},
		{"26.1", hookcall.GPUsHook, hookcall.Program, own, "ok gpus-flag", "through"},
		{"26.1", hookcall.GPUsHook, hookcall.Program, "[davit-hook, hold]", "ok gpus-flag", "through"},
		{"26.1", hookcall.GPUsHook, hookcall.Program, "", "warning gpus-flag", "no spec defines"},
		{"26.1", hookcall.GPUsHook, hookcall.Program, foreign, "warning gpus-flag", "cannot add the hooks"},
		{"26.1", hookcall.GPUsHook, "toolkit", "", "ok gpus-flag", "through"},
		{"29.1", hookcall.NVIDIAProgram, hookcall.Program, own, "warning gpus-flag", "there is no"},
		{"29.2", hookcall.NVIDIAProgram, hookcall.Program, own, "ok gpus-flag", "by CDI"},
	} {
		files := map[string]string{hookcall.Program: "", "toolkit": ""}
		if c.specArgs != "" {
			spec := specWith("0.5.0", "hooks: [{hookName: createContainer, path: /a, args: "+c.specArgs+"}]")
			files["a.yaml"] = strings.Replace(spec, "vendor.com", "nvidia.com", 1)
		}
		dir := tree(t, files)
		if c.link != "" {
			if err := os.Symlink(c.to, dir+"/"+c.link); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("PATH", dir)
		e := &checker{Options: Options{SpecDirs: []string{dir}}, specs: specdir.Catalog{dir}.Files()}
		e.inventory.Devices = []devices.Device{{Kind: hookcall.NVIDIAKind, Name: "0"}}
		docker := engineOf(engines.Docker, c.version)
		docker.byCDI = true
		e.checkGPUsFlag(&docker)
		wantFindings(t, e, c.want, c.text)
		if docker.byGPUs != strings.HasPrefix(c.want, "ok") {
			t.Errorf("%+v: byGPUs is %v", c, docker.byGPUs)
		}
	}
}

func TestATrialAsksOnlyInWaysThatTheConfigServes(t *testing.T) {
	docker := engine{byWrapper: true, byGPUs: true}
	gpu := devices.Device{Kind: hookcall.NVIDIAKind, Name: "0"}
	for want, policy := range map[string]config.Requests{
		"[[--env=DAVIT_DEVICES=nvidia.com/gpu=0] [--gpus=device=0]]": {},
		"[[--gpus=device=0]]": {AllowVariables: new(false)},
		"[]":                  {Allow: new(false)},
	} {
		if got := fmt.Sprint(docker.requestFlags(gpu, policy)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
