package drivers

import (
	"slices"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
)

// Docker adds the user's mounts after a spec's, so they cover whatever the spec put below them.
func TestDocker26WithEachKindOfMountAtRun(t *testing.T) {
	t.Parallel()
	h := newNVIDIAHost(t, "nvidia-550").generate()
	h.WriteFile("/etc/docker/daemon.json", `{"features": {"cdi": true}}`)
	daemons.NewDocker26(h.Machine).Start()
	h.exec("docker", "version", "--format={{.Server.Version}}").Want(t, 0, "26.")
	h.must("sh", "-ec", `tar -C "$0" -c . | docker import - plain
		docker create --name=base plain true
		docker commit --change='VOLUME /run' base with-volume
		mkdir /srv/private /srv/read-only /srv/shared
		mount -t tmpfs shared /srv/shared
		mount --make-shared /srv/shared`, h.root("images/debian13-slim"))

	for name, args := range map[string][]string{
		"none":                  {"plain"},
		"tmpfs":                 {"--tmpfs=/run", "plain"},
		"tmpfs, read-only":      {"--read-only", "--tmpfs=/run", "plain"},
		"volume":                {"--volume=/srv/private:/var/run", "plain"},
		"read-only volume":      {"--volume=/srv/read-only:/var/run:ro", "plain"},
		"shared volume":         {"--volume=/srv/shared:/var/run:rshared", "plain"},
		"the image's own mount": {"with-volume"},
	} {
		t.Run(name, func(t *testing.T) {
			h := h.in(t)
			docker := []string{"docker", "run", "--rm", "--network=none", "--pull=never", gpu0}
			h.wantDriverAndNoLeak(func(script string) rig.Result {
				return h.exec(slices.Concat(docker, args, []string{"sh", "-c", script})...)
			})
		})
	}
	// podman mounts a volume first, so a spec's mount below it would spread to the host.
	t.Run("shared volume under podman", func(t *testing.T) {
		h := h.in(t)
		h.wantDriverAndNoLeak(func(script string) rig.Result {
			return h.run(h.root("images/debian13-slim"), script, gpu0, "--volume=/srv/shared:/run:rshared")
		})
	})
}

func (h *host) wantDriverAndNoLeak(runContainer func(script string) rig.Result) {
	h.t.Helper()
	const mountsInVolumes = `awk '$5 ~ "^/srv/" { print $5 }' /proc/self/mountinfo`
	before := h.must("sh", "-c", mountsInVolumes)
	result := runContainer("nvidia-smi || true; /probe " + libcuda + " " + libcudaPath)
	if after := h.must("sh", "-c", mountsInVolumes); after != before {
		h.t.Errorf("a mount has leaked to the host, which had\n%sand has\n%s", before, after)
	}
	h.wantFile(parseAnswers(h.t, result), libcudaPath, libcuda, libcudaPath)
	result.Want(h.t, 0, smiWithoutGPU)
}
