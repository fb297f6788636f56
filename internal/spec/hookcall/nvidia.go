package hookcall

// NVIDIAProgram is the hook that specs of NVIDIA's own tools call. Under that name,
// Davit's hook does their work with its rules for NVIDIAKind.
const (
	NVIDIAProgram = "nvidia-cdi-hook"
	NVIDIAKind    = "nvidia.com/gpu"
)
