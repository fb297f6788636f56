// A library with TensorFusion's accelerator ABI. SIM_OLD gives it the older partition result, and
// has it remove partitions by template. The key "garbage" makes one answer malformed.
#define SIM_NAME "provider"
#include "steps.h"

enum { OK, INVALID, NOT_FOUND, UNSUPPORTED, EXHAUSTED, FAILED };
enum { SLICES = 4 };

struct device {
	struct {
		char uuid[64], vendor[32], model[128], driver[80], firmware[64], node[64];
		int32_t index, numa;
		uint64_t memory, units;
		double tflops;
		uint32_t generation, width;
	};
	struct { char key[64], value[256]; } properties[64];
	size_t property_count;
	struct { _Bool partitions, soft, hard, snapshots, metrics, remoting; uint32_t max_partitions, max_workers; };
};

static void (*say)(const char *, const char *);

static int garbage(const char *which) {
	char set[32];
	return sim_text(set, sizeof set, "garbage") && !strcmp(set, which);
}
static int devices(void) { return sim_number(0, "devices"); }
static int index_at(int i) { return sim_number(0, "index.%d", i); }
static void name(char uuid[64], int index) { snprintf(uuid, 64, "XPU-%04d", index); }
static int index_of(const char *uuid) {
	int index;
	return sscanf(uuid, "XPU-%d", &index) == 1 ? index : -1;
}

int AccelInit(void) {
	sim_fault();
	sim_count("starts");
	if (sim_number(0, "init_error")) {
		if (say) say("INFO", "opening /dev/xpuctl"), say("ERROR", "firmware 2.7 is too old");
		return sim_number(0, "init_error");
	}
	return devices() ? OK : NOT_FOUND;
}
// TensorFusion calls this before AccelInit.
int AccelRegisterLogCallback(void (*callback)(const char *, const char *)) {
	say = callback;
	return OK;
}
int AccelGetDeviceCount(size_t *count) { return *count = devices(), OK; }

#ifndef SIM_LACKS_SYMBOL
int AccelGetAllDevices(struct device *out, size_t most, size_t *count) {
	sim_step();
	if (say) say("INFO", "listing devices");
	if (say && garbage("log")) say("ERROR", "fan \x1b[31mstuck"), say(NULL, NULL);
	for (*count = 0; *count < most && *count < devices(); ++*count) {
		int index = index_at(*count);
		struct device *d = &out[*count];
		*d = (struct device){
			.vendor = "Example", .model = "Example XPU", .driver = "3.1.4", .firmware = "2.7", .index = index, .numa = index / 4 % 2,
			.memory = 32ull << 30, .units = 96, .tflops = 120.5, .generation = 4, .width = 16,
			.properties = {{"cooling", "air"}}, .property_count = 1,
			.partitions = 1, .hard = !sim_number(0, "soft.%d", index), .snapshots = 1, .metrics = 1, .max_partitions = SLICES,
		};
		name(d->uuid, index);
		snprintf(d->node, sizeof d->node, "/dev/xpu%d", 20 - index);
		sim_text(d->model, sizeof d->model, "model");
	}
	if (garbage("unterminated")) memset(out->uuid, 'u', sizeof out->uuid), memset(out->model, 'm', sizeof out->model);
	if (garbage("name")) strcpy(out->uuid, "/a b=c,\xff\n;");
	if (garbage("twins")) strcpy(out[1].uuid, out->uuid);
	if (garbage("node")) strcpy(out->node, "dev/../xpu0");
	if (garbage("properties")) out->property_count = 65;
	if (garbage("count")) *count = most + 1;
	return OK;
}
#endif

int AccelGetVendorMountLibs(char (*out)[2][512], size_t most, size_t *count) {
	strcpy(out[0][0], garbage("mount") ? "libxpu.so.1" : "/opt/xpu/lib/libxpu.so.1");
	strcpy(out[0][1], "/usr/local/xpu/libxpu.so.1");
	strcpy(out[1][0], "/opt/xpu/host.conf");
	strcpy(out[1][1], "/etc/xpu.conf");
	*count = 2;
	return OK;
}

struct row { char uuid[64]; int32_t index, numa; struct { char uuid[64]; int32_t index, level; } peers[64]; size_t count; };
struct topology { struct row rows[64]; size_t count; };
// Each two neighbours share a board.
int AccelGetAllDevicesTopology(struct topology *t) {
	for (t->count = 0; t->count < devices(); t->count++) {
		struct row *row = &t->rows[t->count];
		int a = index_at(t->count);
		name(row->uuid, a);
		for (row->count = 0; row->count < devices(); row->count++) {
			int b = index_at(row->count);
			name(row->peers[row->count].uuid, b);
			row->peers[row->count].level = a == b ? 6 : a / 2 == b / 2 ? 0 : a / 4 % 2 == b / 4 % 2 ? 4 : 5;
		}
	}
	if (garbage("peers")) t->rows[0].count = 1000;
	return OK;
}

#ifdef SIM_OLD
struct partition { int type; char uuid[64], env[10][256]; };
#else
struct partition { int type; char uuid[64], env[16][256], nodes[16][1026]; };
#endif

static int slices_of(const char *template) { return !strcmp(template, "quarter") ? 1 : !strcmp(template, "half") ? 2 : 0; }

int AccelAssignPartition(const char *template, const char *uuid, struct partition *out) {
	int index = index_of(uuid), wanted = slices_of(template), slot = -1, taken = 0;
	if (index < 0 || !wanted) return INVALID;
	if (sim_number(0, "denied")) return FAILED;
	for (int i = SLICES - 1; i >= 0; i--) {
		char other[32];
		if (sim_text(other, sizeof other, "partition.%d.%d", index, i)) taken += slices_of(other);
		else slot = i;
	}
	if (taken + wanted > SLICES) return EXHAUSTED;
	sim_step();
	memset(out, 0, sizeof *out);
	snprintf(out->uuid, sizeof out->uuid, "XPU-%04d-P%d", index, slot);
	snprintf(out->env[0], sizeof out->env[0], "XPU_VISIBLE_DEVICES=%s", out->uuid);
	snprintf(out->env[9], sizeof out->env[9], garbage("variable") ? "no equals sign" : "XPU_PARTITIONED=1");
#ifndef SIM_OLD
	out->type = 1;
	snprintf(out->nodes[15], sizeof out->nodes[15], "/dev/xpu%dp%d=/dev/vxpu%d", index, slot, index * SLICES + slot);
	sim_node(sim_number(0, "partition_major"), index * SLICES + slot, "/dev/xpu%dp%d", index, slot);
#endif
	sim_set(template, "partition.%d.%d", index, slot);
	sim_count("changes");
	sim_step();
	return OK;
}

int AccelRemovePartition(const char *which, const char *uuid) {
	int index = index_of(uuid);
	if (sim_number(0, "denied")) return FAILED;
	for (int slot = 0; slot < SLICES; slot++) {
		char known[64];
		if (!sim_text(known, sizeof known, "partition.%d.%d", index, slot)) continue;
#ifndef SIM_OLD
		snprintf(known, sizeof known, "XPU-%04d-P%d", index, slot);
#endif
		if (strcmp(known, which)) continue;
		if (sim_number(0, "busy.%d.%d", index, slot)) return FAILED;
		sim_step();
		sim_set(NULL, "partition.%d.%d", index, slot);
		sim_node(0, 0, "/dev/xpu%dp%d", index, slot);
		sim_count("changes");
		sim_step();
		return OK;
	}
	return NOT_FOUND;
}

struct context { pid_t *pids; size_t count; const char *uuid; };
// The key "parked" holds what was snapshotted, and only that resumes.
static int park(struct context *c, int resume) {
	char what[256] = "", parked[256] = "";
	if (!c->uuid == !c->count) return INVALID;
	if (c->uuid) snprintf(what, sizeof what, "%s", c->uuid);
	for (size_t i = 0; i < c->count && i < 16; i++) sprintf(what + strlen(what), "%s%d", i ? "," : "", c->pids[i]);
	sim_text(parked, sizeof parked, "parked");
	if (!resume && *parked) sim_stall();
	if (strcmp(parked, resume ? what : "")) return FAILED;
	sim_set(resume ? NULL : what, "parked");
	if (!resume) sim_stall();
	return OK;
}
int AccelSnapshot(struct context *c) { return park(c, 0); }
int AccelResume(struct context *c) { return park(c, 1); }

struct metrics {
	char uuid[64];
	double watts, celsius;
	uint64_t received, transmitted;
	uint32_t percent;
	uint64_t used;
	struct { char key[64]; double value; } extra[64];
	size_t extra_count;
};
int AccelGetDeviceMetrics(const char **uuids, size_t count, struct metrics *out) {
	sim_fault();
	for (size_t i = 0; i < count; i++) {
		int busy = sim_number(0, "pid.%d", index_of(uuids[i])) != 0;
		out[i] = (struct metrics){"", 75.5, 51, 1000, 2000, busy ? 64 : 0, 1ull << 30, {{"fanRPM", 1800}, {"odd \"key\"\n", 1}, {"fanRPM", 1800}, {"broken", 0.0 / 0.0}}, 4};
		snprintf(out[i].uuid, sizeof out[i].uuid, "%s", uuids[i]);
	}
	return OK;
}

struct process { char pid[32], uuid[64]; double percent; uint64_t active, units, used, reserved; double memory_percent; };
int AccelGetProcessInformation(struct process *out, size_t most, size_t *count) {
	*count = 0;
	for (int i = 0; i < devices() && *count < most; i++) {
		struct process *p = &out[*count];
		*p = (struct process){.percent = 37.5, .active = 24, .units = 96, .used = 512 << 20, .reserved = 768 << 20};
		if (garbage("process")) p->percent = 0.0 / 0.0, p->active = p->units = p->reserved = 0;
		name(p->uuid, index_at(i));
		*count += sim_text(p->pid, sizeof p->pid, "pid.%d", index_at(i));
	}
	return OK;
}
