package drivers

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

// The spec is written once, at the start. Each step goes on from the one before.
func TestSpecOutlivesAnAptUpgrade(t *testing.T) {
	t.Parallel()
	h := newNVIDIAHost(t, "nvidia-535").generate()
	oldVersion, newVersion := h.nvidia.Version, packagedVersion(t, "nvidia-550")
	const readSpecs = "cat /run/cdi/*"
	spec := h.must("sh", "-c", readSpecs)
	debs := repository(t, "debian13")
	const ask = "nvidia-smi --help | head -n 3; /probe " + libcuda + " " + libcudaPath

	h.must("podman", "create", "--name=kept", "--network=none", "--cgroup-parent="+h.Cgroup(), gpu0,
		"--rootfs", h.root("images/debian12-slim"), "sh", "-c", ask)
	wantDriver := func(h *host, version string) {
		h.t.Helper()
		fresh := h.run(h.root("images/debian12-slim"), ask, gpu0)
		restarted := h.exec("podman", "start", "--attach", "kept")
		for _, result := range []rig.Result{fresh, restarted} {
			result.Want(h.t, 0, "-- v"+version)
			h.wantFile(parseAnswers(h.t, result), libDir+"/nvidia/current/libcuda.so."+version, libcuda, libcudaPath)
		}
	}
	wantRefusal := func(h *host) {
		h.t.Helper()
		wantBoth := func(what string, result rig.Result) {
			h.t.Helper()
			said := result.Stdout + result.Stderr
			if result.Status == 0 || !strings.Contains(said, oldVersion) || !strings.Contains(said, newVersion) {
				h.t.Errorf("want %s to fail and name both versions, got status %d: %s", what, result.Status, said)
			}
		}
		wantBoth("a start", h.run(h.root("images/debian12-slim"), "true", gpu0))
		wantBoth("doctor", h.discover("davit", "doctor"))
	}

	t.Run("before", func(t *testing.T) {
		wantDriver(h.in(t), oldVersion)
		h.in(t).discover("davit", "doctor").Want(t, 0)
	})
	// apt unpacks the packages one after the other, and can be stopped between any two.
	h.must("sh", "-c", `dpkg --unpack "$0"/libcuda1_*.deb`, debs)
	t.Run("with only libcuda upgraded", func(t *testing.T) { wantRefusal(h.in(t)) })

	h.must("sh", "-ec", aptFrom(debs)+`
		old=$(dpkg-query --show --showformat='${Package} ${Version}\n' | awk '$2 ~ /^535\./ { print $1 }')
		apt-get -qq install --fix-broken
		apt-get -qq install $old`)
	t.Run("with the old module", func(t *testing.T) { wantRefusal(h.in(t)) })

	h.nvidia.LoadModule(h.hardware, newVersion)
	t.Run("after the reboot", func(t *testing.T) { wantDriver(h.in(t), newVersion) })
	if h.must("sh", "-c", readSpecs) != spec {
		t.Error("the spec has changed")
	}
}
