package oci

import "testing"

func TestScope(t *testing.T) {
	for cgroup, want := range map[string]string{
		"/system.slice/docker-abc.scope":            "/system.slice/docker-abc.scope",
		"/machine.slice/libpod-abc.scope/container": "/machine.slice/libpod-abc.scope",
		"/machine.slice/libpod-xabc.scope":          "",
		"/user.slice/session-1.scope/abc":           "",
		"":                                          "",
	} {
		if got := new(Container).Scope("abc", cgroup); got != want {
			t.Errorf("%s: got %q", cgroup, got)
		}
	}
}
