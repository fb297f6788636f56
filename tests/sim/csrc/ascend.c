// Ascend's libraries: DCMI, or with SIM_CANN the runtime. Chips are kept by logic ID.
#define SIM_NAME "ascend"
#include "steps.h"

static int chips(void) { return sim_number(0, "chips"); }
static int physical(int logic) { return sim_number(-1, "physical.%d", logic); }
static int bus(int logic) { return sim_number(0, "bus.%d", logic); }
static int absent(int logic) { return logic < 0 || logic >= chips() || sim_number(0, "lost.%d", physical(logic)); }
enum { CORES = 20, CPUS = 6, MIB = 65536 };

#ifdef SIM_CANN
enum { BAD_DEVICE = 107001, UNSUPPORTED = 207000, NO_DEVICE = 207004 };

#ifndef SIM_LACKS_SYMBOL
int rtGetDeviceCount(int32_t *count) {
	sim_fault();
	*count = getenv("ASCEND_RT_VISIBLE_DEVICES") ? 1 : chips();
	return *count ? 0 : NO_DEVICE;
}
#endif
int rtGetDeviceIDs(uint32_t *ids, uint32_t length) {
	for (uint32_t i = 0; i < length; i++) ids[i] = i;
	return 0;
}
int rtGetDevicePhyIdByIndex(uint32_t logic, uint32_t *id) { return absent(logic) ? BAD_DEVICE : (*id = physical(logic), 0); }
int rtGetSocVersion(char *out, uint32_t size) {
	char chip[32] = "";
	sim_text(chip, sizeof chip, "chip");
	snprintf(out, size, "%s%s", strncmp(chip, "Ascend", 6) ? "Ascend" : "", chip);
	return 0;
}
int rtGetDeviceInfo(uint32_t logic, int32_t module, int32_t info, int64_t *out) {
	if (module == 4 && (info == 3 || info == 0x775A5A5A)) *out = CORES;
	else if (module == 7 && info == 3) *out = 2 * CORES;
	else if (module == 1 && info == 3) *out = CPUS;
	else if (module == 6 && info == 9) *out = bus(logic) << 8;
	else return UNSUPPORTED;
	return 0;
}
// Each four chips share a ring.
int rtGetPairDevicesInfo(uint32_t a, uint32_t b, int32_t info, int64_t *out) {
	*out = a / 4 == b / 4 ? sim_number(0, "fabric") : 4;
	return info ? UNSUPPORTED : 0;
}
// The device is named by its logic ID, and the peer by its physical one.
int rtDeviceCanAccessPeer(int32_t *can, uint32_t logic, uint32_t peer) {
	for (int other = 0; other < chips(); other++)
		if (physical(other) == peer) return *can = logic / 4 == other / 4, 0;
	return BAD_DEVICE;
}
#ifndef SIM_OLD
// As on the 910B, only the operations of the DMA engine cross a link.
int rtDeviceGetP2PAtomicCapabilities(uint32_t *out, const int *operations, uint32_t count, int32_t a, int32_t b) {
	for (uint32_t i = 0; i < count; i++) out[i] = a / 4 == b / 4 && operations[i] / 10 == 3 ? 0x21 : 0;
	return 0;
}
struct event { uint64_t time; uint32_t id, serials[3]; uint16_t nodes[3]; uint8_t node_ids[2], severity, assertion; char name[256], rest[65]; };
// The key "event" of a chip is the severity of its one fault event.
int rtGetFaultEvent(int32_t logic, uint64_t *filter, struct event *out, uint32_t length, uint32_t *count) {
	if (!filter || *filter || length < 2) return BAD_DEVICE;
	int severity = sim_number(0, "event.%d", physical(logic));
	out[0] = (struct event){.id = 0x80e18402, .assertion = 1, .name = "a notice"};
	out[1] = (struct event){.id = 0x80e01801, .severity = severity, .assertion = 1, .name = "HBM multi-bit ECC error"};
	return *count = severity ? 2 : 0, 0;
}
int rtsDeviceGetInfo(uint32_t logic, int attribute, int64_t *out) {
	if (attribute == 301) *out = (int64_t)MIB << 20;
	else if (attribute == 501) *out = sim_number(0, "virtual");
	else return UNSUPPORTED;
	return 0;
}
int rtGetDeviceUuid(int32_t logic, unsigned char *uuid) {
	memset(uuid, 0xa5, 16);
	uuid[15] = physical(logic);
	return 0;
}
int rtDeviceGetPCIBusId(int32_t logic, char *out, int32_t size) { return snprintf(out, size, "0000:%02X:00.0", bus(logic)), 0; }
int rtGetDeviceStatus(int32_t logic, int *state) { return *state = 1, 0; }
#endif

#else
enum { INVALID = -8001, DENIED = -8002, INTERNAL = -8005, BUSY = -8020, UNSUPPORTED = -8255 };
enum { FIRST_VNPU = 100, VNPUS_A_CHIP = 16 };

// A chip's function has two spellings: by card and slot, or for the newest chips by logic ID.
// Cards hold two chips, and their IDs count 1, 4, 7.
__attribute__((unused)) static int logic_of(int card, int slot) { return card % 3 == 1 && slot < 2 ? card / 3 * 2 + slot : -1; }
#ifdef SIM_FLAT
#define CHIP(old, new, ...) int new(int logic, __VA_ARGS__) {if (absent(logic)) return INTERNAL;
#else
#define CHIP(old, new, ...) int old(int card, int slot, __VA_ARGS__) {int logic = logic_of(card, slot); if (absent(logic)) return INTERNAL;
#endif
#define END return 0; }

// The driver takes a process for a container if it is outside the host's mount namespace,
// and lacks one of the capabilities 0 to 37.
static int container_namespace(char *own, size_t size) {
	const unsigned long long needed = (1ull << 38) - 1;
	unsigned long long effective = 0;
	char hosts[64] = "", line[256];
	FILE *status = fopen("/proc/self/status", "r");
	while (status && fgets(line, sizeof line, status)) sscanf(line, "CapEff: %llx", &effective);
	if (status) fclose(status);
	if (readlink("/proc/self/ns/mnt", own, size - 1) < 0) return 0;
	if (!sim_text(hosts, sizeof hosts, "host_namespace")) return 0;
	return strcmp(own, hosts) && (effective & needed) != needed;
}

// A container that starts the library takes every chip, until its first process ends. The caller's parent stands for
// that one. The key "host_namespace" switches the rule on, and "holder" has that process and its namespace.
static int claim_chips(void) {
	char own[64] = "", holder[96], theirs[64];
	int pid;
	if (!container_namespace(own, sizeof own)) return 0;
	if (sim_text(holder, sizeof holder, "holder") && sscanf(holder, "%d %63s", &pid, theirs) == 2 && !kill(pid, 0))
		return strcmp(own, theirs) ? BUSY : 0;
	snprintf(holder, sizeof holder, "%d %s", getppid(), own);
	sim_set(holder, "holder");
	return 0;
}

static int start(void) {
	sim_fault();
	sim_count("starts");
	if (claim_chips()) return BUSY;
	return chips() ? sim_number(0, "init_error") : INTERNAL;
}
#ifdef SIM_FLAT
int dcmi_init(void) { return UNSUPPORTED; }
int dcmiv2_init(void) { return start(); }
int dcmiv2_get_device_list(int *ids, int *count, int length) {
	for (*count = 0; *count < chips() && *count < length; ++*count) ids[*count] = *count;
	return 0;
}
int dcmiv2_get_chip_phy_id_by_dev_id(unsigned logic, unsigned *id) { return absent(logic) ? INTERNAL : (*id = physical(logic), 0); }
#else
int dcmi_init(void) { return start(); }
#ifndef SIM_LACKS_SYMBOL
int dcmi_get_card_list(int *count, int *ids, int length) {
	sim_step();
	for (*count = 0; *count * 2 < chips() && *count < length; ++*count) ids[*count] = *count * 3 + 1;
	return 0;
}
#endif
int dcmi_get_vdevice_mode(int *mode) { return *mode = sim_number(0, "vnpu_mode"), 0; }
int dcmi_get_device_num_in_card(int card, int *count) { return *count = logic_of(card, 1) < chips() ? 2 : 1, 0; }
int dcmi_get_device_logic_id(int *logic, int card, int slot) { return absent(*logic = logic_of(card, slot)) ? INTERNAL : 0; }
int dcmi_get_device_phyid_from_logicid(unsigned logic, unsigned *id) { return *id = physical(logic), 0; }
#endif

struct chip { char type[32], name[32], version[32]; unsigned cores; };
CHIP(dcmi_get_device_chip_info, dcmiv2_get_device_chip_info, struct chip *out)
	*out = (struct chip){"Ascend", "", "V1", CORES};
	sim_text(out->name, sizeof out->name, "chip");
END
CHIP(dcmi_get_device_pcie_info_v2, dcmiv2_get_device_pcie_info, unsigned out[16])
	memcpy(out, (unsigned[16]){0x19e5, 0x19e5, 0xd802, 0x3000, 0, bus(logic)}, 64);
END
CHIP(dcmi_get_device_die_v2, dcmiv2_get_device_die_id, int type, unsigned out[5])
	memcpy(out, (unsigned[5]){0x5a4c0e64, 0x00a0d1e2, type, 0x1c280a40, physical(logic)}, 20);
END
struct hbm { unsigned long long size; unsigned mhz; unsigned long long used; int celsius; unsigned percent; };
CHIP(dcmi_get_device_hbm_info, dcmiv2_get_device_hbm_info, struct hbm *out)
	*out = (struct hbm){MIB, 1600, 3072, 40, 0};
END
CHIP(dcmi_get_device_health, dcmiv2_get_device_health, unsigned *out)
	*out = sim_number(0, "alarm.%d", physical(logic));
END
CHIP(dcmi_get_device_errorcode_v2, dcmiv2_get_device_error_code_list, int *count, unsigned *codes, unsigned length)
	*count = length > 0;
	*codes = 0x80e01801;
END
CHIP(dcmi_get_device_ecc_info, dcmiv2_get_device_ecc_info, int memory, unsigned out[9])
	if (memory != 2) return UNSUPPORTED;
	memcpy(out, (unsigned[9]){1, 7, sim_number(0, "ecc.%d", physical(logic)), 7, 99}, 36);
END
CHIP(dcmi_get_device_power_info, dcmiv2_get_device_power_info, int *tenths)
	*tenths = 935;
END
CHIP(dcmi_get_device_temperature, dcmiv2_get_device_temperature, int *out)
	*out = 42;
END
CHIP(dcmi_get_device_utilization_rate, dcmiv2_get_device_utilization_rate, int unit, unsigned *out)
	sim_fault();
	if (unit != 2) return UNSUPPORTED;
	*out = sim_number(0, "pid.%d", physical(logic)) ? 87 : 0;
END
struct process { int pid; unsigned long bytes; };
CHIP(dcmi_get_device_resource_info, dcmiv2_get_device_proc_mem_info, struct process *out, int *count)
	*out = (struct process){sim_number(0, "pid.%d", physical(logic)), 2048ul << 20};
	*count = out->pid != 0;
END
// On a 910B with HCCS, the reset of one chip heals them all. A 310P card takes it only for its first chip.
CHIP(dcmi_set_device_reset, dcmiv2_reset_device, int channel)
	char chip[32] = "";
	sim_text(chip, sizeof chip, "chip");
	int is_duo = !strncmp(chip, "310P", 4), is_all = !strncmp(chip, "910B", 4) && !sim_number(0, "board");
	if (channel != 1 || (is_duo && logic % 2)) return UNSUPPORTED;
	enum sim_outcome outcome = sim_reset();
	if (outcome >= SIM_FAILS) return outcome == SIM_BUSY ? BUSY : INTERNAL;
	sim_set("1", "was_reset.%d", physical(logic));
	for (int other = 0; other < chips() && outcome == SIM_HEALS; other++)
		if (is_all || other == logic || (is_duo && other == logic + 1))
			sim_set(NULL, "alarm.%d", physical(other)), sim_set(NULL, "lost.%d", physical(other));
END

#ifndef SIM_FLAT
CHIP(dcmi_get_device_board_info, , unsigned out[4])
	memcpy(out, (unsigned[4]){sim_number(0x30, "board"), 1, 2, 3}, 16);
END
// Only an A3 has partners, two cards apart.
CHIP(dcmi_get_netdev_brother_device, , int *partner)
	if (!sim_number(0, "a3")) return UNSUPPORTED;
	*partner = (card / 3 ^ 2) * 3 + 1;
END

struct compute {
	float cores, vector_cores;
	unsigned short units[8];
	unsigned long long mib;
	unsigned ids[4];
	unsigned short other_cpus[3], cpus, slot;
	unsigned percent;
	unsigned long long total, free;
	char reserved[12];
};
struct resources { unsigned long long base[8]; struct compute compute; float media[14]; };
struct one { unsigned id; struct { char name[16]; unsigned state, used, function, group; unsigned long long container; struct resources r; } info; };
struct total { unsigned count, ids[32], groups, bitmap; struct resources r; };
struct spare { unsigned groups, bitmap; struct resources r; };

static int first_vnpu(int logic) { return FIRST_VNPU + physical(logic) * VNPUS_A_CHIP; }

static int shape(const char *name, struct compute *c) {
	int cores, cpus, gib;
	if (strcmp(name, "vir05_1c_16g") && strcmp(name, "vir10_3c_32g")) return 0;
	sscanf(name, "vir%d_%dc_%dg", &cores, &cpus, &gib);
	*c = (struct compute){.cores = cores, .vector_cores = 2 * cores, .cpus = cpus, .mib = gib * 960};
	return 1;
}

// survey lists a chip's vNPUs, and returns what they leave free.
static struct compute survey(int logic, struct total *total) {
	struct compute left = {.cores = CORES, .vector_cores = 2 * CORES, .cpus = CPUS, .mib = 64 * 960}, taken;
	*total = (struct total){.r.compute = left};
	for (int id = first_vnpu(logic); id < first_vnpu(logic) + VNPUS_A_CHIP; id++) {
		char name[32];
		if (!sim_text(name, sizeof name, "vnpu.%d", id) || !shape(name, &taken)) continue;
		total->ids[total->count++] = id;
		left.cores -= taken.cores, left.cpus -= taken.cpus, left.mib -= taken.mib;
	}
	return left;
}

CHIP(dcmi_get_device_info, , int command, unsigned query, void *out, unsigned *size)
	static const unsigned sizes[] = {sizeof(struct one), sizeof(struct total), sizeof(struct spare)};
	struct one *one = out;
	struct total total;
	char name[32];
	if (command != 52 || query > 2) return UNSUPPORTED;
	if (*size != sizes[query]) return INVALID;
	struct compute left = survey(logic, &total);
	if (query == 1) *(struct total *)out = total;
	else if (query == 2) *(struct spare *)out = (struct spare){.r.compute = left};
	else if (!sim_text(name, sizeof name, "vnpu.%d", one->id)) return INVALID;
	else {
		memcpy(one->info.name, name, strnlen(name, sizeof one->info.name));
		one->info.used = sim_number(0, "busy.%d", one->id);
		shape(name, &one->info.r.compute);
	}
END

struct request { unsigned id, group; char name[32], reserved[64]; };
CHIP(dcmi_create_vdevice, , struct request *request, unsigned out[13])
	struct total total;
	struct compute left = survey(logic, &total), wanted;
	char name[32];
	if (sim_number(0, "denied")) return DENIED;
	if (request->id != ~0u || request->group != ~0u || !shape(request->name, &wanted)) return INVALID;
	if (wanted.cores > left.cores || wanted.cpus > left.cpus) return INTERNAL;
	int id = first_vnpu(logic);
	while (sim_text(name, sizeof name, "vnpu.%d", id)) id++;
	sim_step();
	sim_node(sim_number(0, "vnpu_major"), id, "/dev/vdavinci%d", id);
	sim_set(request->name, "vnpu.%d", id);
	sim_count("changes");
	sim_step();
	memcpy(out, (unsigned[13]){id}, 52);
END
CHIP(dcmi_set_destroy_vdevice, , unsigned id)
	if (sim_number(0, "denied")) return DENIED;
	if ((id - FIRST_VNPU) / VNPUS_A_CHIP != physical(logic)) return INVALID;
	if (sim_number(0, "busy.%d", id)) return BUSY;
	sim_step();
	sim_set(NULL, "vnpu.%d", id);
	sim_node(0, 0, "/dev/vdavinci%d", id);
	sim_count("changes");
	sim_step();
END
#endif
#endif
