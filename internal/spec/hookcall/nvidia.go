package hookcall

// NVIDIAProgram is the hook that specs of NVIDIA's own tools call. Under that name,
// Davit's hook does their work with its rules for NVIDIAKind.
const (
	NVIDIAProgram = "nvidia-cdi-hook"
	NVIDIAKind    = "nvidia.com/gpu"
)

// GPUsHook is the prestart hook that Docker adds for --gpus, and for nothing else.
const GPUsHook = "nvidia-container-runtime-hook"

// ManifestNodes is the CDI name of the nodes that only a Jetson's further manifests list.
const ManifestNodes = "csv-nodes"
