// nvml_limits.h on its own, for TestSimulatorsMatchVendorHeaders. The only nvml.h with those calls is that of
// NVIDIA's Go bindings, which wraps each handle in a struct, so the rest of the simulator does not build with it.
#define SIM_NAME "nvidia"
#include "sim.h"
#include "nvml_types.h"

extern int sessions, gpu_of(void *handle), slot_of(void *handle);

#include "nvml_limits.h"
