// Package released checks that what a release stored still opens whole, through today's programs.
//
// The files in testdata are NEVER rewritten. The programs of commit 3ce1e97 wrote those in v1, and the programs of
// commit 73276d2 those in v2, on simulated hosts (v1/config.toml is a user's file that they accept). Users have files
// like them. If a test here fails, fix the reader. A new release gets a new directory.
//
// The only edits are placeholders for what differs in each run:
//
//	@HOST@, @IMAGE@           the directories of the simulated host and of the container's root
//	@PID@, @STARTED@, @BOOT@  the process of a hold or a reservation
//	@UNTIL@, @SINCE@          when a reservation ends, and when a lease without a container was made
package released

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// allowed is the probe's answer for a device node that the container may open.
const allowed = "allowed, no driver"

const nvidiaVersion = "550.163.01"

// machine is a rig that has today's programs in /usr/bin, where the stored files expect them.
type machine struct {
	*rig.Rig
	t *testing.T
}

func newMachine(t *testing.T, scenario sim.Scenario) machine {
	t.Helper()
	r := rig.New(t, scenario)
	r.Must("cp", rig.Bin(t, "davit"), rig.Bin(t, "davit-hook"), rig.Bin(t, "davit-runtime"), "/usr/bin")
	return machine{r, t}
}

// stored returns a file of testdata as the release would have written it for this host.
func stored(t *testing.T, host *sim.Host, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	rig.Check(t, err)
	content := strings.ReplaceAll(string(data), "@HOST@", host.Root)
	if runtime.GOARCH == "arm64" {
		content = strings.ReplaceAll(content, "x86_64-linux-gnu", "aarch64-linux-gnu")
	}
	return content
}

// installSpecs copies a directory of stored specs to /run/cdi.
func (m machine) installSpecs(dir string) {
	m.t.Helper()
	entries, err := os.ReadDir(filepath.Join("testdata", dir))
	rig.Check(m.t, err)
	for _, entry := range entries {
		m.WriteFile("/run/cdi/"+entry.Name(), stored(m.t, m.Host, dir+"/"+entry.Name()))
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// mixed is the host of v1's specs and list: the scenario "mixed" as it was at the release.
func mixed() sim.Scenario {
	return sim.Scenario{
		NVIDIA: &sim.NVIDIA{GPUs: 2, Fabric: true, Version: nvidiaVersion},
		Intel: &sim.Intel{Devices: []sim.IntelDevice{
			{Model: "Intel(R) Data Center GPU Max 1550", Tiles: 2},
			{Model: "Intel(R) Data Center GPU Flex 170", MaxFunctions: 7},
			{Model: "Intel(R) AI Boost", NPU: true},
		}},
		Ascend:   &sim.Ascend{Physical: []int{5, 2}, Libraries: []string{"dcmi", "cann"}},
		AMD:      &sim.AMD{Modes: []string{"SPX", "DPX"}},
		Provider: &sim.Provider{Indexes: []int{0, 1}},
		Declared: &sim.Declared{Numbers: []int{0}},
	}
}
