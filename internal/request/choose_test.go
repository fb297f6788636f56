package request

import (
	"errors"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/text/devicename"
)

// The groups and their order are those of the section "Requests" in docs/requests.md.
func TestWhichRequestCounts(t *testing.T) {
	const (
		imageAsksAll = "NVIDIA_VISIBLE_DEVICES=all "
		swarm        = "DOCKER_RESOURCE_NVIDIA-GPU=" + uuid
		gpu          = "nvidia.com/gpu="
	)
	type row struct {
		// device is a --device, and plainDevice one whose spec lacks Davit's hook.
		device, plainDevice, annotation, env string
		gpusFlag, strict, refusing           bool
		want                                 string
	}
	for rule, rows := range map[string][]row{
		"for each kind, a higher row overrides the lower ones": {
			{device: gpu + "0", env: "MY_GPUS=1 NVIDIA_VISIBLE_DEVICES=2", want: ""},
			{plainDevice: gpu + "0", env: "NVIDIA_VISIBLE_DEVICES=2", want: ""},
			{annotation: gpu + "0", env: "MY_GPUS=1", want: gpu + "0"},
			{gpusFlag: true, env: "MY_GPUS=1 NVIDIA_VISIBLE_DEVICES=2", want: gpu + "2"},
			{env: "NVIDIA_VISIBLE_DEVICES=2 " + swarm, want: gpu + uuid},
			{env: "MY_GPUS=1 NVIDIA_VISIBLE_DEVICES=2", want: gpu + "1"},
			{annotation: gpu + "0", env: "NVIDIA_VISIBLE_DEVICES=3-1", want: gpu + "0"},
			{annotation: gpu + "0", env: "AMD_VISIBLE_DEVICES=1", want: gpu + "0; amd.com/gpu=1"},
		},
		"Swarm's variables count only for UUIDs": {
			{env: imageAsksAll + "DOCKER_RESOURCE_SSD=2 DOCKER_RESOURCE_GPU=all", want: gpu + "all"},
			{env: "DOCKER_RESOURCE_GPU=GPU-00000000", want: "error: DOCKER_RESOURCE_GPU: unknown"},
		},
		"none gives the driver, void gives nothing, and an empty value is not set": {
			{env: "NVIDIA_VISIBLE_DEVICES=none", want: gpu},
			{env: imageAsksAll + "MY_GPUS=void", want: ""},
			{env: imageAsksAll + "MY_GPUS=", want: gpu + "all"},
		},
		"a name of davit.dev/gpu counts as the GPUs that it stands for": {
			{annotation: "davit.dev/gpu=0", env: "AMD_VISIBLE_DEVICES=1", want: "amd.com/gpu=0"},
		},
		"the operator's requests add up, and each is served or stops the start": {
			{device: gpu + "0", annotation: gpu + "1", env: swarm, want: gpu + "1," + uuid},
			{annotation: gpu + "1", gpusFlag: true, env: "NVIDIA_VISIBLE_DEVICES=2", want: gpu + "1; " + gpu + "2"},
			{annotation: "intel.com/gaudi=all", want: "error: cdi.k8s.io/x: no such kind"},
			{device: gpu + "0", annotation: gpu + "0", refusing: true, want: ""},
		},
		"an image's all is no error where the host lacks the kind": {
			{env: "HABANA_VISIBLE_DEVICES=all", want: ""},
			{env: "HABANA_VISIBLE_DEVICES=0", want: "error: HABANA_VISIBLE_DEVICES: no such kind"},
		},
		"it is ignored beside an annotation or DAVIT_DEVICES": {
			{annotation: "amd.com/gpu=0", env: imageAsksAll, want: "amd.com/gpu=0"},
			{env: imageAsksAll + "DAVIT_DEVICES=amd.com/gpu=0", want: "amd.com/gpu=0"},
		},
		"DAVIT_DEVICES=none switches the last four rows off": {
			{env: "MY_GPUS=1 AMD_VISIBLE_DEVICES=1 DAVIT_DEVICES=none", want: ""},
			{gpusFlag: true, env: imageAsksAll + "DAVIT_DEVICES=none", want: gpu + "all"},
		},
		"a --device overrides only its own kind, but one of davit.dev/gpu overrides all in each": {
			{device: "amd.com/gpu=0", env: imageAsksAll + "AMD_VISIBLE_DEVICES=1", want: gpu + "all"},
			{device: "amd.com/gpu=0", env: imageAsksAll + "DAVIT_HOST_GPUS=2", want: ""},
		},
		"DAVIT_DEVICES stops the start where it would add to the operator's devices, or has a rival": {
			{device: gpu + "0", env: "DAVIT_DEVICES=" + gpu + "1", want: "error: DAVIT_DEVICES would add"},
			{annotation: gpu + "0", env: "DAVIT_DEVICES=" + gpu + "1", want: "error: DAVIT_DEVICES would add"},
			{annotation: gpu + "0", env: "DAVIT_DEVICES=" + gpu + "0", want: gpu + "0"},
			{env: "DAVIT_DEVICES=" + gpu + "1 NVIDIA_VISIBLE_DEVICES=1", want: gpu + "1"},
			{env: "DAVIT_DEVICES=" + gpu + "all NVIDIA_VISIBLE_DEVICES=1", want: "error: DAVIT_DEVICES and NVIDIA_VISIBLE"},
		},
		"a --gpus that has lost its value is refused, unless the container has every GPU": {
			{device: gpu + "0", gpusFlag: true, env: "NVIDIA_VISIBLE_DEVICES=void", want: "error: --gpus is lost"},
			{device: gpu + "all", gpusFlag: true, env: "NVIDIA_VISIBLE_DEVICES=void", want: ""},
			{gpusFlag: true, env: "NVIDIA_VISIBLE_DEVICES=void", want: ""},
		},
		"a host that refuses requests refuses an image's all only where nobody chose devices": {
			{refusing: true, env: imageAsksAll, want: "error: refused"},
			{refusing: true, device: "amd.com/gpu=0", env: imageAsksAll, want: ""},
			{refusing: true, device: "amd.com/gpu=0", env: "NVIDIA_VISIBLE_DEVICES=0", want: "error: refused"},
		},
		"with allow_variables off, all and none give nothing, and no variable adds nodes": {
			{strict: true, env: imageAsksAll + "AMD_VISIBLE_DEVICES=none", want: ""},
			{strict: true, env: swarm, want: gpu + uuid},
			{gpusFlag: true, env: "NVIDIA_GDS=enabled " + imageAsksAll, want: gpu + "all,gds"},
			{strict: true, gpusFlag: true, env: "NVIDIA_GDS=enabled " + imageAsksAll, want: "error: NVIDIA_GDS asks"},
			{strict: true, gpusFlag: true, env: "NVIDIA_IMEX_CHANNELS=0 " + imageAsksAll, want: "error: NVIDIA_IMEX"},
		},
	} {
		for _, r := range rows {
			c := Container{Env: strings.Fields(r.env), GPUsFlag: r.gpusFlag}
			if r.annotation != "" {
				c.Annotations = map[string]string{"cdi.k8s.io/x": r.annotation}
			}
			if kind, _, err := devicename.ParseQualified(r.device); err == nil {
				c.Granted = append(c.Granted, kind)
			}
			host := fakeHost(r.device, r.plainDevice)
			host.Strict = r.strict
			if r.refusing {
				host.Permit = func(Request) error { return errors.New("refused") }
			}
			if got := summary(c, host); !matches(got, r.want) {
				t.Errorf("%s:\n%+v gives %q", rule, r, got)
			}
		}
	}
}
