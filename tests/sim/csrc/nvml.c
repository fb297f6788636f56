// A simulated NVML. Its keys are written by nvidia.go and jetson.go.
#define SIM_NAME "nvidia"
#include "steps.h"
#include "nvml_types.h"

#define OK NVML_SUCCESS
#define UNINITIALIZED NVML_ERROR_UNINITIALIZED
#define INVALID NVML_ERROR_INVALID_ARGUMENT
#define NOT_SUPPORTED NVML_ERROR_NOT_SUPPORTED
#define NO_PERMISSION NVML_ERROR_NO_PERMISSION
#define NOT_FOUND NVML_ERROR_NOT_FOUND
#define TOO_SMALL NVML_ERROR_INSUFFICIENT_SIZE
#define NOT_LOADED NVML_ERROR_DRIVER_NOT_LOADED
#define LOST NVML_ERROR_GPU_IS_LOST
#define MISMATCH NVML_ERROR_LIB_RM_VERSION_MISMATCH
#define IN_USE NVML_ERROR_IN_USE
#define NO_RESOURCES NVML_ERROR_INSUFFICIENT_RESOURCES
enum { MIG_SLOTS = 7 };

// A handle holds the GPU's index and, for a MIG device, its slot.
static void *make_handle(unsigned gpu, int slot) { return (void *)(uintptr_t)((gpu + 1) << 8 | (slot + 1)); }
static int gpu_of(void *handle) { return ((uintptr_t)handle >> 8) - 1; }
static int slot_of(void *handle) { return (int)((uintptr_t)handle & 0xff) - 1; }

static int sessions;

const char *sim_identity(void);
const char *sim_identity(void) { return "libnvidia-ml.so." VERSION; }

static int text(void *d, const char *key, char *out, unsigned size) {
	char value[256];
	if (!sessions) return UNINITIALIZED;
	int found = slot_of(d) < 0 ? sim_text(value, sizeof value, "gpu%d.%s", gpu_of(d), key)
	                           : sim_text(value, sizeof value, "gpu%d.mig%d.%s", gpu_of(d), slot_of(d), key);
	if (!found) return NOT_SUPPORTED;
	if (strlen(value) >= size) return TOO_SMALL;
	strcpy(out, value);
	return OK;
}

static int number(void *d, const char *key, unsigned *out) {
	char value[32];
	int r = text(d, key, value, sizeof value);
	if (r == OK) *out = strtoul(value, NULL, 0);
	return r;
}

nvmlReturn_t nvmlInit_v2(void) {
	char path[PATH_MAX], running[64] = "";
	sim_fault();
	if (sim_number(0, "init_answer")) return sim_number(0, "init_answer");
	// These two have no module named nvidia.
	if (!sim_number(0, "wsl") && !sim_number(0, "nvgpu")) {
		snprintf(path, sizeof path, "%s/sys/module/nvidia/version", sim_root());
		FILE *f = fopen(path, "r");
		// As root, the real library loads the module. The key has the command that does so here.
		char modprobe[256];
		if (!f && !geteuid() && sim_text(modprobe, sizeof modprobe, "modprobe") && !system(modprobe)) f = fopen(path, "r");
		if (!f) return NOT_LOADED;
		int fields = fscanf(f, "%63s", running);
		fclose(f);
		if (fields != 1 || strcmp(running, VERSION)) return MISMATCH;
	}
	if (!sessions++) sim_count("starts");
	sim_step();
	return OK;
}

nvmlReturn_t nvmlInit(void) { return nvmlInit_v2(); }
nvmlReturn_t nvmlShutdown(void) { return sessions ? (sessions--, OK) : UNINITIALIZED; }

const char *nvmlErrorString(nvmlReturn_t r) {
	switch (r) {
	case NOT_SUPPORTED: return "Not Supported";
	case NOT_LOADED: return "Driver Not Loaded";
	case NO_PERMISSION: return "Insufficient Permissions";
	case IN_USE: return "In use by another client";
	case NO_RESOURCES: return "Insufficient Resources";
	case LOST: return "GPU is lost";
	case NVML_ERROR_RESET_REQUIRED: return "GPU requires reset";
	case MISMATCH: return "Driver/library version mismatch";
	default: return "Unknown Error";
	}
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *out, unsigned size) {
	return snprintf(out, size, VERSION) < (int)size ? OK : TOO_SMALL;
}
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *out) { return *out = sim_number(0, "cuda"), OK; }
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *out) { return nvmlSystemGetCudaDriverVersion(out); }

#ifndef WITHOUT_COUNT
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *out) {
	return *out = sim_number(0, "count"), sessions ? OK : UNINITIALIZED;
}
#endif

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *out) {
	if (index >= sim_number(0, "count")) return INVALID;
	if (sim_number(0, "gpu%u.lost", index)) return LOST;
	*out = make_handle(index, -1);
	return OK;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *out) {
	char own[96];
	for (unsigned gpu = 0; gpu < sim_number(0, "count"); gpu++)
		for (int slot = -1; slot < MIG_SLOTS; slot++)
			if (text(*out = make_handle(gpu, slot), "uuid", own, sizeof own) == OK && !strcmp(own, uuid)) return OK;
	return NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t d, char *out, unsigned size) { return text(d, "uuid", out, size); }
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t d, char *out, unsigned size) { return text(d, "name", out, size); }
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t d, char *out, unsigned size) { return text(d, "vbios", out, size); }
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t d, unsigned *out) { return number(d, "minor", out); }
nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t d, nvmlBrandType_t *out) { return number(d, "brand", out); }
nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t d, unsigned *out) { return number(d, "cores", out); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t d, unsigned *out) {
	return number(d, "pcie_generation", out);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t d, unsigned *out) { return number(d, "pcie_width", out); }
nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t d, unsigned *out) { return number(d, "gi", out); }
nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t d, unsigned *out) { return number(d, "ci", out); }
nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t d, unsigned *out) { return *out = slot_of(d) < 0 ? gpu_of(d) : slot_of(d), OK; }
nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t d, unsigned *out) { return *out = slot_of(d) >= 0, OK; }
nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t d, nvmlDevice_t *out) {
	return *out = make_handle(gpu_of(d), -1), OK;
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t d, unsigned *out) { return *out = MIG_SLOTS, OK; }

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t d, int *major, int *minor) {
	unsigned both = 0;
	int r = number(d, "compute_capability", &both);
	*major = both / 10, *minor = both % 10;
	return r;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t *out) {
	memset(out, 0, sizeof *out);
	int r = text(make_handle(gpu_of(d), -1), "bus_id", out->busId, sizeof out->busId);
	sscanf(out->busId, "%x:%x:%x", &out->domain, &out->bus, &out->device);
	return r;
}

static long long fact(nvmlDevice_t d, const char *key) { return sim_number(0, "gpu%d.%s", gpu_of(d), key); }

// A GPU that needs a reset or has fallen off the bus keeps its handle and name, and answers the rest with this key.
#define UNLESS_BROKEN if (fact(d, "answer")) return fact(d, "answer")

// The first version counts what the driver reserves as used.
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *out) {
	unsigned total = 0, used = 0, reserved = 0;
	UNLESS_BROKEN;
	int r = number(d, "memory_mib", &total);
	number(d, "used_mib", &used);
	number(d, "reserved_mib", &reserved);
	out->total = (unsigned long long)total << 20;
	out->used = (unsigned long long)(used + reserved) << 20;
	out->free = out->total - out->used;
	return r;
}

#ifndef DRIVER_470
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *out) {
	nvmlMemory_t first;
	unsigned reserved = 0;
	if (out->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	int r = nvmlDeviceGetMemoryInfo(d, &first);
	if (r) return r;
	number(d, "reserved_mib", &reserved);
	out->total = first.total, out->free = first.free, out->reserved = (unsigned long long)reserved << 20;
	out->used = first.used - out->reserved;
	return OK;
}
#endif

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t d, nvmlEnableState_t *out) {
	return *out = fact(d, "persistence"), OK;
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t d, nvmlDeviceAttributes_t *out) {
	unsigned megabytes = 0;
	memset(out, 0, sizeof *out);
	number(d, "memory_mib", &megabytes);
	out->memorySizeMB = megabytes;
	return number(d, "multiprocessors", &out->multiprocessorCount);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned *current, unsigned *pending) {
	int r = number(d, "mig_mode", current);
	*pending = *current;
	return r;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned slot, nvmlDevice_t *out) {
	unsigned gi;
	return number(*out = make_handle(gpu_of(d), slot), "gi", &gi) == OK ? OK : NOT_FOUND;
}

#include "nvml_abilities.h"
#include "nvml_health.h"
#ifdef WITH_LIMITS
#include "nvml_limits.h"
#endif
