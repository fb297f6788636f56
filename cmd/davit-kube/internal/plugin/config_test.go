package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const slicing = "sharing:\n  timeSlicing:\n    resources:\n"

func TestConfig(t *testing.T) {
	for content, want := range map[string]string{
		"": "}} [] <nil>",
		"version: v1\nflags: {migStrategy: Mixed, failOnInitError: true}":                              "{mixed {map[] false false false} {false false false false false  }} [flags.failOnInitError]",
		"flags: {mofedEnabled: true, gdsEnabled: null, nvidiaDriverRoot: /d}\nimex: {channelIDs: [0]}": "{true false false true false /d }} []",
		"flags: {plugin: {sharedDevicesAllocationPolicy: packed, deviceIDStrategy: uuid}}":             "true} {false false false false false  }} [flags.plugin.deviceIDStrategy]",
		"flags: {gdsEnabled: 3}":  "flags.gdsEnabled",
		"imex: {channelIDs: [1]}": "only [] or [0]",

		slicing + "    - {name: gpu, replicas: 4, devices: all}\n    renameByDefault: true":   "map[nvidia.com/gpu:4] true false false}",
		slicing + "    - {name: amd.com/gpu, replicas: 2, devices: [0], rename: x}":           "[rename of amd.com/gpu devices of",
		slicing + "    - {name: gpu, replicas: 1}":                                            "write 2 to 1024",
		slicing + "    - {name: gpu, replica: 4}":                                             `unknown field "replica"`,
		slicing + "    - {name: gpu, replicas: 2}\n    - {name: nvidia.com/gpu, replicas: 3}": "there twice",
		slicing + "    - {replicas: 2}":                                                       "is empty",
		slicing:                                                                               "has no resources",
		"sharing: {mps: {resources: []}}":                                                     "mps is not served",
		"flags: {migStrategy: both}":                                                          "none, single, mixed",
		"version: v2":                                                                         "write version: v1",
	} {
		if got := fmt.Sprintln(parseConfig([]byte(content))); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %s, want %s", content, got, want)
		}
	}
}

func TestAConfigAsWindowsSavesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	content := "\ufeff" + strings.ReplaceAll(slicing+"    - {Name: NVIDIA.com/GPU, Replicas: 4}\n", "\n", "\r\n")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	if c, err := ReadConfig(path); err != nil || c.TimeSlicing.ReplicasOf("nvidia.com/gpu") != 4 {
		t.Errorf("got %v, %v", c, err)
	}
}
