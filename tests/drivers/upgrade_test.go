package drivers

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

// The spec is written once, at the start. Each step goes on from the one before.
func TestContainersStartAllThroughAnAptUpgrade(t *testing.T) {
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
			file := libDir + "/nvidia/current/libcuda.so." + version
			if version == oldVersion {
				file = "/var/lib/davit/drivers/nvidia.com-gpu/current/root" + file
			}
			h.wantFile(parseAnswers(h.t, result), file, libcuda, libcudaPath)
		}
	}

	t.Run("before", func(t *testing.T) {
		wantDriver(h.in(t), oldVersion)
		h.in(t).discover("davit", "doctor").Want(t, 0)
	})
	// The new driver needs a newer glibc. No dynamic program of the host starts while that is being replaced, mount included.
	h.must("sh", "-ec", aptFrom(debs)+"\napt-get -qq install libc6")
	// apt unpacks the packages one after the other, and can be stopped between any two.
	h.must("sh", "-c", `dpkg --unpack "$0"/libcuda1_*.deb`, debs)
	t.Run("with only libcuda upgraded", func(t *testing.T) { wantDriver(h.in(t), oldVersion) })

	apt := h.Command(t.Context(), "sh", "-ec", aptFrom(debs)+`
		old=$(dpkg-query --show --showformat='${Package} ${Version}\n' | awk '$2 ~ /^535\./ { print $1 }')
		apt-get -qq install --fix-broken
		apt-get -qq install $old`)
	upgraded := make(chan error, 1)
	go func() { upgraded <- apt.Run() }()
	t.Run("while apt runs", func(t *testing.T) {
		h, starts := h.in(t), 0
		// The answer names each library once, and the version of nvidia-smi.
		const inventory = "ls /.davit/nvidia.com-gpu/lib/ /usr/lib/firmware/nvidia; nvidia-smi --help | head -n 3"
		want := h.run(h.root("images/debian12-slim"), inventory, gpu0).Want(t, 0, "-- v"+oldVersion).Stdout
		for ; len(upgraded) == 0; starts++ {
			if got := h.run(h.root("images/debian12-slim"), inventory, gpu0).Want(t, 0).Stdout; got != want {
				t.Fatalf("start %d has\n%s\nand the first had\n%s", starts, got, want)
			}
		}
		if strings.Contains(want, newVersion) || starts < 2 {
			t.Errorf("%d starts had\n%s", starts, want)
		}
		t.Log(starts, "starts")
	})
	rig.Check(t, <-upgraded)
	t.Run("with the old module", func(t *testing.T) {
		wantDriver(h.in(t), oldVersion)
		h.in(t).exec("davit", "doctor").Want(t, 0, "a reboot is due", newVersion)
	})

	h.nvidia.LoadModule(h.hardware, newVersion)
	t.Run("after the reboot", func(t *testing.T) { wantDriver(h.in(t), newVersion) })
	if h.must("sh", "-c", readSpecs) != spec {
		t.Error("the spec has changed")
	}
}
