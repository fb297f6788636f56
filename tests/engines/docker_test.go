package engines

import (
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
)

func expectDocker(t *testing.T, d *daemons.Docker, want rig.Answers, args ...string) {
	t.Helper()
	out, err := d.Run(append(args, want.Command()...)...)
	rig.Check(t, err)
	want.Compare(t, out)
}

func TestDockerThroughTheWrapper(t *testing.T) {
	t.Parallel()
	d := daemons.NewDocker(t)
	r := rig.On(t, d.Machine, twoKinds()).Generate()
	r.Must(rig.Bin(t, "davit"), "configure", "docker", "--wrapper")
	d.Start()
	name := d.Import(image(t))
	expectDocker(t, d, nothing, name)
	expectDocker(t, d, both(), "--env=DAVIT_DEVICES=vendor.com/gpu=1,nvidia.com/gpu=0", name)
	expectDocker(t, d, nvidia0, "--env=NVIDIA_VISIBLE_DEVICES=0", "--read-only", "--user=1000", name)
	_, err := d.Run("--env=VENDOR_VISIBLE_DEVICES=7", name, "/probe")
	rig.WantError(t, err, `no device "7"`, "0, 1, all")
}

func TestDockerGPUsFlag(t *testing.T) {
	t.Parallel()
	d := daemons.NewDocker(t)
	r := rig.On(t, d.Machine, twoKinds()).Generate()
	d.Must("ln", "-sf", rig.Bin(t, "davit-hook"), "/usr/bin/nvidia-container-runtime-hook")
	d.Start()
	name := d.Import(image(t))
	expectDocker(t, d, nothing, name)
	expectDocker(t, d, nvidia0, "--gpus=device=0", name)
	expectDocker(t, d, nvidia0, "--gpus=1", name)
	expectDocker(t, d, rig.Answers{"open /own-nvidia3": allowed, "open /own-nvidia4": allowed, "open /own-vendor0": denied}, "--gpus=all", name)
	_, err := d.Run("--gpus=device=9", name, "/probe")
	rig.WantError(t, err, `no device "9"`)

	// With the wrapper as well, the hook finds nothing left to do.
	r.Must(rig.Bin(t, "davit"), "configure", "docker", "--wrapper")
	d.Start()
	expectDocker(t, d, nvidia0, "--gpus=device=0", name)
	expectDocker(t, d, rig.Answers{"run grep -c ' /.davit/nvidia.com-gpu ' /proc/self/mountinfo": "1"}, "--gpus=device=0", name)
}
