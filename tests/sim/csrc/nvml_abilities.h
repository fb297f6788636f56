// The part of the simulated NVML that partitions and measures, and knows the NVLinks.

enum { NO_PERMISSION = 4, IN_USE = 19, NO_RESOURCES = 23, BAD_VERSION = 25 };
enum { INSTANCES = 15, LINKS = 18 };

// MIG. The key gpuN.giG holds a GPU instance's profile, and its compute instance is a MIG device's slot.
// A GPU has 7 compute slices and 8 of memory.
static const struct profile { unsigned number, id, slices, memory, most; const char *name; } profiles[] = {
	{0, 19, 1, 1, 7, "1g.10gb"}, {1, 14, 2, 2, 3, "2g.20gb"}, {2, 9, 3, 4, 2, "3g.40gb"}, {3, 5, 4, 4, 1, "4g.40gb"}, {4, 0, 7, 8, 1, "7g.80gb"},
};
#define EACH_PROFILE(p) for (const struct profile *p = profiles; p < profiles + sizeof profiles / sizeof *profiles; p++)

static long long fact(device d, const char *key) { return sim_number(0, "gpu%d.%s", gpu_of(d), key); }
static int refusal(device d) { return !sessions ? UNINITIALIZED : sim_number(0, "denied") ? NO_PERMISSION : fact(d, "mig_mode") ? OK : NOT_SUPPORTED; }

// An instance's handle is a GPU's, with the instance's ID in place of a slot.
static const struct profile *profile_of(device instance) {
	char name[32];
	if (sim_text(name, sizeof name, "gpu%d.gi%d", gpu_of(instance), slot_of(instance)))
		EACH_PROFILE(p) if (!strcmp(p->name, name)) return p;
	return NULL;
}
static int slot_in(device instance) {
	for (int slot = 0; slot < MIG_SLOTS; slot++)
		if (sim_number(-1, "gpu%d.mig%d.gi", gpu_of(instance), slot) == slot_of(instance)) return slot;
	return -1;
}
static int changed(void) { return sim_count("changes"), sim_step(), OK; }

int nvmlDeviceSetMigMode(device d, unsigned mode, int *activation) {
	if (sim_number(0, "denied")) return NO_PERMISSION;
	for (int gi = 0; gi < INSTANCES; gi++)
		if (!mode && profile_of(make_handle(gpu_of(d), gi))) return IN_USE;
	if ((*activation = fact(d, "pid") ? IN_USE : OK)) return OK;
	sim_step();
	sim_set(mode ? "1" : "0", "gpu%d.mig_mode", gpu_of(d));
	return changed();
}

typedef struct { unsigned version, id, p2p, slices, most, multiprocessors, engines[5]; unsigned long long megabytes; char name[96]; } profile_info;
int nvmlDeviceGetGpuInstanceProfileInfoV(device d, unsigned number, profile_info *out) {
	if (out->version != (sizeof *out | 2 << 24)) return BAD_VERSION;
	if (!fact(d, "mig_mode")) return NOT_SUPPORTED;
	EACH_PROFILE(p) if (p->number == number) {
		*out = (profile_info){out->version, p->id, 0, p->slices, p->most, p->slices * 16, .megabytes = p->memory * 10240 - 256};
		return sprintf(out->name, "MIG %s", p->name), OK;
	}
	return number < 17 ? NOT_SUPPORTED : INVALID;
}

int nvmlDeviceGetGpuInstanceRemainingCapacity(device d, unsigned id, unsigned *out) {
	unsigned slices = 7, memory = 8;
	if (refusal(d)) return refusal(d);
	for (int gi = 0; gi < INSTANCES; gi++) {
		const struct profile *p = profile_of(make_handle(gpu_of(d), gi));
		if (p) slices -= p->slices, memory -= p->memory;
	}
	EACH_PROFILE(p) if (p->id == id) return *out = slices / p->slices < memory / p->memory ? slices / p->slices : memory / p->memory, OK;
	return INVALID;
}

int nvmlDeviceCreateGpuInstance(device d, unsigned id, device *out) {
	unsigned room, gi = 1;
	int r = nvmlDeviceGetGpuInstanceRemainingCapacity(d, id, &room);
	if (r || !room) return r ? r : NO_RESOURCES;
	while (profile_of(*out = make_handle(gpu_of(d), gi))) gi++;
	sim_step();
	EACH_PROFILE(p) if (p->id == id) sim_set(p->name, "gpu%d.gi%d", gpu_of(d), gi);
	return changed();
}

int nvmlDeviceGetGpuInstanceById(device d, unsigned gi, device *out) {
	return refusal(d) ? refusal(d) : profile_of(*out = make_handle(gpu_of(d), gi)) ? OK : NOT_FOUND;
}

int nvmlDeviceGetGpuInstances(device d, unsigned id, device *out, unsigned *count) {
	*count = 0;
	for (int gi = 0; gi < INSTANCES; gi++) {
		const struct profile *p = profile_of(make_handle(gpu_of(d), gi));
		if (p && p->id == id) out[(*count)++] = make_handle(gpu_of(d), gi);
	}
	return refusal(d);
}

int nvmlGpuInstanceDestroy(device instance) {
	if (slot_in(instance) >= 0) return IN_USE;
	sim_step();
	sim_set(NULL, "gpu%d.gi%d", gpu_of(instance), slot_of(instance));
	return changed();
}

int nvmlGpuInstanceGetComputeInstanceProfileInfo(device instance, unsigned number, unsigned engines, unsigned out[9]) {
	EACH_PROFILE(p) if (p->number == number && p->slices <= profile_of(instance)->slices)
		return memcpy(out, (unsigned[9]){100 + number, p->slices, 1, p->slices * 16}, 36), OK;
	return NOT_SUPPORTED;
}

int nvmlGpuInstanceCreateComputeInstance(device instance, unsigned id, device *out) {
	const struct profile *p = profile_of(instance);
	int gpu = gpu_of(instance), slot = 0;
	char value[96];
	if (id != 100 + p->number) return INVALID;
	if (sim_number(0, "no_compute_instance")) return NO_RESOURCES;
	while (sim_number(-1, "gpu%d.mig%d.gi", gpu, slot) >= 0) slot++;
#define SET(key, ...) snprintf(value, sizeof value, __VA_ARGS__), sim_set(value, "gpu%d.mig%d." key, gpu, slot)
	SET("uuid", "MIG-%04x%04x-77aa-5b3e-9c11-0f1e2d3c4b5a", gpu, slot_of(instance));
	SET("name", "NVIDIA H100 80GB HBM3 MIG %s", p->name);
	SET("memory_mib", "%d", p->memory * 10240 - 256);
	SET("multiprocessors", "%d", p->slices * 16);
	SET("ci", "0");
	SET("gi", "%d", slot_of(instance));
	*out = make_handle(gpu, slot);
	return changed();
}

int nvmlGpuInstanceGetComputeInstanceById(device instance, unsigned ci, device *out) {
	return ci || slot_in(instance) < 0 ? NOT_FOUND : (*out = make_handle(gpu_of(instance), slot_in(instance)), OK);
}

int nvmlGpuInstanceGetComputeInstances(device instance, unsigned id, device *out, unsigned *count) {
	*count = id == 100 + profile_of(instance)->number && nvmlGpuInstanceGetComputeInstanceById(instance, 0, out) == OK;
	return OK;
}

int nvmlComputeInstanceDestroy(device mig) {
	unsigned pid;
	if (number(mig, "pid", &pid) == OK) return IN_USE;
	sim_step();
	sim_set(NULL, "gpu%d.mig%d.gi", gpu_of(mig), slot_of(mig));
	sim_set(NULL, "gpu%d.mig%d.uuid", gpu_of(mig), slot_of(mig));
	return changed();
}

// NVLink. The key "nvlink" is 1 where bridges join GPUs in pairs, and 2 where every link ends at a switch.
static int fabric(void) { return sim_number(0, "nvlink"); }
#define LINK if (!fabric() || link >= (fabric() == 2 ? LINKS : 12)) return NOT_SUPPORTED
int nvmlDeviceGetNvLinkState(device d, unsigned link, unsigned *out) { LINK; return *out = link >= fact(d, "links_down"), OK; }
int nvmlDeviceGetNvLinkVersion(device d, unsigned link, unsigned *out) { LINK; return *out = sim_number(0, "blackwell") ? 7 : 6, OK; }
int nvmlDeviceGetNvLinkCapability(device d, unsigned link, unsigned which, unsigned *out) { LINK; return *out = which % 2 == 0, OK; }
int nvmlDeviceGetNvLinkRemoteDeviceType(device d, unsigned link, unsigned *out) { LINK; return *out = fabric() == 2 ? 2 : 0, OK; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(device d, unsigned link, pci_info *out) {
	LINK;
	return fabric() == 2 ? NOT_SUPPORTED : nvmlDeviceGetPciInfo_v3(make_handle(gpu_of(d) ^ 1, -1), out);
}
int nvmlDeviceGetNvLinkErrorCounter(device d, unsigned link, unsigned which, unsigned long long *out) {
	LINK;
	return sim_number(0, "blackwell") ? NOT_SUPPORTED : (*out = link == 1 && which == 2 ? 3 : 0, OK);
}

typedef struct { unsigned id, scope; long long time, latency; int type, result; union { unsigned narrow; unsigned long long wide; }; } field;
int nvmlDeviceGetFieldValues(device d, int count, field *fields) {
	for (field *f = fields; f < fields + count; f++) {
		f->type = 3, f->result = OK, f->wide = ~0ull;
		if (f->id == 90) f->type = 1, f->narrow = 26562;
		else if (f->id == 138 || f->id == 139) f->wide = f->id - 130 + f->scope;
		else if (f->id == 221 && sim_number(0, "blackwell")) f->wide = 5;
		else f->result = NOT_SUPPORTED;
	}
	return OK;
}

// Health and figures.
int nvmlDeviceGetTotalEccErrors(device d, unsigned uncorrected, unsigned lifetime, unsigned long long *out) {
	return *out = uncorrected && !lifetime ? fact(d, "ecc") : 40, OK;
}
int nvmlDeviceGetRemappedRows(device d, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
	return *corrected = 1, *uncorrected = 1, *pending = 0, *failed = fact(d, "remap_failed"), OK;
}
int nvmlDeviceGetUtilizationRates(device d, unsigned out[2]) {
	sim_fault();
	return fact(d, "mig_mode") ? NOT_SUPPORTED : (out[0] = fact(d, "pid") ? 93 : 0, out[1] = 12, OK);
}
int nvmlDeviceGetPowerUsage(device d, unsigned *out) { return *out = fact(d, "pid") ? 612300 : 71500, OK; }
int nvmlDeviceGetTemperature(device d, unsigned sensor, unsigned *out) { return *out = fact(d, "pid") ? 68 : 33, OK; }
int nvmlDeviceGetPcieThroughput(device d, unsigned received, unsigned *out) { return *out = received ? 400 : 100, OK; }

typedef struct { unsigned pid; unsigned long long bytes; unsigned gi, ci; } process;
int nvmlDeviceGetComputeRunningProcesses_v3(device d, unsigned *count, process *out) {
	unsigned pid = 0, room = *count;
	// As with the real driver, a parked process is not listed.
	if (!(*count = number(d, "pid", &pid) == OK && sim_number(0, "process%u", pid) != 2)) return OK;
	return room ? (*out = (process){pid, 30ull << 30, ~0u, ~0u}, OK) : TOO_SMALL;
}
int nvmlDeviceGetGraphicsRunningProcesses_v3(device d, unsigned *count, process *out) { return nvmlDeviceGetComputeRunningProcesses_v3(d, count, out); }
