package released

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/tests/rig"
)

// values flattens JSON into a set of lines such as `.devices[vendor.com/gpu 0].nodes[] = /dev/vendor0`.
// List entries go by their kind and name, not by position, so that additions move nothing.
func values(t *testing.T, document string) map[string]bool {
	t.Helper()
	var root any
	rig.Check(t, json.Unmarshal([]byte(document), &root))
	lines := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				walk(path+"."+key, field)
			}
		case []any:
			for _, entry := range value {
				object, _ := entry.(map[string]any)
				kind, _ := object["kind"].(string)
				name, _ := object["name"].(string)
				walk(path+"["+strings.TrimSpace(kind+" "+name)+"]", entry)
			}
		default:
			lines[fmt.Sprint(path, " = ", value)] = true
		}
	}
	walk("", root)
	return lines
}

// withoutRuleValues keeps only the field names of driver rules. Which files a driver needs may change.
func withoutRuleValues(lines map[string]bool) map[string]bool {
	kept := map[string]bool{}
	for line := range lines {
		if _, rule, found := strings.Cut(line, "].rules."); found {
			field, _, _ := strings.Cut(rule, " = ")
			if strings.HasPrefix(field, "groups.") {
				continue // they narrowed a driver by capability, and every container gets all of it
			}
			line = ".kinds[].rules." + field
		}
		kept[line] = true
	}
	return kept
}

func wantSubset(t *testing.T, released, today map[string]bool) {
	t.Helper()
	if len(released) == 0 {
		t.Fatal("there is nothing to compare")
	}
	for _, line := range slices.Sorted(maps.Keys(released)) {
		if !today[line] {
			t.Errorf("lost: %s", line)
		}
	}
}

func TestListStillHasEveryField(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, mixed())
	released := values(t, stored(t, host, "v1/list.json"))
	today := values(t, rig.Davit(t, host, "list", "--json").Want(t, 0).Stdout)
	wantSubset(t, withoutRuleValues(released), withoutRuleValues(today))
}

func TestSavedListDecodesWhole(t *testing.T) {
	t.Parallel()
	saved, err := os.ReadFile("testdata/v1/list.json")
	rig.Check(t, err)
	var inventory devices.Inventory
	rig.Check(t, json.Unmarshal(saved, &inventory))
	encoded, err := json.Marshal(inventory)
	rig.Check(t, err)
	wantSubset(t, values(t, string(saved)), values(t, string(encoded)))
}

// namesAndNodes has a line for each device name of a spec, and one for each node that the name gives.
func namesAndNodes(t *testing.T, document string) map[string]bool {
	t.Helper()
	var spec specs.Spec
	rig.Check(t, json.Unmarshal([]byte(document), &spec))
	lines := map[string]bool{}
	for _, device := range spec.Devices {
		name := spec.Kind + "=" + device.Name
		lines[name] = true
		for _, node := range slices.Concat(spec.ContainerEdits.DeviceNodes, device.ContainerEdits.DeviceNodes) {
			lines[name+" has "+node.Path+" from "+node.HostPath] = true
		}
	}
	return lines
}

func TestGenerateFromSavedList(t *testing.T) {
	t.Parallel()
	host := rig.Host(t, mixed())
	host.Write("/list.json", stored(t, host, "v1/list.json"))
	// Without sysfs and the simulated drivers' state, the devices can only come from the list.
	host.Remove("/sys/bus")
	host.Remove("/sim")
	output := t.TempDir()
	rig.Davit(t, host, "generate", "--from", host.Path("/list.json"), "--output-dir", output).Want(t, 0)

	entries, err := os.ReadDir("testdata/v1/specs/hooked")
	rig.Check(t, err)
	for _, entry := range entries {
		generated, err := os.ReadFile(filepath.Join(output, entry.Name()))
		rig.Check(t, err)
		released := namesAndNodes(t, stored(t, host, "v1/specs/hooked/"+entry.Name()))
		today := namesAndNodes(t, string(generated))
		wantSubset(t, released, today)
		for line := range today {
			if name, _, _ := strings.Cut(line, " "); released[name] && !released[line] {
				t.Errorf("gained: %s", line)
			}
		}
	}
}
