// The part of the simulated NVML that tells of faults.

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
		unsigned long long *out) {
	UNLESS_BROKEN;
	return *out = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counter == NVML_VOLATILE_ECC ? fact(d, "ecc") : 40, OK;
}
nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t d, unsigned *corrected, unsigned *uncorrected, unsigned *pending,
		unsigned *failed) {
	UNLESS_BROKEN;
	return *corrected = 1, *uncorrected = 1, *pending = 0, *failed = fact(d, "remap_failed"), OK;
}
nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t d, nvmlEnableState_t *out) {
	return number(d, "retirement_pending", out);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t d, nvmlGpuFabricInfo_t *out) {
	memset(out, 0, sizeof *out);
	out->state = fact(d, "fabric_state"), out->status = fact(d, "fabric_status"), out->cliqueId = fact(d, "clique");
	out->clusterUuid[15] = fact(d, "cluster");
	return out->state ? OK : NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t d, nvmlGpuFabricInfoV_t *out) {
	nvmlGpuFabricInfo_t first;
	// A driver without a summary knows only version 2.
	if (out->version == nvmlGpuFabricInfo_v3 && fact(d, "fabric_summary")) out->healthSummary = fact(d, "fabric_summary");
	else if (out->version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	out->healthMask = fact(d, "fabric_mask");
	int r = nvmlDeviceGetGpuFabricInfo(d, &first);
	out->state = first.state, out->status = first.status, out->cliqueId = first.cliqueId;
	memcpy(out->clusterUuid, first.clusterUuid, sizeof first.clusterUuid);
	return r;
}

nvmlReturn_t nvmlSystemGetConfComputeGpusReadyState(unsigned *out) { return *out = sim_number(0, "ready"), OK; }
