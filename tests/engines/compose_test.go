package engines

import (
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const composeFile = `services:
  model:
    image: model
    network_mode: none
    deploy:
      resources:
        reservations:
          devices:
            - {driver: cdi, device_ids: [davit.dev/gpu=optional], capabilities: [gpu]}
`

func TestDocker26RunsOneComposeFileOnEveryHost(t *testing.T) {
	t.Parallel()
	compose := need.Tool(t, "compose/bin/docker-compose")
	need.Program(t, "runc")
	const render, missing = "open /dev/dri/renderD128", "missing"
	for title, c := range map[string]struct {
		scenario sim.Scenario
		want     rig.Answers
	}{
		"NVIDIA": {sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}},
			rig.Answers{"open /dev/nvidia0": allowed, "load libcuda.so.1": nvidia0["load libcuda.so.1"]}},
		"AMD": {sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX"}}},
			rig.Answers{"open /dev/kfd": allowed, render: allowed, "load libcuda.so.1": missing}},
		"Intel": {sim.Scenario{Intel: &sim.Intel{Devices: []sim.IntelDevice{{Model: "Arc"}}}},
			rig.Answers{"open /dev/kfd": missing, render: allowed, "env DAVIT_GPU_0": "intel.com/gpu=0"}},
		"no GPU": {sim.Scenario{}, rig.Answers{render: missing, "stat /.davit": missing, "env DAVIT_HOST_GPUS": "0"}},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			d := daemons.NewDocker26(daemons.NewMachine(t))
			r := rig.On(t, d.Machine, c.scenario).Generate()
			r.Must(rig.Bin(t, "davit"), "configure", "docker")
			d.Start()
			d.Must("sh", "-c", `tar -C "$0" -c . | docker import - model`, image(t))
			d.WriteFile("/run/app/compose.yaml", composeFile)
			run := []string{compose, "--file=/run/app/compose.yaml", "run", "--rm", "-T", "model"}
			c.want.Compare(t, d.Must(append(run, c.want.Command()...)...))
		})
	}
}
