package rig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
)

// Config returns the OCI config that an engine would write for a command in root: with namespaces,
// /dev and /proc, and a device cgroup that allows only the usual nodes.
func Config(root string, command ...string) *oci.Spec {
	return &oci.Spec{
		Version: "1.0.2",
		Root:    &oci.Root{Path: root},
		Process: &oci.Process{Args: command, Cwd: "/", Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
		Mounts: []oci.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=65536k"}},
			{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666"}},
		},
		Hooks: &oci.Hooks{},
		Linux: &oci.Linux{
			Namespaces: []oci.LinuxNamespace{{Type: oci.PIDNamespace}, {Type: oci.IPCNamespace}, {Type: oci.UTSNamespace}, {Type: oci.MountNamespace}},
			Resources:  &oci.LinuxResources{Devices: []oci.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
		},
	}
}

// Bundle writes a config into a new bundle, and returns its directory.
func Bundle(tb testing.TB, config *oci.Spec) string {
	tb.Helper()
	dir := Dir(tb)
	data, err := json.Marshal(config)
	Check(tb, err)
	Check(tb, os.WriteFile(filepath.Join(dir, "config.json"), data, 0o644))
	return dir
}

// RunBundle runs a container with a bare runtime: runc, crun or the path of davit-runtime.
func (r *Rig) RunBundle(runtime string, config *oci.Spec) (string, error) {
	r.tb.Helper()
	config.Linux.CgroupsPath = r.Cgroup() + "/bundle"
	return r.Try(runtime, "run", "--bundle", Bundle(r.tb, config), "test")
}
