package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/tests/sim"
)

const exclusiveConfig = `
runtime.program = "/bin/true"
kind."nvidia.com/gpu".exclusive = true
kind."vendor.com/gpu".exclusive = true
declared = [{kind = "vendor.com/gpu", nodes = ["/dev/vendor/gpu*"]}]
`

// modes times each way to ask for devices, where every device is exclusive.
func (b bench) modes() {
	image := must(sim.BuildImage(b.dir(), sim.Glibc))
	one := func(splitHost) string { return "0:0" }
	all := func(splitHost) string { return "all" }
	free := func(h splitHost) string { return fmt.Sprint("free:", len(h.usable())) }
	byNumber := func(h splitHost) string { return strings.Join(h.usable(), ",") }
	var jobs []sizedJob
	add := func(name string, mode func(splitHost, string) time.Duration, request func(splitHost) string) {
		jobs = append(jobs, sizedJob{name, func(h splitHost) time.Duration { return mode(h, request(h)) }})
	}
	add("precreate, one device", b.precreate, one)
	add("precreate, all", b.precreate, all)
	add("precreate, each by number", b.precreate, byNumber)
	add("precreate, free:8", b.precreate, func(splitHost) string { return "free:8" })
	add("precreate, free:N for half", b.precreate, func(h splitHost) string { return fmt.Sprint("free:", len(h.usable())/2) })
	add("precreate, free:N for all", b.precreate, free)
	add("precreate, free:N for half of a declared kind", b.precreate, func(h splitHost) string {
		return fmt.Sprint("vendor.com/gpu=free:", h.size()/2)
	})
	add("wrapper, one device", b.wrap, one)
	add("wrapper, each by number", b.wrap, byNumber)
	starting := func(ask func(splitHost, string) *oci.Spec) func(splitHost, string) time.Duration {
		return func(h splitHost, request string) time.Duration { return b.hookTime(image, ask(h, request)) }
	}
	add("the spec's hook, one device", starting(byDeviceFlag), one)
	add("the spec's hook, all", starting(byDeviceFlag), all)
	add("prestart, one device", starting(b.byPrestart), one)
	add("prestart, each by number", starting(b.byPrestart), byNumber)
	b.bySize("Requests for exclusive devices", func(h splitHost) {
		for i := range h.size() {
			h.Node(fmt.Sprint("/dev/vendor/gpu", i), 510, i)
		}
		h.Configure("bench", exclusiveConfig)
		timed(b.davit(h.Host, "generate", "--output-dir", h.specs))
	}, jobs)
}

func askingFor(request string) *oci.Spec {
	config := plain("/bin/true")
	variable := "NVIDIA_VISIBLE_DEVICES="
	if strings.Contains(request, "=") {
		variable = "DAVIT_DEVICES="
	}
	config.Process.Env = append(config.Process.Env, variable+request)
	return config
}

// underEngine runs a command below a shell that stands for the engine, whose end gives the devices back.
func underEngine(command ...string) *exec.Cmd {
	return exec.Command("sh", append([]string{"-c", `"$@"; exit`, "sh"}, command...)...)
}

func (b bench) precreate(h splitHost, request string) time.Duration {
	cmd := underEngine(b.bin+"/davit-hook", "precreate", "--config", h.ConfigFile(), "--spec-dir", h.specs)
	cmd.Stdin = bytes.NewReader(must(json.Marshal(askingFor(request))))
	_, took := timed(cmd)
	return took
}

// wrap runs the wrapper in front of a runtime that does nothing.
func (b bench) wrap(h splitHost, request string) time.Duration {
	bundle := b.dir()
	check(os.WriteFile(bundle+"/config.json", must(json.Marshal(askingFor(request))), 0o644))
	cmd := underEngine(b.bin+"/davit-runtime", "create", "--bundle", bundle, "c")
	cmd.Env = append(os.Environ(), "DAVIT_CONFIG="+h.ConfigFile(), "DAVIT_SPEC_DIRS="+h.specs)
	_, took := timed(cmd)
	return took
}

func byDeviceFlag(h splitHost, name string) *oci.Spec {
	return injected(h.specs, "nvidia.com/gpu="+name)("/bin/true")
}

func (b bench) byPrestart(h splitHost, request string) *oci.Spec {
	config := askingFor(request)
	config.Hooks = &oci.Hooks{CreateRuntime: []oci.Hook{{
		Path: b.bin + "/davit-hook", Args: []string{"davit-hook", "prestart", "--config", h.ConfigFile(), "--spec-dir", h.specs},
	}}}
	return config
}

// hookTime starts a container, and returns how long its hooks ran. The runtime's work on the nodes is not Davit's.
func (b bench) hookTime(image *sim.Host, config *oci.Spec) time.Duration {
	stamps := b.dir() + "/stamps"
	stamp := oci.Hook{Path: "/bin/bash", Args: []string{"bash", "-c", `echo "$EPOCHREALTIME" >>"$0"`, stamps}}
	// The first two stamps show what a stamp costs.
	config.Hooks.CreateRuntime = append(append([]oci.Hook{stamp, stamp}, config.Hooks.CreateRuntime...), stamp)
	bundle, remove := b.bundle(image, config)
	defer remove()
	b.run(bundle)
	var first, before, after float64
	must(fmt.Sscan(string(must(os.ReadFile(stamps))), &first, &before, &after))
	return time.Duration((after - before - (before - first)) * float64(time.Second))
}
