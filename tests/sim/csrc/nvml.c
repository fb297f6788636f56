// A simulated NVML. Its keys are written by nvidia.go.
#define SIM_NAME "nvidia"
#include "steps.h"

enum { OK = 0, UNINITIALIZED = 1, INVALID = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, NOT_LOADED = 9, LOST = 15, MISMATCH = 18 };
enum { MIG_SLOTS = 7 };

typedef struct { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; } pci_info;
typedef struct { unsigned long long total, free, used; } memory_info;
typedef struct { unsigned multiprocessors, engines[5], gpu_slices, compute_slices; unsigned long long megabytes; } attributes;

// A handle holds the GPU's index and, for a MIG device, its slot.
typedef uintptr_t device;
static device make_handle(unsigned gpu, int slot) { return (gpu + 1) << 8 | (slot + 1); }
static int gpu_of(device d) { return (d >> 8) - 1; }
static int slot_of(device d) { return (int)(d & 0xff) - 1; }

static int sessions;

const char *sim_identity(void) { return "libnvidia-ml.so." VERSION; }

static int text(device d, const char *key, char *out, unsigned size) {
	char value[256];
	if (!sessions) return UNINITIALIZED;
	int found = slot_of(d) < 0 ? sim_text(value, sizeof value, "gpu%d.%s", gpu_of(d), key)
	                           : sim_text(value, sizeof value, "gpu%d.mig%d.%s", gpu_of(d), slot_of(d), key);
	if (!found) return NOT_SUPPORTED;
	if (strlen(value) >= size) return TOO_SMALL;
	strcpy(out, value);
	return OK;
}

static int number(device d, const char *key, unsigned *out) {
	char value[32];
	int r = text(d, key, value, sizeof value);
	if (r == OK) *out = strtoul(value, NULL, 0);
	return r;
}

int nvmlInit_v2(void) {
	char path[PATH_MAX], running[64] = "";
	sim_fault();
	if (!sim_number(0, "wsl")) {
		snprintf(path, sizeof path, "%s/sys/module/nvidia/version", sim_root());
		FILE *f = fopen(path, "r");
		if (!f) return NOT_LOADED;
		int fields = fscanf(f, "%63s", running);
		fclose(f);
		if (fields != 1 || strcmp(running, VERSION)) return MISMATCH;
	}
	if (!sessions++) sim_count("starts");
	sim_step();
	return OK;
}

int nvmlInit(void) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return sessions ? (sessions--, OK) : UNINITIALIZED; }

const char *nvmlErrorString(int r) {
	switch (r) {
	case NOT_SUPPORTED: return "Not Supported";
	case NOT_LOADED: return "Driver Not Loaded";
	case 4: return "Insufficient Permissions";
	case 19: return "In use by another client";
	case 23: return "Insufficient Resources";
	case LOST: return "GPU is lost";
	case MISMATCH: return "Driver/library version mismatch";
	default: return "Unknown Error";
	}
}

int nvmlSystemGetDriverVersion(char *out, unsigned size) { return snprintf(out, size, VERSION) < (int)size ? OK : TOO_SMALL; }
int nvmlSystemGetCudaDriverVersion(int *out) { return *out = sim_number(0, "cuda"), OK; }
int nvmlSystemGetCudaDriverVersion_v2(int *out) { return nvmlSystemGetCudaDriverVersion(out); }

#ifndef WITHOUT_COUNT
int nvmlDeviceGetCount_v2(unsigned *out) { return *out = sim_number(0, "count"), sessions ? OK : UNINITIALIZED; }
#endif

int nvmlDeviceGetHandleByIndex_v2(unsigned index, device *out) {
	if (index >= sim_number(0, "count")) return INVALID;
	if (sim_number(0, "gpu%u.lost", index)) return LOST;
	*out = make_handle(index, -1);
	return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, device *out) {
	char own[96];
	for (unsigned gpu = 0; gpu < sim_number(0, "count"); gpu++)
		for (int slot = -1; slot < MIG_SLOTS; slot++)
			if (text(*out = make_handle(gpu, slot), "uuid", own, sizeof own) == OK && !strcmp(own, uuid)) return OK;
	return NOT_FOUND;
}

int nvmlDeviceGetUUID(device d, char *out, unsigned size) { return text(d, "uuid", out, size); }
int nvmlDeviceGetName(device d, char *out, unsigned size) { return text(d, "name", out, size); }
int nvmlDeviceGetVbiosVersion(device d, char *out, unsigned size) { return text(d, "vbios", out, size); }
int nvmlDeviceGetMinorNumber(device d, unsigned *out) { return number(d, "minor", out); }
int nvmlDeviceGetBrand(device d, unsigned *out) { return number(d, "brand", out); }
int nvmlDeviceGetNumGpuCores(device d, unsigned *out) { return number(d, "cores", out); }
int nvmlDeviceGetMaxPcieLinkGeneration(device d, unsigned *out) { return number(d, "pcie_generation", out); }
int nvmlDeviceGetMaxPcieLinkWidth(device d, unsigned *out) { return number(d, "pcie_width", out); }
int nvmlDeviceGetGpuInstanceId(device d, unsigned *out) { return number(d, "gi", out); }
int nvmlDeviceGetComputeInstanceId(device d, unsigned *out) { return number(d, "ci", out); }
int nvmlDeviceGetIndex(device d, unsigned *out) { return *out = gpu_of(d), OK; }
int nvmlDeviceIsMigDeviceHandle(device d, unsigned *out) { return *out = slot_of(d) >= 0, OK; }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device d, device *out) { return *out = make_handle(gpu_of(d), -1), OK; }
int nvmlDeviceGetMaxMigDeviceCount(device d, unsigned *out) { return *out = MIG_SLOTS, OK; }

int nvmlDeviceGetCudaComputeCapability(device d, int *major, int *minor) {
	unsigned both = 0;
	int r = number(d, "compute_capability", &both);
	*major = both / 10, *minor = both % 10;
	return r;
}

int nvmlDeviceGetPciInfo_v3(device d, pci_info *out) {
	memset(out, 0, sizeof *out);
	int r = text(make_handle(gpu_of(d), -1), "bus_id", out->bus_id, sizeof out->bus_id);
	sscanf(out->bus_id, "%x:%x:%x", &out->domain, &out->bus, &out->device);
	return r;
}

int nvmlDeviceGetMemoryInfo(device d, memory_info *out) {
	unsigned total = 0, used = 0;
	int r = number(d, "memory_mib", &total);
	number(d, "used_mib", &used);
	*out = (memory_info){(unsigned long long)total << 20, (unsigned long long)(total - used) << 20, (unsigned long long)used << 20};
	return r;
}

int nvmlDeviceGetAttributes_v2(device d, attributes *out) {
	unsigned megabytes = 0;
	memset(out, 0, sizeof *out);
	number(d, "memory_mib", &megabytes);
	out->megabytes = megabytes;
	return number(d, "multiprocessors", &out->multiprocessors);
}

int nvmlDeviceGetMigMode(device d, unsigned *current, unsigned *pending) {
	int r = number(d, "mig_mode", current);
	*pending = *current;
	return r;
}

int nvmlDeviceGetMigDeviceHandleByIndex(device d, unsigned slot, device *out) {
	unsigned gi;
	return number(*out = make_handle(gpu_of(d), slot), "gi", &gi) == OK ? OK : NOT_FOUND;
}

#include "nvml_abilities.h"
