package partition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

var (
	small = devices.Template{Name: "1g", ComputeUnits: 1, Most: 7, Fits: new(2)}
	large = devices.Template{Name: "3g", ComputeUnits: 3, Most: 2}
	mode  = devices.Template{Name: "DPX", Together: true, Yields: 2}
)

// stateWith returns the device a/b=0. A partition's ID says whether it is "busy" or "leased".
func stateWith(templates []devices.Template, partitions string) DeviceState {
	b := DeviceState{Device: devices.Device{Kind: "a/b", Name: "0", Split: partitions != ""}, Templates: templates}
	for i, word := range strings.Fields(partitions) {
		template, id, _ := strings.Cut(word, ":")
		b.Partitions = append(b.Partitions, devices.Device{
			Kind: "a/b", Name: fmt.Sprint("0:", i), Partition: &devices.Partition{Template: template, ID: id},
		})
	}
	return b
}

func wantPlan(t *testing.T, steps []Step, err error, want string) {
	t.Helper()
	if err != nil && !strings.Contains(err.Error(), want) || err == nil && fmt.Sprint(steps) != want {
		t.Errorf("got %v, %v; want %s", steps, err, want)
	}
}

func TestPlanCreate(t *testing.T) {
	for _, c := range []struct {
		has, template string
		count         int
		want          string
	}{
		{"", "1G", 0, "[create 1g on a/b=0]"},
		{"3g", "1g", 2, "[create 1g on a/b=0 create 1g on a/b=0]"},
		{"3g", "1g", 3, "no room for 3 of 1g, only for 2"},
		{"", "3g", 3, "room for at most 2"},
		{"", "2g", 1, "its templates are 1g, 3g, DPX"},
		{"", "DPX", 0, "[create 2 × DPX on a/b=0]"},
		{"", "DPX", 3, "into 2 partitions, not 3"},
		{"DPX DPX", "DPX", 0, "all its partitions in one step"},
	} {
		steps, err := stateWith([]devices.Template{small, large, mode}, c.has).planCreate(c.template, c.count)
		wantPlan(t, steps, err, c.want)
	}
}

func TestPlanLayout(t *testing.T) {
	oneByOne, together := []devices.Template{small, large}, []devices.Template{mode, small}
	hasID := func(id string) func(devices.Device) bool {
		return func(d devices.Device) bool { return d.Partition.ID == id }
	}
	for _, c := range []struct {
		templates []devices.Template
		has       string
		counts    map[string]int
		want      string
	}{
		{oneByOne, "", map[string]int{"1g": 1, "3g": 1}, "[create 3g on a/b=0 create 1g on a/b=0]"},
		{oneByOne, "1g 3g", map[string]int{"1g": 1, "3g": 1}, "[]"},
		{oneByOne, "1g 1g:busy", map[string]int{"1g": 1}, "[delete a/b=0:0 (1g)]"},
		{oneByOne, "1g:leased", map[string]int{"1g": 1}, "[create 1g on a/b=0]"},
		{oneByOne, "1g:leased 3g", nil, "[delete a/b=0:1 (3g)]"},
		{oneByOne, "1g", nil, "[delete a/b=0:0 (1g) make a/b=0 whole]"},
		{together, "DPX DPX", map[string]int{"DPX": 2}, "[]"},
		{together, "QPX", map[string]int{"DPX": 2}, "[make a/b=0 whole create 2 × DPX on a/b=0]"},
		{together, "DPX:leased DPX", nil, "[]"},
		{together, "", map[string]int{"DPX": 2, "1g": 1}, "one template at a time"},
	} {
		steps, err := stateWith(c.templates, c.has).planLayout(c.counts, hasID("busy"), hasID("leased"))
		wantPlan(t, steps, err, c.want)
	}
}
