// The part of the simulated NVML that partitions and measures, and knows the NVLinks.

enum { INSTANCES = 15, BRIDGE_LINKS = 12 };

// MIG. The key gpuN.giG holds a GPU instance's profile, and its compute instance is a MIG device's slot.
// A GPU has 7 compute slices and 8 of memory.
static const struct profile { unsigned number, id, slices, memory, most; const char *name; } profiles[] = {
	{0, 19, 1, 1, 7, "1g.10gb"}, {1, 14, 2, 2, 3, "2g.20gb"}, {2, 9, 3, 4, 2, "3g.40gb"},
	{3, 5, 4, 4, 1, "4g.40gb"}, {4, 0, 7, 8, 1, "7g.80gb"},
};
#define EACH_PROFILE(p) for (const struct profile *p = profiles; p < profiles + sizeof profiles / sizeof *profiles; p++)

static int refusal(nvmlDevice_t d) {
	if (!sessions) return UNINITIALIZED;
	return sim_number(0, "denied") ? NO_PERMISSION : fact(d, "mig_mode") ? OK : NOT_SUPPORTED;
}

// An instance's handle is a GPU's, with the instance's ID in place of a slot.
static const struct profile *profile_of(nvmlGpuInstance_t instance) {
	char name[32];
	if (sim_text(name, sizeof name, "gpu%d.gi%d", gpu_of(instance), slot_of(instance)))
		EACH_PROFILE(p) if (!strcmp(p->name, name)) return p;
	return NULL;
}
static int slot_in(nvmlGpuInstance_t instance) {
	for (int slot = 0; slot < MIG_SLOTS; slot++)
		if (sim_number(-1, "gpu%d.mig%d.gi", gpu_of(instance), slot) == slot_of(instance)) return slot;
	return -1;
}
static int changed(void) { return sim_count("changes"), sim_step(), OK; }

nvmlReturn_t nvmlDeviceSetMigMode(nvmlDevice_t d, unsigned mode, nvmlReturn_t *activation) {
	if (sim_number(0, "denied")) return NO_PERMISSION;
	for (int gi = 0; gi < INSTANCES; gi++)
		if (!mode && profile_of(make_handle(gpu_of(d), gi))) return IN_USE;
	if ((*activation = fact(d, "pid") ? IN_USE : OK)) return OK;
	sim_step();
	sim_set(mode ? "1" : "0", "gpu%d.mig_mode", gpu_of(d));
	return changed();
}

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfo(nvmlDevice_t d, unsigned number, nvmlGpuInstanceProfileInfo_t *out) {
	if (!fact(d, "mig_mode")) return NOT_SUPPORTED;
	EACH_PROFILE(p) if (p->number == number) {
		*out = (nvmlGpuInstanceProfileInfo_t){
			.id = p->id, .sliceCount = p->slices, .instanceCount = p->most,
			.multiprocessorCount = p->slices * 16, .memorySizeMB = p->memory * 10240 - 256,
		};
		return OK;
	}
	return NOT_SUPPORTED;
}

#ifndef DRIVER_470
nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfoV(nvmlDevice_t d, unsigned number,
		nvmlGpuInstanceProfileInfo_v2_t *out) {
	if (out->version != nvmlGpuInstanceProfileInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	if (!fact(d, "mig_mode")) return NOT_SUPPORTED;
	EACH_PROFILE(p) if (p->number == number) {
		*out = (nvmlGpuInstanceProfileInfo_v2_t){
			.version = out->version, .id = p->id, .sliceCount = p->slices, .instanceCount = p->most,
			.multiprocessorCount = p->slices * 16, .memorySizeMB = p->memory * 10240 - 256,
		};
		return sprintf(out->name, "MIG %s", p->name), OK;
	}
	return number < NVML_GPU_INSTANCE_PROFILE_COUNT ? NOT_SUPPORTED : INVALID;
}
#endif

nvmlReturn_t nvmlDeviceGetGpuInstanceRemainingCapacity(nvmlDevice_t d, unsigned id, unsigned *out) {
	unsigned slices = 7, memory = 8;
	if (refusal(d)) return refusal(d);
	for (int gi = 0; gi < INSTANCES; gi++) {
		const struct profile *p = profile_of(make_handle(gpu_of(d), gi));
		if (p) slices -= p->slices, memory -= p->memory;
	}
	EACH_PROFILE(p) if (p->id == id)
		return *out = slices / p->slices < memory / p->memory ? slices / p->slices : memory / p->memory, OK;
	return INVALID;
}

nvmlReturn_t nvmlDeviceCreateGpuInstance(nvmlDevice_t d, unsigned id, nvmlGpuInstance_t *out) {
	unsigned room, gi = 1;
	int r = nvmlDeviceGetGpuInstanceRemainingCapacity(d, id, &room);
	if (r || !room) return r ? r : NO_RESOURCES;
	while (profile_of(*out = make_handle(gpu_of(d), gi))) gi++;
	sim_step();
	EACH_PROFILE(p) if (p->id == id) sim_set(p->name, "gpu%d.gi%d", gpu_of(d), gi);
	return changed();
}

nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t d, unsigned gi, nvmlGpuInstance_t *out) {
	return refusal(d) ? refusal(d) : profile_of(*out = make_handle(gpu_of(d), gi)) ? OK : NOT_FOUND;
}

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t instance, nvmlGpuInstanceInfo_t *out) {
	return out->id = slot_of(instance), out->profileId = profile_of(instance)->id, OK;
}

// Only NVIDIA's toolkit asks this.
nvmlReturn_t nvmlComputeInstanceGetInfo_v2(nvmlComputeInstance_t mig, nvmlComputeInstanceInfo_t *out) {
	void *instance = make_handle(gpu_of(mig), sim_number(0, "gpu%d.mig%d.gi", gpu_of(mig), slot_of(mig)));
	return out->id = 0, out->profileId = 100 + profile_of(instance)->number, OK;
}

nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t d, unsigned id, nvmlGpuInstance_t *out, unsigned *count) {
	*count = 0;
	for (int gi = 0; gi < INSTANCES; gi++) {
		const struct profile *p = profile_of(make_handle(gpu_of(d), gi));
		if (p && p->id == id) out[(*count)++] = make_handle(gpu_of(d), gi);
	}
	return refusal(d);
}

nvmlReturn_t nvmlGpuInstanceDestroy(nvmlGpuInstance_t instance) {
	if (slot_in(instance) >= 0) return IN_USE;
	sim_step();
	sim_set(NULL, "gpu%d.gi%d", gpu_of(instance), slot_of(instance));
	return changed();
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfo(nvmlGpuInstance_t instance, unsigned number,
		unsigned engines, nvmlComputeInstanceProfileInfo_t *out) {
	number -= sim_number(0, "first_compute_profile");
	EACH_PROFILE(p) if (p->number == number && p->slices <= profile_of(instance)->slices) {
		*out = (nvmlComputeInstanceProfileInfo_t){
			.id = 100 + number, .sliceCount = p->slices, .instanceCount = 1, .multiprocessorCount = p->slices * 16,
		};
		return OK;
	}
	return NOT_SUPPORTED;
}

nvmlReturn_t nvmlGpuInstanceCreateComputeInstance(nvmlGpuInstance_t instance, unsigned id, nvmlComputeInstance_t *out) {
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

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceById(nvmlGpuInstance_t instance, unsigned ci,
		nvmlComputeInstance_t *out) {
	return ci || slot_in(instance) < 0 ? NOT_FOUND : (*out = make_handle(gpu_of(instance), slot_in(instance)), OK);
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstances(nvmlGpuInstance_t instance, unsigned id, nvmlComputeInstance_t *out,
		unsigned *count) {
	*count = id == 100 + profile_of(instance)->number &&
		nvmlGpuInstanceGetComputeInstanceById(instance, 0, out) == OK;
	return OK;
}

nvmlReturn_t nvmlComputeInstanceDestroy(nvmlComputeInstance_t mig) {
	unsigned pid;
	if (number(mig, "pid", &pid) == OK) return IN_USE;
	sim_step();
	sim_set(NULL, "gpu%d.mig%d.gi", gpu_of(mig), slot_of(mig));
	sim_set(NULL, "gpu%d.mig%d.uuid", gpu_of(mig), slot_of(mig));
	return changed();
}

// NVLink. The key "nvlink" is 1 where bridges join GPUs in pairs, and 2 where every link ends at a switch.
static int fabric(void) { return sim_number(0, "nvlink"); }
#define LINK if (!fabric() || link >= sim_number(fabric() == 2 ? 18 : BRIDGE_LINKS, "links")) return NOT_SUPPORTED
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t d, unsigned link, nvmlEnableState_t *out) {
	LINK;
	if (sim_number(0, "ampere") && fact(d, "mig_mode")) return *out = 0, OK;
	return *out = link >= fact(d, "links_down"), OK;
}
nvmlReturn_t nvmlDeviceGetNvLinkVersion(nvmlDevice_t d, unsigned link, unsigned *out) {
	LINK;
	return *out = sim_number(0, "blackwell") ? NVML_NVLINK_VERSION_5_0 : NVML_NVLINK_VERSION_4_0, OK;
}
nvmlReturn_t nvmlDeviceGetNvLinkCapability(nvmlDevice_t d, unsigned link, nvmlNvLinkCapability_t which, unsigned *out) {
	LINK;
	return *out = which == NVML_NVLINK_CAP_SLI_BRIDGE ? sim_number(0, "sli") : which % 2 == 0, OK;
}
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t d, unsigned link, nvmlIntNvLinkDeviceType_t *out) {
	LINK;
	return *out = fabric() == 2 ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU, OK;
}
nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t d, unsigned link, nvmlPciInfo_t *out) {
	LINK;
	return fabric() == 2 ? NOT_SUPPORTED : nvmlDeviceGetPciInfo_v3(make_handle(gpu_of(d) ^ 1, -1), out);
}
nvmlReturn_t nvmlDeviceGetNvLinkErrorCounter(nvmlDevice_t d, unsigned link, nvmlNvLinkErrorCounter_t which,
		unsigned long long *out) {
	LINK;
	return sim_number(0, "blackwell") ? NOT_SUPPORTED
		: (*out = link == 1 && which == NVML_NVLINK_ERROR_DL_CRC_FLIT ? 3 : 0, OK);
}

// Volta counts traffic in whichever of two counters an administrator has set to bytes.
nvmlReturn_t nvmlDeviceGetNvLinkUtilizationControl(nvmlDevice_t d, unsigned link, unsigned counter,
		nvmlNvLinkUtilizationControl_t *out) {
	return out->units = counter ? NVML_NVLINK_COUNTER_UNIT_BYTES : 0, sim_number(0, "volta") ? OK : NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetNvLinkUtilizationCounter(nvmlDevice_t d, unsigned link, unsigned counter,
		unsigned long long *received, unsigned long long *sent) {
	return *received = 70 + counter, *sent = 80 + counter, sim_number(0, "volta") ? OK : NOT_SUPPORTED;
}

// field returns -1 for one that the generation lacks.
static long long field(nvmlDevice_t d, unsigned id, unsigned link) {
	int blackwell = sim_number(0, "blackwell"), counts_kib = !blackwell && !sim_number(0, "volta");
	switch (id) {
	case NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON: return blackwell ? -1 : 26562;
	case NVML_FI_DEV_NVLINK_GET_SPEED: return blackwell ? 53125 : -1;
	case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX: return counts_kib ? 8ll + link : -1;
	case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX: return counts_kib ? 9ll + link : -1;
	case NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES: return blackwell ? 600 : -1;
	case NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES: return blackwell ? 700 : -1;
	case NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS: return blackwell ? 5 : -1;
	case NVML_FI_DEV_MEMORY_TEMP: return 41;
	case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION: return sim_number(-1, "gpu%d.recovery", gpu_of(d));
	default: return -1;
	}
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t d, int count, nvmlFieldValue_t *fields) {
	for (nvmlFieldValue_t *f = fields; f < fields + count; f++) {
		long long value = field(d, f->fieldId, f->scopeId);
		f->nvmlReturn = value < 0 ? NOT_SUPPORTED : OK;
		f->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
		f->value.ullVal = value;
		if (f->fieldId == NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON || f->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) {
			f->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
			f->value.ullVal = ~0ull;
			f->value.uiVal = value;
		}
	}
	return OK;
}

// Figures.
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t d, nvmlUtilization_t *out) {
	sim_fault();
	return fact(d, "mig_mode") ? NOT_SUPPORTED : (out->gpu = fact(d, "pid") ? 93 : 0, out->memory = 12, OK);
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t d, unsigned *out) {
	UNLESS_BROKEN;
	return *out = sim_number(fact(d, "pid") ? 612300 : 71500, "gpu%d.milliwatts", gpu_of(d)), OK;
}
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t d, nvmlTemperatureSensors_t sensor, unsigned *out) {
	UNLESS_BROKEN;
	return *out = sim_number(fact(d, "pid") ? 68 : 33, "gpu%d.celsius", gpu_of(d)), OK;
}
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t d, nvmlClockType_t type, unsigned *out) {
	return *out = type == NVML_CLOCK_SM ? 1980 : 2619, OK;
}
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t d, unsigned long long *out) {
	return *out = fact(d, "clock_reasons"), OK;
}
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t d, unsigned long long *out) { return *out = 5000, OK; }
nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t d, unsigned *out) { return *out = 6, OK; }
nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t d, unsigned *out, unsigned *period) { return *out = 25, OK; }
nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t d, unsigned *out, unsigned *period) { return *out = 50, OK; }
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t d, nvmlProcessUtilizationSample_t *out, unsigned *count,
		unsigned long long since) {
	if (fact(d, "mig_mode")) return NOT_SUPPORTED;
	if (!fact(d, "pid")) return NOT_FOUND;
	return *count = 1, *out = (nvmlProcessUtilizationSample_t){.pid = fact(d, "pid"), .timeStamp = 1, .smUtil = 90}, OK;
}
nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t d, nvmlPcieUtilCounter_t counter, unsigned *out) {
	return *out = counter == NVML_PCIE_UTIL_RX_BYTES ? 400 : 100, OK;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *out) {
	unsigned pid = 0, room = *count;
	// As with the real driver, a parked process is not listed.
	if (!(*count = number(d, "pid", &pid) == OK && sim_number(0, "process%u", pid) != 2)) return OK;
	if (!room) return TOO_SMALL;
	*out = (nvmlProcessInfo_t){
		.pid = pid, .usedGpuMemory = 30ull << 30, .gpuInstanceId = ~0u, .computeInstanceId = ~0u,
	};
	return OK;
}
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *out) {
	// An X server only draws.
	if (fact(d, "x_server")) return *count = 1, *out = (nvmlProcessInfo_t){.pid = fact(d, "x_server")}, OK;
	return nvmlDeviceGetComputeRunningProcesses_v3(d, count, out);
}
