package runtimeargs

import (
	"strings"
	"testing"
)

func TestRuntimeCommandLines(t *testing.T) {
	for line, want := range map[string]Call{
		"--root /r --log /l --log-format json create --bundle /b --pid-file /p id": {true, "/b", "/l"},
		"--systemd-cgroup --log=/l run -b=/b id":                                   {true, "/b", "/l"},
		"restore --image-path /i -b /b id":                                         {true, "/b", ""},
		"create id":                                                                {true, "", ""},
		"--root create state id":                                                   {},
		"delete create":                                                            {},
		"exec id tool create --bundle /b":                                          {},
		"create --help":                                                            {},
		"--log":                                                                    {},
	} {
		if got := Parse(strings.Fields(line)); got != want {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}
