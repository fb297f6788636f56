package oci

import (
	"slices"
	"strings"
	"testing"
)

func TestRuntimeCommandLines(t *testing.T) {
	for line, want := range map[string]Command{
		"--root /r --log /l --log-format json create --bundle /b --pid-file /p id": {true, "/b", "/l", "id"},
		"--systemd-cgroup --log=/l run -b=/b id":                                   {true, "/b", "/l", "id"},
		"restore --image-path /i -b /b id":                                         {true, "/b", "", "id"},
		"create id":                                                                {true, "", "", "id"},
		"--root create state id":                                                   {},
		"delete create":                                                            {},
		"exec id tool create --bundle /b":                                          {},
		"create --help":                                                            {},
		"--log":                                                                    {},
	} {
		if got := ParseCommand(strings.Fields(line)); got != want {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	f.Add("--root /r --log /l create --bundle /b id")
	f.Add("--log")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		call := ParseCommand(args)
		if !strings.Contains(line, call.Bundle) || !strings.Contains(line, call.Log) {
			t.Errorf("%+v is made up", call)
		}
		makes := func(arg string) bool { return arg == "create" || arg == "run" || arg == "restore" }
		if call.MakesContainer && !slices.ContainsFunc(args, makes) {
			t.Error("it makes a container without a command for that")
		}
		// What follows exec is a command line of the container's choosing.
		if call := ParseCommand(append([]string{"exec", "id"}, args...)); call != (Command{}) {
			t.Errorf("after exec: %+v", call)
		}
	})
}
