// An nvidia-smi that resets the simulated GPUs of the host that is its root. It is static, so that it needs nothing there.
// The key "resets" has the bus IDs of the last reset.
#define SIM_NAME "nvidia"
#include "steps.h"
#include <glob.h>

enum { NOT_FOUND = 6, FAILED = 255 };

static int is_named(int gpu, const char *ids) {
	char id[96];
	// NVML's bus IDs have four more digits in the domain than those of sysfs.
	if (sim_text(id, sizeof id, "gpu%d.bus_id", gpu) && strcasestr(ids, id + 4)) return 1;
	return sim_text(id, sizeof id, "gpu%d.uuid", gpu) && strstr(ids, id);
}

// A reset ends the MIG instances, and the faults that are not in the hardware for good.
static void heal(int gpu) {
	char pattern[PATH_MAX];
	glob_t keys;
	snprintf(pattern, sizeof pattern,
		"/sim/nvidia/gpu%d.{lost,answer,ecc,recovery,retirement_pending,links_down,gi[0-9]*,mig[0-9]*}", gpu);
	if (glob(pattern, GLOB_BRACE, NULL, &keys)) return;
	for (size_t i = 0; i < keys.gl_pathc; i++) unlink(keys.gl_pathv[i]);
}

static int reset(const char *ids, int count) {
	enum sim_outcome outcome = sim_reset();
	for (int gpu = 0; gpu < count; gpu++) {
		if (!is_named(gpu, ids)) continue;
		if (sim_number(0, "gpu%d.persistence", gpu)) outcome = SIM_BUSY;
		int has_peer = sim_number(0, "nvlink") == 1 && sim_number(0, "gpu%d.compute_capability", gpu) < 80;
		if (has_peer && !is_named(gpu ^ 1, ids)) outcome = SIM_FAILS;
	}
	if (outcome >= SIM_FAILS) {
		const char *why = outcome == SIM_BUSY ? "In use by another client" : "Unknown Error";
		return printf("The following GPUs could not be reset:\n  GPU %s: %s\n", ids, why), FAILED;
	}
	sim_set(ids, "resets");
	for (int gpu = 0; gpu < count && outcome == SIM_HEALS; gpu++)
		if (is_named(gpu, ids)) heal(gpu);
	return printf("GPU %s was successfully reset.\nAll done.\n", ids), 0;
}

int main(int argc, char **argv) {
	if (argc < 4 || strcmp(argv[argc - 2], "-i")) return puts("nvidia-smi " VERSION), 0;
	const char *ids = argv[argc - 1];
	int count = sim_number(0, "count"), first = 0;
	while (first < count && !is_named(first, ids)) first++;
	if (first == count) return puts("No devices were found"), NOT_FOUND;
	if (!strcmp(argv[1], "--gpu-reset")) return reset(ids, count);
	if (!strcmp(argv[1], "-pm")) return sim_set(argv[2], "gpu%d.persistence", first), 0;
	if (strcmp(argv[1], "--query-gpu=persistence_mode")) return FAILED;
	return puts(sim_number(0, "gpu%d.persistence", first) ? "Enabled" : "Disabled"), 0;
}
