// The part of the simulated NVML that limits a cgroup's memory. Only the newest drivers have it.
//
// A limit is kept under the inode of the cgroup's directory, so it ends with the cgroup. The key gpuN.last_limit
// has the arguments of the latest call, and limit_caller the cgroups of the process that made it.

// One version of nvml.h wraps a handle in a struct.
static void *handle_in(const void *device) { return *(void *const *)device; }

static nvmlReturn_t limit_key(void *d, const char *cgroup, char *key) {
	struct stat dir;
	if (!sessions) return NVML_ERROR_UNINITIALIZED;
	if (slot_of(d) >= 0 || sim_number(0, "gpu%d.mig_mode", gpu_of(d))) return NVML_ERROR_NOT_SUPPORTED;
	if (sim_number(0, "gpu%d.no_limits", gpu_of(d))) return NVML_ERROR_NOT_SUPPORTED;
	if (stat(cgroup, &dir) || !S_ISDIR(dir.st_mode)) return NVML_ERROR_OPERATING_SYSTEM;
	sprintf(key, "gpu%d.limit%llu", gpu_of(d), (unsigned long long)dir.st_ino);
	return NVML_SUCCESS;
}

static void note_caller(void) {
	char cgroups[4096];
	FILE *f = fopen("/proc/self/cgroup", "r");
	if (!f) return;
	cgroups[fread(cgroups, 1, sizeof cgroups - 1, f)] = 0;
	fclose(f);
	sim_set(cgroups, "limit_caller");
}

nvmlReturn_t nvmlDeviceSetMemoryLimits_v1(nvmlDevice_t device, nvmlSetMemoryLimits_v1_t *in) {
	void *d = handle_in(&device);
	char key[64], value[PATH_MAX + 64];
	unsigned long long total = sim_number(0, "gpu%d.memory_mib", gpu_of(d)) << 20;
	nvmlReturn_t r = limit_key(d, in->nameSpace, key);
	if (r) return r;
	if (geteuid() || sim_number(0, "denied")) return NVML_ERROR_NO_PERMISSION;
	if (in->softLimit > in->hardLimit || in->softLimit > total) return NVML_ERROR_INVALID_ARGUMENT;
	if (in->hardLimit > total && in->hardLimit != NVML_DEVICE_MEMORY_LIMIT_MAX) return NVML_ERROR_INVALID_ARGUMENT;
	snprintf(value, sizeof value, "%llu %llu %s", in->softLimit, in->hardLimit, in->nameSpace);
	sim_set(value, "%s", key);
	sim_set(value, "gpu%d.last_limit", gpu_of(d));
	note_caller();
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryLimits_v1(nvmlDevice_t device, nvmlGetMemoryLimits_v1_t *out) {
	void *d = handle_in(&device);
	char key[64], value[64];
	nvmlReturn_t r = limit_key(d, out->nameSpace, key);
	if (r) return r;
	if (!sim_text(value, sizeof value, "%s", key)) return NVML_ERROR_NOT_FOUND;
	sscanf(value, "%llu %llu", &out->softLimit, &out->hardLimit);
	out->currentUsed = sim_number(0, "gpu%d.limited_used_mib", gpu_of(d)) << 20;
	return NVML_SUCCESS;
}
