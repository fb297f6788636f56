package abilities

import (
	"strconv"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestAPartitionForOneContainer(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		r := rig.New(t, s.scenario).Generate()
		root := rig.Image(t, sim.Glibc)
		ask := func(flags ...string) []string {
			return append(flags, "--env=DAVIT_DEVICES="+s.parent(), "--env=DAVIT_TEMPLATE="+s.large)
		}
		for _, modes := range [][]string{{r.Precreate()}, {r.Wrapper()}, {r.Precreate(), r.Wrapper()}} {
			r.Expect(root, s.finds, ask(modes...)...)
			wantWhole(t, r.Host)
		}
		first, second := start(t, r, ask(r.Precreate())...), start(t, r, ask(r.Precreate())...)
		r.Refused(root, []string{"DAVIT_TEMPLATE", "no room"}, ask(r.Wrapper())...)
		r.Davit("partition", "list").Want(t, 0, "one container")
		// A layout neither counts nor takes them.
		bench{r.Host, t}.layout(s.kind, "all", nil)
		r.Davit("partition", "apply").Want(t, 0, "nothing to change")
		remove(t, r, first)
		wantPartitions(t, r.Host, map[string]int{s.large: 1})
		remove(t, r, second)
		wantWhole(t, r.Host)
		r.Davit("generate", "--check").Want(t, 0)
	})
}

func TestOrphansAreCollected(t *testing.T) {
	t.Parallel()
	s := splitters["vnpu"]
	r := rig.New(t, s.scenario).Generate()
	config := rig.Config(rig.Image(t, sim.Glibc).Root, "/bin/true")
	config.Process.Env = append(config.Process.Env, "ASCEND_VISIBLE_DEVICES=1", "ASCEND_VNPU_SPECS="+s.small)
	// Nobody deletes this container, so its poststop hook never runs.
	r.Must("sh", "-c", `"$0" create --bundle "$1" orphan >/run/log 2>&1 || cat /run/log`, rig.Bin(t, "davit-runtime"), rig.Bundle(t, config))
	r.Davit("partition", "apply").Want(t, 0)
	wantPartitions(t, r.Host, map[string]int{s.small: 1})
	r.Must("runc", "start", "orphan")
	r.Eventually(func() error {
		_, err := r.Try("sh", "-c", "runc state orphan | grep stopped")
		return err
	})
	r.Davit("partition", "apply").Want(t, 0)
	wantWhole(t, r.Host)
	r.Must("runc", "delete", "orphan")
}

func TestAKilledSplitLeavesNothing(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		for step := 1; ; step++ {
			b.Set(s.driver, "kill_at", strconv.Itoa(step))
			killed := b.splitFor(s.kind, s.large, s.device).Status == -1 || b.partition("release", testToken).Status == -1
			b.Set(s.driver, "kill_at", "0")
			b.partition("release", testToken).Want(t, 0) // the test is the engine, and lives on
			b.partition("apply").Want(t, 0)
			wantWhole(t, b.Host)
			if !killed {
				return
			}
		}
	})
}

func TestATemplateIsNeverIgnored(t *testing.T) {
	t.Parallel()
	s := splitters["vnpu"]
	r := rig.New(t, s.scenario).Generate()
	root, specs := rig.Image(t, sim.Glibc), "--env=ASCEND_VNPU_SPECS="+s.small
	r.Refused(root, []string{"ASCEND_VNPU_SPECS would be ignored"}, specs, "--device="+s.parent())
	r.Expect(root, rig.Answers{"stat /dev/davinci1": "missing"}, specs, "--device="+s.parent(), r.Wrapper())
	r.Refused(root, []string{"comes too late"}, specs, "--env=ASCEND_VISIBLE_DEVICES=1", r.Prestart())
	r.Refused(root, []string{"exactly one kind"}, "--env=DAVIT_TEMPLATE="+s.small, r.Wrapper())
	// The partition is made before the limit is refused.
	for _, limit := range []string{"--env=DAVIT_COMPUTE_LIMIT=5", "--env=DAVIT_MEMORY_LIMIT=1G"} {
		r.Refused(root, []string{"ascend.com/npu lacks the ability"},
			specs, "--env=ASCEND_VISIBLE_DEVICES=all", limit, r.Wrapper())
		wantWhole(t, r.Host)
	}
	changes := r.Host.Get("ascend", "changes")
	r.Host.Configure("requests", "[requests]\nallow = false\n")
	r.Refused(root, []string{"this host refuses"}, specs, "--env=ASCEND_VISIBLE_DEVICES=1", r.Wrapper())
	if r.Host.Get("ascend", "changes") != changes {
		t.Error("a forbidden request made a partition")
	}
}

func TestATemplateByAnnotation(t *testing.T) {
	t.Parallel()
	s := splitters["vnpu"]
	r := rig.WithPodman(t, daemons.NewPodman5(t), s.scenario).Generate()
	root := rig.Image(t, sim.Glibc)
	device, template := "--annotation=cdi.k8s.io/test="+s.parent(), "--annotation=davit.dev/template="+s.large
	r.Refused(root, []string{"davit.dev/template would be ignored"}, "--device="+s.parent(), template)
	r.Host.Configure("requests", "[requests]\nallow_variables = false\n")
	r.Expect(root, s.finds, device, template, "--env=DAVIT_TEMPLATE="+s.small, r.Precreate(), r.Wrapper())
	r.Refused(root, []string{"DAVIT_TEMPLATE", "allow_variables"}, device, "--env=DAVIT_TEMPLATE="+s.small, r.Wrapper())
	r.Host.Configure("requests", "[requests]\nallow_templates = false\n")
	r.Refused(root, []string{"davit.dev/template", "allow_templates"}, device, template, r.Wrapper())
	r.Expect(root, rig.Answers{"open /dev/davinci1": allowed}, device, r.Wrapper())
	wantWhole(t, r.Host)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{Provider: &sim.Provider{Indexes: []int{0, 1}}, Declared: &sim.Declared{Numbers: []int{0}}})
	r.Host.Set("provider", "soft.1", "1")
	r.Generate()
	root := rig.Image(t, sim.Glibc)
	const hard, memory, compute = "--device=example.com/xpu=0", "--env=DAVIT_MEMORY_LIMIT=1.5GiB", "--env=DAVIT_COMPUTE_LIMIT=30%"
	limited := rig.Answers{"env XPU_MEMORY_LIMIT": "1536", "env XPU_COMPUTE_LIMIT": "30", "env LD_PRELOAD": "/opt/xpu/libxpu_limiter.so:libapp.so.2", "maps libxpu_limiter": "loaded"}
	for _, flags := range [][]string{{hard, r.Precreate()}, {"--env=XPU_REQUEST=0", r.Wrapper()}, {hard, r.Precreate(), r.Wrapper()}} {
		r.Expect(root, limited, append(flags, memory, compute, "--env=LD_PRELOAD=libapp.so.2", "--env=XPU_MEMORY_LIMIT=999999")...)
	}
	r.Expect(root, limited, hard, r.Precreate(), r.Wrapper(), "--env=LD_PRELOAD=libapp.so.2", "--env=DAVIT_MEMORY_LIMIT=1T",
		"--annotation=davit.dev/memory-limit=1.5GiB", "--annotation=davit.dev/compute-limit=30")
	r.Expect(root, rig.Answers{"env LD_PRELOAD": "unset", "maps libxpu_limiter": "missing"}, hard, r.Wrapper())
	for words, flags := range map[string][]string{
		"DAVIT_MEMORY_LIMIT would be ignored":          {hard, memory},
		"comes too late":                               {"--env=XPU_REQUEST=0", compute, r.Prestart()},
		`example.com/xpu=1 lacks the ability "limits"`: {"--device=example.com/xpu=all", memory, r.Wrapper()},
		`vendor.com/gpu lacks the ability "limits"`:    {hard, "--device=vendor.com/gpu=0", compute, r.Wrapper()},
		"has no device":                                {memory, r.Wrapper()},
		"is not a whole percentage":                    {hard, "--env=DAVIT_COMPUTE_LIMIT=150", r.Wrapper()},
		"takes no less than 1048576 bytes":             {hard, "--env=DAVIT_MEMORY_LIMIT=8", r.Wrapper()},
	} {
		r.Refused(root, []string{words}, flags...)
	}
	r.Host.Remove("/opt/xpu/libxpu_limiter.so")
	r.Refused(root, []string{"libxpu_limiter.so"}, hard, memory, r.Wrapper())
}
