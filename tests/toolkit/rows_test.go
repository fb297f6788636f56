package toolkit

import "strings"

// The reasons for which Davit differs on purpose. Each is the first cell of a row in docs/tasks/migrating.md.
const (
	spelling     = "Another spelling"
	requirements = "An unmet `NVIDIA_REQUIRE_*`"
	twice        = "A name given twice"
	pod          = "A variable in a pod"
	otherKind    = "An annotation beside a variable"
	swarm        = "Swarm's UUIDs without `swarm-resource`"
	cannotHonour = "A narrowing setting that Davit lacks"
	gpusFlag     = "`--gpus` on a locked-down host"
	migScope     = "MIG management beside a MIG device"
)

// Settings of the toolkit's config.
const (
	locked   = "accept-nvidia-visible-devices-envvar-when-unprivileged = false\n"
	byMounts = "accept-nvidia-visible-devices-as-volume-mounts = true\n"
	cdiMode  = "nvidia-container-runtime.mode = 'cdi'\n"
)

// row is one container on one host. In what it asks, V stands for NVIDIA_VISIBLE_DEVICES, and each word is
// a variable, an @annotation, a /mount of /dev/null below the toolkit's directory, or one of the words of flags.
type row struct {
	settings, asks string
	// differs is the reason, if the two give different things.
	differs string
}

func each(settings, differs, lines string) (rows []row) {
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		rows = append(rows, row{settings, strings.TrimSpace(line), differs})
	}
	return rows
}

// The values are those of public Dockerfiles, Compose files and launch scripts, and the toolkit's own edge cases.
// An underscore at the start of a word continues the word before it, after a space.
var table = [][]row{
	each("", "", `
		PATH=/bin
		V=0
		V=1
		V=0,1
		V=1,0
		V=0, _1
		V=0,1,
		V=,0
		V=
		V=void
		V=none
		V=0,void
		V=void,0
		V=0,none
		V=none,0
		V=9
		V=0,9
		V=-1
		V=${GPU_IDS}
		V=<UUID0>
		V=<UUID0>,<UUID1>
		V=<UUID1>,0
		V=GPU-00000000-0000-0000-0000-000000000000
		V=2:0
		V=2:0,2:1
		V=0,2:1
		V=2:7
		V=<MIG0>
		V=<MIG0>,<UUID0>
		V=nvidia.com/gpu=0
		V=nvidia.com/gpu=0,nvidia.com/gpu=1
		V=nvidia.com/gpu=<UUID1>
		V=nvidia.com/gpu=2:0
		V=nvidia.com/gpu=9
		V=nvidia.com/gpu=0,nvidia.com/pva=all
		V=nvidia.com/pva=all
		V=nvidia.com/pva=9
		V=other.com/card=0
		V=runtime.nvidia.com/gpu=0
		V=runtime.nvidia.com/gpu=0,1
		V=runtime.nvidia.com/gpu=<UUID1>
		V=0 NVIDIA_DRIVER_CAPABILITIES=all
		V=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
		V=0 NVIDIA_DRIVER_CAPABILITIES=compute,video,utility
		V=0 NVIDIA_DRIVER_CAPABILITIES=graphics,utility,compute,display
		V=0 NVIDIA_DRIVER_CAPABILITIES=utility
		V=0 NVIDIA_DRIVER_CAPABILITIES=
		V=0 NVIDIA_DRIVER_CAPABILITIES=gpu,compute
		V=0 NVIDIA_DRIVER_CAPABILITIES=,compute,utility
		NVIDIA_DRIVER_CAPABILITIES=all
		V=0 NVIDIA_REQUIRE_CUDA=cuda>=12.1
		V=0 NVIDIA_REQUIRE_CUDA=cuda>=10.0 _brand=tesla,driver>=384,driver<385 _brand=tesla,driver>=410,driver<411
		V=0 NVIDIA_REQUIRE_CUDA=cuda>=13.0 _brand=nvidia,driver>=550,driver<551
		V=0 NVIDIA_REQUIRE_CUDA=
		V=0 NVIDIA_REQUIRE_CUDA=cuda>=99.0 NVIDIA_DISABLE_REQUIRE=1
		V=0 NVIDIA_REQUIRE_CUDA=cuda>=99.0 NVIDIA_DISABLE_REQUIRE=true
		V=0 NVIDIA_REQUIRE_JETPACK_HOST_MOUNTS=base-only
		V=0 CUDA_VERSION=12.4.1
		V=void CUDA_VERSION=9.0.176
		V= CUDA_VERSION=9.0.176
		CUDA_VERSION=12.4.1 NVIDIA_REQUIRE_CUDA=cuda>=12.4
		V=0 NVIDIA_GDS=enabled
		V=0 NVIDIA_GDS=disabled
		V=0 NVIDIA_GDRCOPY=enabled
		V=0 NVIDIA_MOFED=enabled
		V=0 NVIDIA_NVSWITCH=enabled
		V=0 NVIDIA_GDS=enabled NVIDIA_MOFED=enabled NVIDIA_GDRCOPY=enabled
		NVIDIA_GDS=enabled
		V=void NVIDIA_MOFED=enabled
		V=none NVIDIA_NVSWITCH=enabled
		V=0 NVIDIA_IMEX_CHANNELS=0
		V=0 NVIDIA_IMEX_CHANNELS=0,7
		V=0 NVIDIA_IMEX_CHANNELS=all
		V=0 NVIDIA_IMEX_CHANNELS=
		V=0 NVIDIA_IMEX_CHANNELS=void
		V=0 NVIDIA_MIG_MONITOR_DEVICES=all
		V=0 NVIDIA_MIG_CONFIG_DEVICES=all
		V=0 NVIDIA_MIG_MONITOR_DEVICES=all privileged
		V=0 NVIDIA_MIG_CONFIG_DEVICES=all privileged
		V=0 NVIDIA_MIG_CONFIG_DEVICES=
		V=0 gpus
		V=0,1 gpus
		@cdi.k8s.io/gpu=nvidia.com/gpu=0
		@cdi.k8s.io/a=nvidia.com/gpu=0 @cdi.k8s.io/b=nvidia.com/gpu=1
		@cdi.k8s.io/gpu=nvidia.com/gpu=0,nvidia.com/pva=all
		@cdi.k8s.io/gpu=nvidia.com/gpu=9
		@cdi.k8s.io/gpu=nvidia.com/gpu=0 V=all
		@cdi.k8s.io/gpu=nvidia.com/gpu=0 V=1
		@cdi.k8s.io/gpu=nvidia.com/pva=all V=all
		@cdi.k8s.io/gpu=runtime.nvidia.com/gpu=1
		@example.com/gpu=nvidia.com/gpu=0
		/0
		/0 V=1
		V=void pod
		V=0 NVIDIA_IMEX_CHANNELS=3
		V=all
		V=all,0
		V=nvidia.com/gpu=all
		CUDA_VERSION=9.0.176`),
	each("", spelling, `
		V=ALL
		V=0-1
		V=0;1
		V="0"
		V=0000:1a:00.0`),
	each("", requirements, `V=0 NVIDIA_REQUIRE_CUDA=cuda>=99.0`),
	each("", pod, `
		V=<UUID0> pod
		V=all pod`),
	each("", otherKind, `@cdi.k8s.io/gpu=nvidia.com/pva=all V=0`),
	each("", swarm, `DOCKER_RESOURCE_GPU=<UUID1> V=void`),
	each("", migScope, `V=2:0 NVIDIA_MIG_MONITOR_DEVICES=all privileged`),
	each("", twice, `V=0,0`),

	each(locked, "", `
		V=all
		V=0
		V=<UUID0>
		V=nvidia.com/gpu=0
		V=nvidia.com/pva=all
		CUDA_VERSION=9.0.176
		DOCKER_RESOURCE_GPU=<UUID1>
		V=0 privileged
		V=0 privileged pod
		V=0 pod
		@cdi.k8s.io/gpu=nvidia.com/gpu=1 V=0
		/0`),
	each(locked, gpusFlag, `V=0 gpus`),
	each(locked+byMounts, "", `
		/0
		/0 /1
		/<UUID1> V=/var/run/nvidia-container-devices pod
		/<MIG0> pod
		/1 V=0 privileged
		/9
		/void V=0
		/cdi/nvidia.com/gpu/1
		/cdi/nvidia.com/gpu=1 /cdi/nvidia.com/pva/all
		/0 /imex/7
		/0 NVIDIA_IMEX_CHANNELS=7
		/0 NVIDIA_GDS=enabled
		/0 @cdi.k8s.io/gpu=nvidia.com/gpu=1
		volume
		V=all pod`),
	each(byMounts, "", `
		/1 V=0
		/void V=0
		V=0 /imex/0`),
	each("disable-require = true\n", "", `V=0 NVIDIA_REQUIRE_CUDA=cuda>=99.0`),
	each("swarm-resource = 'DOCKER_RESOURCE_GPU'\n", "", `
		DOCKER_RESOURCE_GPU=<UUID1> V=all
		DOCKER_RESOURCE_GPU=1 V=0
		V=0`),
	each("features.ignore-imex-channel-requests = true\n", "", `V=0 NVIDIA_IMEX_CHANNELS=0`),
	each("nvidia-container-cli.no-cgroups = true\n", "", `V=0`),
	each("supported-driver-capabilities = 'compat32,compute,display,graphics,ngx,utility,video'\n", "", `V=0`),
	each("supported-driver-capabilities = 'compute,utility'\n", cannotHonour, `V=0`),
	each("supported-driver-capabilities = 'compute,utility'\n", "", `PATH=/bin`),
	each("nvidia-container-runtime.mode = 'unheard-of'\n", "", `V=0`),
	each(cdiMode, "", `
		V=0
		V=0,nvidia.com/pva=all`),
	each(cdiMode+"nvidia-container-runtime.modes.cdi.default-kind = 'nvidia.com/pva'\n", "", `
		V=all
		V=0
		V=nvidia.com/gpu=1`),
	each(cdiMode+"nvidia-container-runtime.modes.cdi.annotation-prefixes = ['nvidia.cdi.k8s.io/']\n", "", `
		@nvidia.cdi.k8s.io/plugin=nvidia.com/gpu=1
		@cdi.k8s.io/gpu=nvidia.com/gpu=1`),
}
