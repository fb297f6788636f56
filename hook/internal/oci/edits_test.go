package oci

import (
	"encoding/json"
	"strings"
	"testing"

	"tags.cncf.io/container-device-interface/specs-go"
)

const configFromTheFuture = `{"new":{"big":18446744073709551615},"process":{"env":["A=1","B=2"],"newProcess":1.0},
"mounts":[{"destination":"/data/deep","newMount":true}],"hooks":{"newStage":[{"path":"/x","newHook":1}]},
"linux":{"devices":[{"path":"/dev/x","newDevice":1}],"resources":{"newResource":{}},"newLinux":"<&>"}}`

func edited(config string) (string, error) {
	c, err := Parse([]byte(config))
	if err != nil {
		return "", err
	}
	out, err := Edit([]byte(config), c, &Edits{
		Env:    []string{"A=3", "C=4"},
		Nodes:  []Node{{Path: "/dev/y", HostPath: "/dev/y", Type: CharDevice, Major: 1, Minor: 3, Mode: 0o666, Access: "rw"}},
		Mounts: []specs.Mount{{HostPath: "/host", ContainerPath: "/data"}},
		Hooks:  []specs.Hook{{HookName: "createContainer", Path: "/hook"}},
	})
	return string(out), err
}

func TestEditKeepsWhatItDoesNotKnow(t *testing.T) {
	got, err := edited(configFromTheFuture)
	for _, want := range []string{
		`"new":{"big":18446744073709551615}`, `"newProcess":1.0`, `"newStage":[{"path":"/x","newHook":1}]`, `"newResource":{}`, `"newLinux":"<&>"`,
		`"env":["A=3","B=2","C=4"]`, `"createContainer":[{"path":"/hook"}]`,
		`[{"destination":"/data","source":"/host"},{"destination":"/data/deep","newMount":true}]`,
		`[{"path":"/dev/x","newDevice":1},{"path":"/dev/y","type":"c","major":1,"minor":3,"fileMode":438}]`,
		`{"allow":true,"type":"c","major":1,"minor":3,"access":"rw"}`,
	} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("%s is not in %s, %v", want, got, err)
		}
	}
}

func FuzzEdit(f *testing.F) {
	f.Add(configFromTheFuture)
	f.Add(`{"hooks":{"createContainer":[{"args":["davit-hook","apply"]}]},"process":{"env":["DAVIT_LIST_1=V=a"]},"linux":null}`)
	f.Fuzz(func(t *testing.T, config string) {
		if got, err := edited(config); err == nil && (!json.Valid([]byte(got)) || !strings.Contains(got, `"/dev/y"`)) {
			t.Errorf("got %s", got)
		}
	})
}
