package abilities

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestLinksOfEveryVendor(t *testing.T) {
	t.Parallel()
	bridged := sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8, Bridged: true}}
	for _, c := range []struct {
		scenario sim.Scenario
		pairs    map[string]string
	}{
		{rig.Scenario(t, "nvidia"), map[string]string{"0 7": "NVLink 18 4.0 true 478 [p2p p2p-atomics] system"}},
		{bridged, map[string]string{"2 3": "NVLink 12 4.0 false 318 [p2p p2p-atomics] switch", "1 2": " 0  false 0 [] host-bridge"}},
		{rig.Scenario(t, "intel"), map[string]string{"0 3": "XeLink 2  false 52 [p2p p2p-atomics] host-bridge", "3 4": " 0  false 0 [p2p] host-bridge"}},
		{rig.Scenario(t, "ascend"), map[string]string{"0 8": "HCCS 0  false 0 [p2p p2p-atomics] host-bridge", "4 10": " 0  false 0 [] system"}},
		{rig.Scenario(t, "amd"), map[string]string{"1 3": "XGMI 0  false 64 [p2p p2p-atomics] host-bridge", "3 4": " 0  false 0 [] system"}},
		{rig.Scenario(t, "provider"), map[string]string{"2 3": " 0  false 0 [] board", "0 8": " 0  false 0 [] numa-node"}},
	} {
		got := map[string]string{}
		for _, l := range rig.JSON[struct{ Links []devices.Link }](t, newBench(t, c.scenario).davit("topo", "--json").Want(t, 0)).Links {
			_, from, _ := strings.Cut(l.From, "=")
			_, to, _ := strings.Cut(l.To, "=")
			got[from+" "+to] = fmt.Sprintf("%s %d %s %t %d %s %s", l.Fabric, l.Count, l.Version, l.Switched, l.BytesPerSecond/1e9, l.Capabilities, l.Path)
		}
		for pair, want := range c.pairs {
			if got[pair] != want {
				t.Errorf("%s: got %q, want %q", pair, got[pair], want)
			}
		}
	}
}

func TestTopoAcrossVendors(t *testing.T) {
	t.Parallel()
	b := newBench(t, rig.Scenario(t, "mixed"))
	b.Set("provider", "model", "a\"]; \\ \n\x1b")
	row := strings.Fields(strings.Split(b.davit("topo").Want(t, 0, "NVLink:18: through switches").Stdout, "\n")[1])
	if got, want := strings.Join(row, " "), "D0 amd.com/gpu=0 X XGMI PHB PHB NODE NODE PHB PHB PHB PHB SYS ? 0 0-31"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	dot := exec.Command(need.Program(t, "dot"), "-Tplain")
	dot.Stdin = strings.NewReader(b.davit("topo", "--dot").Want(t, 0).Stdout)
	rig.Run(t, dot).Want(t, 0, `edge "nvidia.com/gpu=1" "NVLink switches"`, `edge "amd.com/gpu=0" "amd.com/gpu=1"`)
}

func TestPick(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 8, Bridged: true, MIG: []sim.MIG{{GPU: 7, GPUInstance: 1, Profile: "3g.40gb"}}}}).Generate()
	picks := func(want string, flags ...string) []string {
		t.Helper()
		out := r.Davit(append([]string{"pick", "--kind", "nvidia.com/gpu"}, flags...)...).Want(t, 0).Stdout
		if got := strings.TrimSpace(strings.ReplaceAll(out, "--device nvidia.com/gpu=", "")); got != want {
			t.Errorf("%q picks %q, want %q", flags, got, want)
		}
		return strings.Fields(out)
	}
	picks("0 1", "--count=2")
	picks("0 1 2 3 4 5 6 7:0", "--count=8")
	r.Davit("pick", "--count=8", "--min-memory=64GiB").Want(t, 1, "7 qualify (1 with too little")
	r.Host.Set("nvidia", "gpu0.ecc", "2")
	id := start(t, r, picks("2 3", "--count=2")...)
	picks("4 5", "--count=2", "--idle")
	r.Host.Set("nvidia", "gpu4.pid", "77")
	picks("5 6", "--count=2", "--idle")
	remove(t, r, id)
	picks("2 3", "--count=2", "--idle")
	r.Davit("pick", "--count=0").Want(t, 2)
	r.Davit("pick", "--min-memory=lots").Want(t, 2, "512MiB")
}
