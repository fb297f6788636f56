package engines

import (
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

// docker26 starts a Docker with CDI, and with Davit's hook under the name that --gpus needs.
// It returns an image that asks for every device, as CUDA images do.
func docker26(t *testing.T, wrapper bool) (*daemons.Docker, *rig.Rig, string) {
	need.Program(t, "runc")
	d := daemons.NewDocker26(daemons.NewMachine(t))
	r := rig.On(t, d.Machine, twoKinds()).Generate()
	d.Must("ln", "-sf", rig.Bin(t, "davit-hook"), "/usr/bin/nvidia-container-runtime-hook")
	r.Must(rig.Bin(t, "davit"), "configure", "docker")
	if wrapper {
		r.Must(rig.Bin(t, "davit"), "configure", "docker", "--wrapper")
	}
	d.Start()
	d.Must("sh", "-c", `tar -C "$0" -c . | docker import --change='ENV NVIDIA_VISIBLE_DEVICES=all' \
		--change='ENV NVIDIA_DRIVER_CAPABILITIES=utility' - greedy`, image(t))
	return d, r, "greedy"
}

func TestDocker26ServesOrRefusesEveryGPUsFlag(t *testing.T) {
	t.Parallel()
	for title, wrapper := range map[string]bool{"the hook alone": false, "with the wrapper": true} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			d, r, greedy := docker26(t, wrapper)
			refused := func(words string, flags ...string) {
				t.Helper()
				_, err := d.Run(append(flags, greedy, "/probe")...)
				rig.WantError(t, err, words)
			}
			expectDocker(t, d, both(), "--gpus=device=0", "--device=vendor.com/gpu=1", greedy)
			expectDocker(t, d, nvidia0, "--gpus=device=00000000:1A:00.0", "--env=DAVIT_DEVICES=none", greedy)
			expectDocker(t, d, rig.Answers{"open /own-nvidia4": allowed}, "--gpus=all", "--device=nvidia.com/gpu=all", greedy)
			refused("name all its devices with one of the two", "--gpus=device=1", "--device=nvidia.com/gpu=0")
			refused("DAVIT_DEVICES would add", "--gpus=device=0", "--env=DAVIT_DEVICES=nvidia.com/gpu=all")

			r.Host.Configure("strict", "[requests]\nallow_variables = false\n")
			expectDocker(t, d, nothing, greedy)
			expectDocker(t, d, nvidia0, "--gpus=device=0", greedy)
			expectDocker(t, d, nvidia0, "--gpus=device=0,capabilities=utility", greedy)
			refused("allow_variables", "--gpus=device=0", "--env=NVIDIA_GDS=enabled")
			r.Host.Configure("strict", "")

			r.Must("rm", "/run/cdi/davit-nvidia.com-gpu.json")
			refused("--gpus: this host has no nvidia.com/gpu", "--gpus=all")
			expectDocker(t, d, nothing, greedy)
		})
	}
}
