package abilities

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// The seed decides the starts and whom to kill. Where in its work a kill finds a program is up to the scheduler.
var (
	killSeed   = flag.Uint64("kill-seed", 1, "the seed of TestStartsThatAreKilledAtRandom")
	killRounds = flag.Int("kill-rounds", 20, "its least number of rounds without the service, and again with it")
)

const (
	killGPUs = 6
	// exclusiveGPUs are the first ones.
	exclusiveGPUs = 2
)

// role is the part that a process plays in a start.
type role string

// victims are the roles that are killed. The wrapper becomes the runtime, and a job is the davit that a hook runs.
var victims = []role{"podman", "conmon", "wrapper", "runc", "crun", "precreate hook", "start hook", "job", "back end"}

// The other roles.
const (
	payload role = "payload"
	// changing is on its way out, or into another program.
	changing  role = "changing"
	bystander role = "bystander"
)

func (p process) role() role {
	args := p.args()
	if args == nil {
		if status, err := os.ReadFile(string(p) + "/status"); err == nil && !strings.Contains(string(status), "(zombie)") {
			return changing
		}
		return bystander
	}
	has := func(arg string) bool { return slices.Contains(args[1:], arg) }
	switch program := filepath.Base(args[0]); {
	case program == "podman" && has("run"), program == "conmon", program == "runc", program == "crun":
		return role(program)
	case program == "davit-runtime" && has("create"):
		return "wrapper"
	case program == "davit-hook" && has("precreate"):
		return "precreate hook"
	case program == "davit-hook":
		return "start hook"
	case has(programs.BackendFlag):
		return "back end"
	case has(hookcall.JobCommand) || has("release"):
		return "job"
	case program == "sleep", program == "sh" && strings.Contains(args[len(args)-1], "exec sleep"):
		return payload
	default:
		return bystander
	}
}

// process is one of the throw-away machine's, by its directory in that machine's /proc.
type process string

// args returns nil for a process that has ended.
func (p process) args() []string {
	data, _ := os.ReadFile(string(p) + "/cmdline")
	if len(data) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// kill reports whether the process was still there. It goes by the directory, so it reaches no other machine's process.
func (p process) kill() bool {
	dir, err := os.Open(string(p))
	if err != nil {
		return false
	}
	defer dir.Close()
	return p.args() != nil && unix.PidfdSendSignal(int(dir.Fd()), unix.SIGKILL, nil, 0) == nil
}

// share is a GPU, or one of its GPU instances, which count from 1.
type share struct{ gpu, instance int }

func (s share) overlaps(other share) bool {
	return s.gpu == other.gpu && (s.instance == other.instance || s.instance == 0 || other.instance == 0)
}

// order is one start. It names a GPU, or asks for free ones, or for a template.
type order struct {
	round, free int
	template    string
	flags       []string
}

func (o order) sort() string {
	switch {
	case o.free > 0:
		return "free"
	case o.template != "":
		return "template"
	default:
		return "named"
	}
}

// tenant is a container that has been seen running.
type tenant struct {
	order
	process process
	shares  []share
	// seen is the round in which that was.
	seen int
	// wholeAt has a moment of its life at which a GPU was not split.
	wholeAt map[int]time.Time
}

func (c *tenant) String() string {
	return fmt.Sprintf("%v of round %d, with %v,", c.flags, c.round, c.shares)
}

// havoc starts containers, kills at random, and judges by the containers' nodes and the driver's files.
type havoc struct {
	*rig.Rig
	t      *testing.T
	driver sim.NVIDIA
	random *rand.Rand
	image  string
	// editors are the flags of the modes that can serve any request, under each runtime.
	editors [][]string
	round   int
	// orders and tenants are by the container's number, which is also how long it sleeps.
	orders  map[int]order
	tenants map[int]*tenant
	started map[string]int

	mutex sync.Mutex
	kills map[role]int
	// spans follow how long each role's processes live, so that kills spread over that time on any machine.
	spans map[role]time.Duration
}

func newHavoc(t *testing.T) *havoc {
	h := &havoc{
		t: t, driver: sim.NVIDIA{GPUs: killGPUs}, random: rand.New(rand.NewPCG(*killSeed, 0)),
		orders: map[int]order{}, tenants: map[int]*tenant{}, started: map[string]int{},
		kills: map[role]int{}, spans: map[role]time.Duration{},
	}
	h.Rig = exclusiveRig(rig.New(t, sim.Scenario{NVIDIA: &h.driver}),
		"[kind.\"nvidia.com/gpu\"]\nexclusive_devices = [\"0\", \"1\"]\n")
	h.image = h.Import(rig.Image(t, sim.Glibc))
	h.Must("cp", "-rL", "/etc/davit", "/etc/davit-crun")
	h.WriteFile("/etc/davit-crun/config.d/runtime.toml", "[runtime]\nprogram = \"crun\"\n")
	h.WriteFile("/usr/bin/davit-crun",
		"#!/bin/sh\nDAVIT_CONFIG=/etc/davit-crun/config.toml exec "+rig.Bin(t, "davit-runtime")+" \"$@\"\n")
	h.Must("chmod", "+x", "/usr/bin/davit-crun")
	h.editors = [][]string{
		{h.Precreate(), "--runtime=runc"}, {h.Precreate(), "--runtime=crun"}, {h.Wrapper()}, {"--runtime=/usr/bin/davit-crun"},
	}
	for _, victim := range victims {
		h.spans[victim] = 100 * time.Millisecond
	}
	return h
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (h *havoc) newOrder() order {
	o := order{round: h.round, flags: slices.Clone(pick(h.random, h.editors...))}
	name := strconv.Itoa(h.random.IntN(killGPUs))
	switch h.random.IntN(6) {
	case 0:
		o.flags = []string{pick(h.random, "--runtime=runc", "--runtime=crun"), "--device=nvidia.com/gpu=" + name}
		return o
	case 1:
	case 2, 3:
		o.free = pick(h.random, 1, 1, 2)
		name = fmt.Sprint("free:", o.free)
	default:
		o.template = pick(h.random, "1g.10gb", "3g.40gb")
		o.flags = append(o.flags, "--env=DAVIT_TEMPLATE="+o.template)
		name = pick(h.random, name, "all")
	}
	o.flags = append(o.flags, "--env=DAVIT_DEVICES=nvidia.com/gpu="+name)
	return o
}

// run starts a container whose first act is to note which GPUs are split.
func (h *havoc) run(number int, o order) error {
	_, err := h.Podman(slices.Concat([]string{
		"run", "--detach", "--network=none", "--cgroup-parent=" + h.Cgroup(), fmt.Sprint("--name=c", number),
		"--volume=" + h.Host.Path("/sim/nvidia") + ":/driver:ro",
	}, o.flags, []string{
		h.image, "sh", "-c", fmt.Sprint("grep -H . /driver/gpu?.mig_mode >/dev/shm/modes; exec sleep ", number),
	})...)
	return err
}

// processes returns those of the machine that have one of the roles.
func (h *havoc) processes(roles ...role) (found []process) {
	entries, _ := os.ReadDir(h.Path("/proc"))
	for _, entry := range entries {
		p := process(h.Path("/proc/" + entry.Name()))
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		if slices.Contains(roles, p.role()) {
			found = append(found, p)
		}
	}
	return found
}

// hunt kills one process of a role that appears before the round is over, a fraction of the way through its life.
func (h *havoc) hunt(victim role, fraction float64, spared []process, over <-chan struct{}) {
	for wait(2*time.Millisecond, over) {
		fresh := slices.DeleteFunc(h.processes(victim), func(p process) bool { return slices.Contains(spared, p) })
		if len(fresh) == 0 {
			continue
		}
		h.mutex.Lock()
		span := h.spans[victim]
		h.mutex.Unlock()
		isInTime := wait(time.Duration(fraction*float64(span)), over)
		hit := isInTime && fresh[0].role() == victim && fresh[0].kill()
		h.mutex.Lock()
		if h.spans[victim] = span / 2; hit {
			h.spans[victim] = span * 2
			h.kills[victim]++
		}
		h.mutex.Unlock()
		if hit {
			return
		}
	}
}

// endStuckRuntimes lets a podman go on that waits for the child of a killed runtime.
func (h *havoc) endStuckRuntimes(over <-chan struct{}) {
	var earlier []process
	for wait(2*time.Second, over) {
		now := h.processes("runc", "crun")
		for _, p := range now {
			if slices.Contains(earlier, p) {
				p.kill()
			}
		}
		earlier = now
	}
}

// wait returns false as soon as the round is over.
func wait(d time.Duration, over <-chan struct{}) bool {
	select {
	case <-over:
		return false
	case <-time.After(d):
		return true
	}
}

// play runs one round: some containers start and some stop, all at once, while programs are killed.
func (h *havoc) play() {
	const startsAtOnce, killsAtOnce = 5, 3
	h.round++
	var work, hunters sync.WaitGroup
	over := make(chan struct{})
	spared := h.processes(victims...)
	for i := range killsAtOnce {
		victim, fraction := victims[(int(*killSeed%1000)+h.round*killsAtOnce+i)%len(victims)], h.random.Float64()
		hunters.Go(func() { h.hunt(victim, fraction, spared, over) })
	}
	hunters.Go(func() { h.endStuckRuntimes(over) })
	// In every other round all want the same, which is when a missing lock shows.
	isRush, o := h.round%2 == 0, h.newOrder()
	for range startsAtOnce {
		if !isRush {
			o = h.newOrder()
		}
		number, o := 10_000+len(h.orders), o
		h.orders[number] = o
		work.Go(func() {
			// Any other refusal is as good as a kill.
			if err := h.run(number, o); err != nil && strings.Contains(err.Error(), "was chosen for this container, but") {
				h.t.Errorf("a device was promised twice: %v", err)
			}
		})
	}
	// These draw from a source of their own, so that the seed alone decides the starts.
	for number, c := range h.tenants {
		switch rand.New(rand.NewPCG(*killSeed, uint64(number*1000+h.round))).IntN(5) {
		case 0:
			work.Go(func() { _, _ = h.Podman("rm", "--force", "--time=0", fmt.Sprint("c", number)) })
		case 1:
			c.process.kill()
		}
	}
	work.Wait()
	close(over)
	hunters.Wait()
	h.judge()
	// A runtime whose engine was killed waits for ever to be told to start its container.
	for _, p := range h.processes("runc", "crun") {
		p.kill()
	}
}

// look reads the nodes of a container, and what it noted. It returns nil if the container has ended.
func (h *havoc) look(p process, o order) *tenant {
	c := &tenant{order: o, process: p, seen: h.round, wholeAt: map[int]time.Time{}}
	has := func(format string, minor int) bool {
		_, err := os.Stat(string(p) + "/root/dev/" + fmt.Sprintf(format, minor))
		return err == nil
	}
	modes, _ := os.ReadFile(string(p) + "/root/dev/shm/modes")
	for gpu := range killGPUs {
		if strings.Contains(string(modes), fmt.Sprintf("gpu%d.mig_mode:0", gpu)) {
			c.wholeAt[gpu] = modified(string(p) + "/root/dev/shm/modes")
		}
		before := len(c.shares)
		for instance := 1; instance < 15; instance++ {
			if has("nvidia-caps/nvidia-cap%d", h.driver.CapabilityMinor(h.driver.Minor(gpu), instance, -1)) {
				c.shares = append(c.shares, share{gpu, instance})
			}
		}
		if len(c.shares) == before && has("nvidia%d", h.driver.Minor(gpu)) {
			c.shares = append(c.shares, share{gpu: gpu})
		}
	}
	if !has("../proc/%d/stat", 1) {
		return nil
	}
	return c
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// judge reads the driver between two looks at which containers live, so that it blames none that ends meanwhile.
func (h *havoc) judge() {
	for _, p := range h.processes(payload) {
		if args := p.args(); len(args) == 2 {
			if number, _ := strconv.Atoi(args[1]); h.tenants[number] == nil {
				if c := h.look(p, h.orders[number]); c != nil {
					h.tenants[number] = c
					h.started[c.sort()]++
				}
			}
		}
	}
	splits := h.splits()
	// The time of a GPU's mode also shows a split that is over by now.
	var switched [killGPUs]time.Time
	for gpu := range switched {
		switched[gpu] = modified(h.Host.Path(fmt.Sprintf("/sim/nvidia/gpu%d.mig_mode", gpu)))
	}
	maps.DeleteFunc(h.tenants, func(_ int, c *tenant) bool { return c.process.args() == nil })
	for _, c := range h.tenants {
		if len(c.shares) != max(c.free, 1) {
			h.t.Errorf("%v has the wrong number of devices", c)
		}
		for _, s := range c.shares {
			// Only a container that names a GPU may get one that is split already.
			wholeAt, wasWhole := c.wholeAt[s.gpu]
			if s.instance == 0 && (wasWhole && switched[s.gpu].After(wholeAt) || !wasWhole && c.sort() != "named") {
				h.t.Errorf("GPU %d has been split while %v runs", s.gpu, c)
			} else if s.instance != 0 && splits[s] != c.template {
				h.t.Errorf("%v runs, and the driver has %v", c, splits)
			}
			if !wasWhole && splits[share{gpu: s.gpu}] == "" {
				c.wholeAt[s.gpu] = switched[s.gpu]
			}
			for _, other := range h.tenants {
				// A container may name a shared GPU that another has, unless that one came later and wanted it free.
				mayShare := s.gpu >= exclusiveGPUs && (c.sort() == "named" && (other.free == 0 || c.seen >= other.round) ||
					other.sort() == "named")
				if other != c && !mayShare && slices.ContainsFunc(other.shares, s.overlaps) {
					h.t.Errorf("%v and %v have the same device", c, other)
				}
			}
		}
	}
	if h.t.Failed() {
		h.t.Fatalf("in round %d of seed %d; davit ps says:\n%s", h.round, *killSeed, h.Davit("ps").Stdout)
	}
}

// splits returns the driver's GPU instances with their templates, and the GPUs that are in MIG mode.
func (h *havoc) splits() map[share]string {
	splits := map[share]string{}
	for gpu := range killGPUs {
		if h.Host.Get("nvidia", fmt.Sprintf("gpu%d.mig_mode", gpu)) != "0" {
			splits[share{gpu: gpu}] = "MIG mode"
		}
		for instance := 1; instance < 15; instance++ {
			if template := h.Host.Get("nvidia", fmt.Sprintf("gpu%d.gi%d", gpu, instance)); template != "" {
				splits[share{gpu, instance}] = template
			}
		}
	}
	return splits
}

// playUntilCovered goes on until each role has been killed and each sort of container has run, however slow the machine.
// Then it kills every container and engine, so that no poststop hook clears anything away.
func (h *havoc) playUntilCovered() {
	const least = 2
	clear(h.kills)
	clear(h.started)
	isCovered := func() bool {
		return !slices.ContainsFunc(victims, func(victim role) bool { return h.kills[victim] < least }) &&
			min(h.started["named"], h.started["free"], h.started["template"]) >= least
	}
	rounds := 0
	for ; rounds < *killRounds || !isCovered(); rounds++ {
		if rounds == *killRounds+100 {
			h.t.Fatalf("after %d rounds the kills are %v, and the containers %v", rounds, h.kills, h.started)
		}
		h.play()
	}
	h.t.Logf("seed %d: %d rounds, kills %v, containers %v", *killSeed, rounds, h.kills, h.started)
	h.Eventually(func() error {
		left := slices.Concat(h.processes("conmon"), h.processes("runc", "crun", "wrapper", payload))
		for _, p := range left {
			p.kill()
		}
		if left = append(left, h.processes("precreate hook", "start hook", "job", changing)...); len(left) > 0 {
			return fmt.Errorf("%s still runs: %q", left[0], left[0].args())
		}
		return nil
	})
	clear(h.tenants)
}

// wantAllGPUsFree starts a container that needs them all.
func (h *havoc) wantAllGPUsFree() {
	h.t.Helper()
	want := rig.Answers{}
	for gpu := range killGPUs {
		want[fmt.Sprint("stat /dev/nvidia", gpu)] = "ok"
	}
	h.ExpectOf(want, h.Wrapper(), fmt.Sprint("--env=DAVIT_DEVICES=nvidia.com/gpu=free:", killGPUs), h.image)
	if splits := h.splits(); len(splits) > 0 {
		h.t.Fatalf("the driver still has %v", splits)
	}
}

func TestStartsThatAreKilledAtRandom(t *testing.T) {
	t.Parallel()
	h := newHavoc(t)
	// Without the service, the next start clears away what is left.
	h.playUntilCovered()
	h.wantAllGPUsFree()

	h.StartDaemon(func() error { return nil }, rig.DavitCommand(t, h.Host, "watch").Args...)
	h.playUntilCovered()
	h.Eventually(func() error {
		left := glob(h.Host.Path("/run/davit-allocations/*/*"))
		left = append(left, glob(h.Host.Path("/var/lib/davit/partitions.json"))...)
		if splits := h.splits(); len(splits)+len(left) > 0 {
			return fmt.Errorf("the driver still has %v, and Davit %v", splits, left)
		}
		_, err := h.Try(rig.DavitCommand(t, h.Host, "generate", "--check").Args...)
		return err
	})
	h.wantAllGPUsFree()
}
