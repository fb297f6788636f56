package abilities

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/tests/rig"
)

func TestAPartitionForOneContainerIsNobodyElses(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		b.partition("create", s.parent(), s.small).Want(t, 0)
		before := b.nodesOfAll(s.kind)
		picked := b.davit("pick", "--kind", s.kind, "--count", "2").Want(t, 0).Stdout
		b.partition("lease", s.kind, s.small, s.device).Want(t, 0)
		if after := b.nodesOfAll(s.kind); after != before {
			t.Errorf("all was %s, and is %s", before, after)
		}
		b.davit("pick", "--kind", s.kind, "--count", "2").Want(t, 0, picked)
		b.davit("pick", "--kind", s.kind, "--count", "3").Want(t, 1, "2 qualify")
		b.davit("generate", "--check", "--output-dir", b.Path("/run/cdi")).Want(t, 0)
	})
}

// nodesOfAll returns everything that `all` of a kind gives.
func (b bench) nodesOfAll(kind string) string {
	b.t.Helper()
	all, err := specdir.Catalog{b.Path("/run/cdi")}.Specs(kind)
	rig.Check(b.t, err)
	_, device, err := all.Device("all")
	rig.Check(b.t, err)
	edits, err := json.Marshal(device.ContainerEdits)
	rig.Check(b.t, err)
	return string(edits)
}

func TestATemplateSplitsNoDeviceThatALayoutCovers(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		for _, covered := range []string{s.device, "[1-9]", "ALL"} {
			b.layout(s.kind, covered, nil)
			b.partition("lease", s.kind, s.small, s.device).Want(t, 1, "layout.toml:2", s.parent())
		}
		b.partition("lease", s.kind, s.small, "all").Want(t, 1, "layout")
		wantWhole(t, b.Host)
		b.layout(s.kind, "0", nil)
		b.partition("lease", s.kind, s.small, "all").Want(t, 0)
		b.davit("partition", "list").Want(t, 0, s.parent()+":")
	})
}

func TestADryRunFindsAMisspeltTemplate(t *testing.T) {
	forEachSplitter(t, func(t *testing.T, s splitter) {
		b := newBench(t, s.scenario)
		for _, typo := range []string{s.small[:len(s.small)-1], strings.Replace(s.small, "0", "", 1) + "x"} {
			b.layout(s.kind, s.device, map[string]int{typo: 1})
			b.partition("apply", "--dry-run").Want(t, 1, "has no template", typo)
			b.partition("create", "--dry-run", s.parent(), typo).Want(t, 1, "has no template", typo)
		}
		b.layout(s.kind, "[1-9]", map[string]int{strings.ToUpper(s.small): 1})
		b.partition("apply", "--dry-run").Want(t, 0, "create "+s.small+" on "+s.parent())
		b.layout(s.kind, "9*", map[string]int{s.small: 1})
		b.partition("apply", "--dry-run").Want(t, 0, `"9*" matches no device`)
	})
}
