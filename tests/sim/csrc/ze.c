// Level Zero: a loader with its driver built in or, with SIM_DRIVER, a driver for a real loader.
// SIM_OLD leaves out what loader 1.8 lacks. A struct that a caller passes must have its stype.
#define SIM_NAME "intel"
#include "steps.h"
#include "ze_types.h"
#include <stddef.h>
#include <time.h>

#define OK ZE_RESULT_SUCCESS
#define LOST ZE_RESULT_ERROR_DEVICE_LOST
#define UNINITIALIZED ZE_RESULT_ERROR_UNINITIALIZED
#define UNSUPPORTED ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
#define INVALID ZE_RESULT_ERROR_INVALID_ARGUMENT
#ifdef SIM_DRIVER
#define API static
#else
#define API
#endif
#define NEEDS(type) if (out->stype != (type)) return INVALID

// A handle points to a device, a tile or one of their sensors. Loaders own the first word.
typedef struct { void *tables[4]; int device, part; } object;
enum { MOST = 32, WHOLE = 0, TILE = 1, SENSOR = 8, DRIVER = MOST };
static object objects[MOST + 1][16];
static unsigned wanted_types;
static int sysman;

static void *handle(int device, int part) {
	object *o = &objects[device][part];
	o->device = device, o->part = part;
	return o;
}
static int device_of(void *o) { return ((object *)o)->device; }
static int part_of(void *o) { return ((object *)o)->part; }
static long long fact(void *o, const char *key) { return sim_number(0, "%s.%d", key, device_of(o)); }
static int is_npu(int device) { return sim_number(0, "npu.%d", device); }
static uint64_t microseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ull + now.tv_nsec / 1000;
}
static int list(int device, int first, uint32_t has, uint32_t *count, void *handles) {
	void **out = handles;
	if (!*count || *count > has) *count = has;
	for (uint32_t i = 0; out && i < *count; i++) out[i] = handle(device, first + i);
	return OK;
}
static int start(unsigned types) {
	sim_fault();
	wanted_types |= types;
	sysman |= getenv("ZES_ENABLE_SYSMAN") != NULL;
	return sim_number(0, "devices") ? sim_number(0, "init_error") : UNINITIALIZED;
}

API ze_result_t zeInit(ze_init_flags_t flags) {
	return start(flags ? flags : ZE_INIT_FLAG_GPU_ONLY | ZE_INIT_FLAG_VPU_ONLY);
}
API ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *out) { return list(DRIVER, 0, 1, count, out); }
API ze_result_t zeDriverGetApiVersion(ze_driver_handle_t o, ze_api_version_t *out) {
	return *out = ZE_API_VERSION_1_3, OK;
}
API ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t o, uint32_t *count,
		ze_driver_extension_properties_t *out) {
	return *count = 0, OK;
}
API ze_result_t zeDriverGetProperties(ze_driver_handle_t o, ze_driver_properties_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
	out->driverVersion = 1 << 24 | 6 << 16 | 33276;
	return OK;
}

// Devices come against bus order. As with the real driver, only the composite hierarchy makes cards devices.
static int list_devices(int everything, uint32_t *count, ze_device_handle_t *out) {
	const char *hierarchy = getenv("ZE_FLAT_DEVICE_HIERARCHY");
	int composite = everything || (hierarchy && !strcmp(hierarchy, "COMPOSITE"));
	uint32_t n = 0;
	for (int device = sim_number(0, "devices") - 1; device >= 0; device--) {
		unsigned type = is_npu(device) ? ZE_INIT_FLAG_VPU_ONLY : ZE_INIT_FLAG_GPU_ONLY;
		if (!everything && (!(wanted_types & type) || (device && getenv("ZE_AFFINITY_MASK")))) continue;
		if (out && n < *count) out[n] = handle(device, composite || !sim_number(0, "tiles.%d", device) ? WHOLE : TILE);
		n++;
	}
	if (!*count || *count > n) *count = n;
	return OK;
}
#ifndef SIM_LACKS_SYMBOL
API ze_result_t zeDeviceGet(ze_driver_handle_t o, uint32_t *count, ze_device_handle_t *out) {
	return list_devices(0, count, out);
}
#endif
API ze_result_t zeDeviceGetSubDevices(ze_device_handle_t o, uint32_t *count, ze_device_handle_t *out) {
	return list(device_of(o), TILE, part_of(o) ? 0 : fact(o, "tiles"), count, out);
}
static int stacks(void *o) { return part_of(o) || !fact(o, "tiles") ? 1 : fact(o, "tiles"); }
API ze_result_t zeDeviceGetProperties(ze_device_handle_t o, ze_device_properties_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
	int npu = is_npu(device_of(o));
	size_t header = offsetof(ze_device_properties_t, type);
	memset((char *)out + header, 0, sizeof *out - header);
	out->type = npu ? ZE_DEVICE_TYPE_VPU : ZE_DEVICE_TYPE_GPU;
	out->vendorId = 0x8086;
	out->flags = npu ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : ZE_DEVICE_PROPERTY_FLAG_ECC;
	if (part_of(o)) out->flags |= ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE;
	out->numEUsPerSubslice = npu ? 1 : 8;
	out->numSubslicesPerSlice = npu ? 2 : 64;
	out->numSlices = stacks(o);
	memcpy(out->uuid.id, (unsigned char[16]){0x86, 0x80, 0xd5, 0x0b, 0x2f, [8] = fact(o, "bus"), [15] = part_of(o)},
		16);
	sim_text(out->name, sizeof out->name, "model.%d", device_of(o));
	return OK;
}
API ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t o, uint32_t *count, ze_device_memory_properties_t *out) {
	uint32_t has = is_npu(device_of(o)) ? 0 : stacks(o);
	if (!*count || *count > has) *count = has;
	for (uint32_t i = 0; out && i < *count; i++, out++) {
		NEEDS(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
		out->totalSize = 64ull << 30;
	}
	return OK;
}
API ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t o, ze_device_module_properties_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
	if (is_npu(device_of(o))) return UNSUPPORTED;
	out->flags = ZE_DEVICE_MODULE_FLAG_FP16;
	if (fact(o, "tiles")) out->flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64;
	return OK;
}
API ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t o, uint32_t *count, ze_device_cache_properties_t *out) {
	*count = !is_npu(device_of(o));
	if (!out || !*count) return OK;
	NEEDS(ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
	out->cacheSize = 192ull * stacks(o) << 20;
	return OK;
}
API ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t o, uint32_t *count,
		ze_command_queue_group_properties_t *out) {
	if (!*count || *count > 2) *count = 2;
	for (uint32_t i = 0; out && i < *count; i++, out++) {
		NEEDS(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
		out->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
		if (!i) out->flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
		out->numQueues = i ? 7 : 4;
	}
	return OK;
}
API ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t o, ze_pci_ext_properties_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
	out->address = (ze_pci_address_ext_t){.bus = fact(o, "bus")};
	return OK;
}
API ze_result_t zeDeviceGetStatus(ze_device_handle_t o) { return fact(o, "lost") ? LOST : OK; }

// Cards with tiles have a fabric between them.
static int joined(void *a, void *b) { return fact(a, "tiles") && fact(b, "tiles"); }
API ze_result_t zeDeviceGetP2PProperties(ze_device_handle_t a, ze_device_handle_t b, ze_device_p2p_properties_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES);
	out->flags = is_npu(device_of(a)) ? 0 : ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS;
	if (joined(a, b)) out->flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
	// The key "relayed" of a card without a fabric has the driver give figures for the way to it.
	ze_device_p2p_bandwidth_exp_properties_t *more = out->pNext;
	if (!more || !fact(b, "relayed")) return OK;
	if (more->stype != ZE_STRUCTURE_TYPE_DEVICE_P2P_BANDWIDTH_EXP_PROPERTIES) return INVALID;
	more->logicalBandwidth = 13;
	more->bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC;
	more->logicalLatency = 900;
	more->latencyUnit = ZE_LATENCY_UNIT_NANOSEC;
	return OK;
}
API ze_result_t zeDeviceGetFabricVertexExp(ze_device_handle_t o, ze_fabric_vertex_handle_t *out) {
	return *out = handle(device_of(o), SENSOR - 1), OK;
}
API ze_result_t zeFabricEdgeGetExp(ze_fabric_vertex_handle_t a, ze_fabric_vertex_handle_t b, uint32_t *count,
		ze_fabric_edge_handle_t *out) {
	return list(device_of(a), SENSOR, joined(a, b) ? 2 : 0, count, out);
}
API ze_result_t zeFabricEdgeGetPropertiesExp(ze_fabric_edge_handle_t o, ze_fabric_edge_exp_properties_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_FABRIC_EDGE_EXP_PROPERTIES);
	strcpy(out->model, "XeLink");
	out->latency = 1;
	out->latencyUnit = ZE_LATENCY_UNIT_HOP;
	out->bandwidth = 26;
	out->bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC;
	return OK;
}

#ifndef SIM_OLD
API ze_result_t zeInitDrivers(uint32_t *count, ze_driver_handle_t *drivers, ze_init_driver_type_desc_t *out) {
	NEEDS(ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC);
	ze_result_t result = start(out->flags);
	return result ? result : zeDriverGet(count, drivers);
}
API ze_result_t zesInit(zes_init_flags_t flags) { return sysman = 1, OK; }
API ze_result_t zesDriverGet(uint32_t *count, zes_driver_handle_t *out) { return list(DRIVER, 1, 1, count, out); }
API ze_result_t zesDeviceGet(zes_driver_handle_t o, uint32_t *count, zes_device_handle_t *out) {
	return list_devices(1, count, out);
}
#endif

#define MANAGED if (!sysman || is_npu(device_of(o))) return UNSUPPORTED
#define SENSORS(function, type, n, has) \
	API ze_result_t function(zes_device_handle_t o, uint32_t *count, type *out) { \
		MANAGED; \
		return list(device_of(o), SENSOR + n, has, count, out); \
	}
SENSORS(zesDeviceEnumMemoryModules, zes_mem_handle_t, 0, 1)
SENSORS(zesDeviceEnumEngineGroups, zes_engine_handle_t, 1, 1)
SENSORS(zesDeviceEnumPowerDomains, zes_pwr_handle_t, 2, 1)
SENSORS(zesDeviceEnumTemperatureSensors, zes_temp_handle_t, 3, 1)
SENSORS(zesDeviceEnumRasErrorSets, zes_ras_handle_t, 4, 1)
SENSORS(zesDeviceEnumFabricPorts, zes_fabric_port_handle_t, 5, fact(o, "tiles"))
API ze_result_t zesDevicePciGetProperties(zes_device_handle_t o, zes_pci_properties_t *out) {
	MANAGED;
	NEEDS(ZES_STRUCTURE_TYPE_PCI_PROPERTIES);
	out->haveBandwidthCounters = 1;
	out->address = (zes_pci_address_t){.bus = fact(o, "bus")};
	return OK;
}
API ze_result_t zesDevicePciGetStats(zes_device_handle_t o, zes_pci_stats_t *out) {
	out->rxCounter = 3000;
	out->txCounter = 4000;
	return OK;
}
API ze_result_t zesDeviceGetState(zes_device_handle_t o, zes_device_state_t *out) {
	MANAGED;
	NEEDS(ZES_STRUCTURE_TYPE_DEVICE_STATE);
	out->reset = fact(o, "wedged");
	return OK;
}
API ze_result_t zesDeviceReset(zes_device_handle_t o, ze_bool_t force) {
	MANAGED;
	enum sim_outcome outcome = sim_reset();
	if (force || outcome == SIM_FAILS) return INVALID;
	if (outcome == SIM_BUSY) return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
	sim_set("1", "was_reset.%d", device_of(o));
	if (outcome == SIM_HEALS) sim_set(NULL, "wedged.%d", device_of(o)), sim_set(NULL, "lost.%d", device_of(o));
	return OK;
}
API ze_result_t zesDeviceProcessesGetState(zes_device_handle_t o, uint32_t *count, zes_process_state_t *out) {
	*count = fact(o, "pid") != 0;
	if (!out || !*count) return OK;
	NEEDS(ZES_STRUCTURE_TYPE_PROCESS_STATE);
	out->processId = fact(o, "pid");
	out->memSize = 1 << 30;
	return OK;
}
API ze_result_t zesMemoryGetState(zes_mem_handle_t o, zes_mem_state_t *out) {
	NEEDS(ZES_STRUCTURE_TYPE_MEM_STATE);
	out->health = sim_number(ZES_MEM_HEALTH_OK, "memory_health.%d", device_of(o));
	out->free = 62ull << 30;
	out->size = 64ull << 30;
	return OK;
}
API ze_result_t zesEngineGetProperties(zes_engine_handle_t o, zes_engine_properties_t *out) {
	NEEDS(ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES);
	return OK;
}
API ze_result_t zesEngineGetActivity(zes_engine_handle_t o, zes_engine_stats_t *out) {
	out->timestamp = microseconds() / 2 * 2;
	out->activeTime = fact(o, "pid") ? out->timestamp / 2 : 0;
	return OK;
}
API ze_result_t zesPowerGetProperties(zes_pwr_handle_t o, zes_power_properties_t *out) {
	NEEDS(ZES_STRUCTURE_TYPE_POWER_PROPERTIES);
	return OK;
}
API ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t o, zes_power_energy_counter_t *out) {
	out->timestamp = microseconds();
	out->energy = out->timestamp * 280;
	return OK;
}
API ze_result_t zesTemperatureGetState(zes_temp_handle_t o, double *out) { return *out = 47, OK; }
API ze_result_t zesRasGetProperties(zes_ras_handle_t o, zes_ras_properties_t *out) {
	NEEDS(ZES_STRUCTURE_TYPE_RAS_PROPERTIES);
	out->type = ZES_RAS_ERROR_TYPE_UNCORRECTABLE;
	return OK;
}
API ze_result_t zesRasGetState(zes_ras_handle_t o, ze_bool_t reset, zes_ras_state_t *out) {
	NEEDS(ZES_STRUCTURE_TYPE_RAS_STATE);
	out->category[ZES_RAS_ERROR_CAT_RESET] = 1;
	out->category[ZES_RAS_ERROR_CAT_CACHE_ERRORS] = fact(o, "ecc");
	return reset ? INVALID : OK;
}
API ze_result_t zesFabricPortGetState(zes_fabric_port_handle_t o, zes_fabric_port_state_t *out) {
	NEEDS(ZES_STRUCTURE_TYPE_FABRIC_PORT_STATE);
	int down = fact(o, "port_down") && part_of(o) == SENSOR + 6;
	out->status = down ? ZES_FABRIC_PORT_STATUS_FAILED : ZES_FABRIC_PORT_STATUS_HEALTHY;
	return OK;
}
API ze_result_t zesFabricPortGetThroughput(zes_fabric_port_handle_t o, zes_fabric_port_throughput_t *out) {
	out->rxCounter = 5000;
	out->txCounter = 6000;
	return OK;
}

#ifdef SIM_DRIVER
// A loader asks for each table of functions. The ones not defined here are linked to sim_empty_table.
int sim_empty_table(unsigned version, void **t) { return OK; }
#define TABLE(name, ...) int name##ProcAddrTable(unsigned version, void **t) { __VA_ARGS__; return OK; }
#define SINCE(minor, ...) if (version >= (1 << 16 | minor)) (__VA_ARGS__)
TABLE(zeGetGlobal, t[0] = zeInit; SINCE(10, t[1] = zeInitDrivers))
TABLE(zeGetDriver, t[0] = zeDriverGet, t[1] = zeDriverGetApiVersion, t[2] = zeDriverGetProperties,
	t[4] = zeDriverGetExtensionProperties)
TABLE(zeGetDevice, t[0] = zeDeviceGet, t[1] = zeDeviceGetSubDevices, t[2] = zeDeviceGetProperties,
	t[4] = zeDeviceGetModuleProperties, t[5] = zeDeviceGetCommandQueueGroupProperties,
	t[6] = zeDeviceGetMemoryProperties, t[8] = zeDeviceGetCacheProperties,
	t[11] = zeDeviceGetP2PProperties, t[13] = zeDeviceGetStatus, t[17] = zeDevicePciGetPropertiesExt)
TABLE(zeGetDeviceExp, t[0] = zeDeviceGetFabricVertexExp)
TABLE(zeGetFabricEdgeExp, t[0] = zeFabricEdgeGetExp, t[2] = zeFabricEdgeGetPropertiesExp)
TABLE(zesGetGlobal, t[0] = zesInit)
TABLE(zesGetDriver, SINCE(5, t[2] = zesDriverGet))
TABLE(zesGetDevice, t[1] = zesDeviceGetState, t[2] = zesDeviceReset,
	t[3] = zesDeviceProcessesGetState, t[4] = zesDevicePciGetProperties,
	t[7] = zesDevicePciGetStats,
	t[9] = zesDeviceEnumEngineGroups, t[11] = zesDeviceEnumFabricPorts, t[16] = zesDeviceEnumMemoryModules,
		t[18] = zesDeviceEnumPowerDomains,
	t[21] = zesDeviceEnumRasErrorSets, t[24] = zesDeviceEnumTemperatureSensors; SINCE(5, t[29] = zesDeviceGet))
TABLE(zesGetMemory, t[1] = zesMemoryGetState)
TABLE(zesGetEngine, t[0] = zesEngineGetProperties, t[1] = zesEngineGetActivity)
TABLE(zesGetPower, t[0] = zesPowerGetProperties, t[1] = zesPowerGetEnergyCounter)
TABLE(zesGetTemperature, t[3] = zesTemperatureGetState)
TABLE(zesGetRas, t[0] = zesRasGetProperties, t[3] = zesRasGetState)
TABLE(zesGetFabricPort, t[4] = zesFabricPortGetState, t[5] = zesFabricPortGetThroughput)
#endif
