// Level Zero: a loader with its driver built in or, with SIM_DRIVER, a driver for a real loader.
// SIM_OLD leaves out what loader 1.8 lacks. Structs are written by offset, and must have their stype.
#define SIM_NAME "intel"
#include "steps.h"
#include <time.h>

enum { OK, LOST = 0x70000001, UNINITIALIZED = 0x78000001, UNSUPPORTED = 0x78000003, INVALID = 0x78000004 };
#ifdef SIM_DRIVER
#define API static
#else
#define API
#endif
#define AT(type, offset) (*(type *)((char *)out + (offset)))
#define NEEDS(stype) if (AT(uint32_t, 0) != (stype)) return INVALID

// A handle points to a device, a tile or one of their sensors. Loaders own the first word.
typedef struct { void *tables[4]; int device, part; } object;
enum { MOST = 32, WHOLE = 0, TILE = 1, SENSOR = 8, DRIVER = MOST };
static object objects[MOST + 1][16];
static unsigned wanted_types;
static int sysman;

static object *handle(int device, int part) {
	object *o = &objects[device][part];
	o->device = device, o->part = part;
	return o;
}
static long long fact(object *o, const char *key) { return sim_number(0, "%s.%d", key, o->device); }
static int is_npu(int device) { return sim_number(0, "npu.%d", device); }
static uint64_t microseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ull + now.tv_nsec / 1000;
}
static int list(int device, int first, uint32_t has, uint32_t *count, object **out) {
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

API int zeInit(unsigned flags) { return start(flags ? flags : 3); }
API int zeDriverGet(uint32_t *count, object **out) { return list(DRIVER, 0, 1, count, out); }
API int zeDriverGetApiVersion(object *o, uint32_t *out) { return *out = 0x10003, OK; }
API int zeDriverGetExtensionProperties(object *o, uint32_t *count, void *out) { return *count = 0, OK; }
API int zeDriverGetProperties(object *o, void *out) {
	NEEDS(1);
	AT(uint32_t, 32) = 1 << 24 | 6 << 16 | 33276;
	return OK;
}

// Devices come against bus order. As with the real driver, only the composite hierarchy makes cards devices.
static int list_devices(int everything, uint32_t *count, object **out) {
	const char *hierarchy = getenv("ZE_FLAT_DEVICE_HIERARCHY");
	int composite = everything || (hierarchy && !strcmp(hierarchy, "COMPOSITE"));
	uint32_t n = 0;
	for (int device = sim_number(0, "devices") - 1; device >= 0; device--) {
		if (!everything && (!(wanted_types & (is_npu(device) ? 2 : 1)) || (device && getenv("ZE_AFFINITY_MASK")))) continue;
		if (out && n < *count) out[n] = handle(device, composite || !sim_number(0, "tiles.%d", device) ? WHOLE : TILE);
		n++;
	}
	if (!*count || *count > n) *count = n;
	return OK;
}
#ifndef SIM_LACKS_SYMBOL
API int zeDeviceGet(object *o, uint32_t *count, object **out) { return list_devices(0, count, out); }
#endif
API int zeDeviceGetSubDevices(object *o, uint32_t *count, object **out) { return list(o->device, TILE, o->part ? 0 : fact(o, "tiles"), count, out); }
static int stacks(object *o) { return o->part || !fact(o, "tiles") ? 1 : fact(o, "tiles"); }
API int zeDeviceGetProperties(object *o, void *out) {
	NEEDS(3);
	memset(&AT(char, 16), 0, 368 - 16);
	AT(uint32_t, 16) = is_npu(o->device) ? 5 : 1;
	AT(uint32_t, 20) = 0x8086;
	AT(uint32_t, 28) = (o->part ? 2 : 0) | (is_npu(o->device) ? 1 : 4);
	AT(uint32_t, 64) = is_npu(o->device) ? 1 : 8, AT(uint32_t, 68) = is_npu(o->device) ? 2 : 64, AT(uint32_t, 72) = stacks(o);
	memcpy(&AT(char, 96), (unsigned char[16]){0x86, 0x80, 0xd5, 0x0b, 0x2f, [8] = fact(o, "bus"), [15] = o->part}, 16);
	sim_text(&AT(char, 112), 256, "model.%d", o->device);
	return OK;
}
API int zeDeviceGetMemoryProperties(object *o, uint32_t *count, void *out) {
	uint32_t has = is_npu(o->device) ? 0 : stacks(o);
	if (!*count || *count > has) *count = has;
	for (uint32_t i = 0; out && i < *count; i++, out = &AT(char, 296)) {
		NEEDS(7);
		AT(uint64_t, 32) = 64ull << 30;
	}
	return OK;
}
static int address(object *o, void *out) { return memcpy(&AT(char, 16), (uint32_t[4]){0, fact(o, "bus")}, 16), OK; }
API int zeDevicePciGetPropertiesExt(object *o, void *out) {
	NEEDS(0x10008);
	return address(o, out);
}
API int zeDeviceGetStatus(object *o) { return fact(o, "lost") ? LOST : OK; }

// Cards with tiles have a fabric between them.
static int joined(object *a, object *b) { return fact(a, "tiles") && fact(b, "tiles"); }
API int zeDeviceGetP2PProperties(object *a, object *b, void *out) {
	NEEDS(0xb);
	AT(uint32_t, 16) = joined(a, b) ? 3 : !is_npu(a->device);
	return OK;
}
API int zeDeviceGetFabricVertexExp(object *o, object **out) { return *out = handle(o->device, SENSOR - 1), OK; }
API int zeFabricEdgeGetExp(object *a, object *b, uint32_t *count, object **out) { return list(a->device, SENSOR, joined(a, b) ? 2 : 0, count, out); }
API int zeFabricEdgeGetPropertiesExp(object *o, void *out) {
	NEEDS(0x2000c);
	strcpy(&AT(char, 32), "XeLink");
	AT(uint32_t, 288) = 26, AT(uint32_t, 292) = 1;
	return OK;
}

#ifndef SIM_OLD
API int zeInitDrivers(uint32_t *count, object **drivers, void *out) {
	NEEDS(0x20021);
	int result = start(AT(uint32_t, 16));
	return result ? result : zeDriverGet(count, drivers);
}
API int zesInit(unsigned flags) { return sysman = 1, OK; }
API int zesDriverGet(uint32_t *count, object **out) { return list(DRIVER, 1, 1, count, out); }
API int zesDeviceGet(object *o, uint32_t *count, object **out) { return list_devices(1, count, out); }
#endif

#define MANAGED if (!sysman || is_npu(o->device)) return UNSUPPORTED
#define SENSORS(function, n, has) API int function(object *o, uint32_t *count, object **out) { MANAGED; return list(o->device, SENSOR + n, has, count, out); }
SENSORS(zesDeviceEnumMemoryModules, 0, 1)
SENSORS(zesDeviceEnumEngineGroups, 1, 1)
SENSORS(zesDeviceEnumPowerDomains, 2, 1)
SENSORS(zesDeviceEnumTemperatureSensors, 3, 1)
SENSORS(zesDeviceEnumRasErrorSets, 4, 1)
SENSORS(zesDeviceEnumFabricPorts, 5, fact(o, "tiles"))
API int zesDevicePciGetProperties(object *o, void *out) {
	MANAGED;
	NEEDS(2);
	AT(char, 48) = 1;
	return address(o, out);
}
API int zesDevicePciGetStats(object *o, void *out) { return AT(uint64_t, 24) = 3000, AT(uint64_t, 32) = 4000, OK; }
API int zesDeviceGetState(object *o, void *out) {
	MANAGED;
	NEEDS(0x15);
	AT(uint32_t, 16) = fact(o, "wedged");
	return OK;
}
API int zesDeviceProcessesGetState(object *o, uint32_t *count, void *out) {
	*count = fact(o, "pid") != 0;
	if (!out || !*count) return OK;
	NEEDS(0x16);
	AT(uint32_t, 16) = fact(o, "pid"), AT(uint64_t, 24) = 1 << 30;
	return OK;
}
API int zesMemoryGetState(object *o, void *out) {
	NEEDS(0x1e);
	AT(uint32_t, 16) = 1, AT(uint64_t, 24) = 62ull << 30, AT(uint64_t, 32) = 64ull << 30;
	return OK;
}
API int zesEngineGetProperties(object *o, void *out) { return AT(uint32_t, 0) == 5 ? OK : INVALID; }
API int zesEngineGetActivity(object *o, uint64_t out[2]) { return out[1] = microseconds() / 2 * 2, out[0] = fact(o, "pid") ? out[1] / 2 : 0, OK; }
API int zesPowerGetProperties(object *o, void *out) { return AT(uint32_t, 0) == 0xd ? OK : INVALID; }
API int zesPowerGetEnergyCounter(object *o, uint64_t out[2]) { return out[1] = microseconds(), out[0] = out[1] * 280, OK; }
API int zesTemperatureGetState(object *o, double *out) { return *out = 47, OK; }
API int zesRasGetProperties(object *o, void *out) {
	NEEDS(0xf);
	AT(uint32_t, 16) = 1;
	return OK;
}
API int zesRasGetState(object *o, unsigned char reset, void *out) {
	NEEDS(0x22);
	AT(uint64_t, 16) = 1, AT(uint64_t, 16 + 5 * 8) = fact(o, "ecc");
	return reset ? INVALID : OK;
}
API int zesFabricPortGetState(object *o, void *out) {
	NEEDS(0x19);
	AT(uint32_t, 16) = fact(o, "port_down") && o->part == SENSOR + 6 ? 3 : 1;
	return OK;
}
API int zesFabricPortGetThroughput(object *o, uint64_t out[3]) { return out[1] = 5000, out[2] = 6000, OK; }

#ifdef SIM_DRIVER
// A loader asks for each table of functions. The ones not defined here are linked to sim_empty_table.
int sim_empty_table(unsigned version, void **t) { return OK; }
#define TABLE(name, ...) int name##ProcAddrTable(unsigned version, void **t) { __VA_ARGS__; return OK; }
#define SINCE(minor, ...) if (version >= (1 << 16 | minor)) (__VA_ARGS__)
TABLE(zeGetGlobal, t[0] = zeInit; SINCE(10, t[1] = zeInitDrivers))
TABLE(zeGetDriver, t[0] = zeDriverGet, t[1] = zeDriverGetApiVersion, t[2] = zeDriverGetProperties, t[4] = zeDriverGetExtensionProperties)
TABLE(zeGetDevice, t[0] = zeDeviceGet, t[1] = zeDeviceGetSubDevices, t[2] = zeDeviceGetProperties, t[6] = zeDeviceGetMemoryProperties,
	t[11] = zeDeviceGetP2PProperties, t[13] = zeDeviceGetStatus, t[17] = zeDevicePciGetPropertiesExt)
TABLE(zeGetDeviceExp, t[0] = zeDeviceGetFabricVertexExp)
TABLE(zeGetFabricEdgeExp, t[0] = zeFabricEdgeGetExp, t[2] = zeFabricEdgeGetPropertiesExp)
TABLE(zesGetGlobal, t[0] = zesInit)
TABLE(zesGetDriver, SINCE(5, t[2] = zesDriverGet))
TABLE(zesGetDevice, t[1] = zesDeviceGetState, t[3] = zesDeviceProcessesGetState, t[4] = zesDevicePciGetProperties, t[7] = zesDevicePciGetStats,
	t[9] = zesDeviceEnumEngineGroups, t[11] = zesDeviceEnumFabricPorts, t[16] = zesDeviceEnumMemoryModules, t[18] = zesDeviceEnumPowerDomains,
	t[21] = zesDeviceEnumRasErrorSets, t[24] = zesDeviceEnumTemperatureSensors; SINCE(5, t[29] = zesDeviceGet))
TABLE(zesGetMemory, t[1] = zesMemoryGetState)
TABLE(zesGetEngine, t[0] = zesEngineGetProperties, t[1] = zesEngineGetActivity)
TABLE(zesGetPower, t[0] = zesPowerGetProperties, t[1] = zesPowerGetEnergyCounter)
TABLE(zesGetTemperature, t[3] = zesTemperatureGetState)
TABLE(zesGetRas, t[0] = zesRasGetProperties, t[3] = zesRasGetState)
TABLE(zesGetFabricPort, t[4] = zesFabricPortGetState, t[5] = zesFabricPortGetThroughput)
#endif
