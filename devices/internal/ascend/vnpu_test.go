package ascend

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestFit(t *testing.T) {
	chip := devices.Device{ComputeUnits: 20, MemoryBytes: 64 << 30}
	names := strings.Fields("vir02 vir05_1c_8g vir05_1c_16g vir06_1c_16g vir10_3c_32g")
	for want, free := range map[string]computeResource{
		"vir02:10 vir05_1c_16g:4 vir10_3c_32g:2": {AICores: 20, AICPUs: 7, MemoryMiB: 62000},
		"vir02:10 vir05_1c_16g:2 vir10_3c_32g:0": {AICores: 20, AICPUs: 2, MemoryMiB: 62000},
		"vir02:10 vir05_1c_16g:1 vir10_3c_32g:0": {AICores: 20, AICPUs: 7, MemoryMiB: 15000},
		"vir02:2 vir05_1c_16g:0 vir10_3c_32g:0":  {AICores: 4, AICPUs: 7, MemoryMiB: 62000},
	} {
		var got []string
		for _, template := range fit(names, free, free, chip) {
			got = append(got, fmt.Sprint(template.Name, ":", *template.Fits))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %q, want %q", free, got, want)
		}
	}
}

func TestTakes(t *testing.T) {
	chip := devices.Device{ComputeUnits: 20, MemoryBytes: 32 << 30}
	total := computeResource{AICores: 20, AICPUs: 8, MemoryMiB: 27000}
	for _, c := range []struct {
		name  string
		total computeResource
		want  devices.Shares
	}{
		{"vir05_1c_8g", total, devices.Shares{Compute: 0.25, CPUs: 0.125, Memory: 0.25}},
		{"vir02", total, devices.Shares{Compute: 0.1}},
		{"vir05_1c_8g", computeResource{}, devices.Shares{}},
	} {
		if got := fit([]string{c.name}, computeResource{}, c.total, chip)[0].Takes; got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
