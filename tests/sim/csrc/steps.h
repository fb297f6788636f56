// For drivers whose state changes.
#include "sim.h"

// sim_step marks a moment at which a caller can be killed. The key "kill_at" counts them down,
// and the last one ends the back end and the Davit that started it, as a power cut would.
__attribute__((unused)) static void sim_step(void) {
	long long left = sim_number(0, "kill_at");
	char value[32];
	if (left <= 0) return;
	snprintf(value, sizeof value, "%lld", left - 1);
	sim_set(value, "kill_at");
	if (left > 1) return;
	kill(getppid(), SIGKILL);
	raise(SIGKILL);
}

// sim_stall never returns if the key "stall" is set. It removes the key, and then crashes if that said "crash".
__attribute__((unused)) static void sim_stall(void) {
	char how[32];
	if (!sim_text(how, sizeof how, "stall")) return;
	sim_set(NULL, "stall");
	if (!strcmp(how, "crash")) *(volatile int *)0 = 0;
	for (;;) pause();
}

// sim_count adds one to a key, and returns the sum.
__attribute__((unused)) static long long sim_count(const char *key) {
	long long sum = sim_number(0, "%s", key) + 1;
	char value[32];
	snprintf(value, sizeof value, "%lld", sum);
	sim_set(value, "%s", key);
	return sum;
}

// sim_node makes a character device below the root, or removes it if major is 0.
SIM_FORMAT(3) static void sim_node(int major, int minor, const char *format, ...) {
	SIM_KEY(name, format);
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s%s", sim_root(), name);
	unlink(path);
	if (major && !mknod(path, S_IFCHR, makedev(major, minor))) chmod(path, 0666);
}

// sim_reset starts a reset as the key "reset" says: "fail", "busy", "busy once", "futile" for one that heals nothing,
// or "hang", which sets the key "resetting" and waits until "reset" says something else.
enum sim_outcome { SIM_HEALS, SIM_FUTILE, SIM_FAILS, SIM_BUSY };
__attribute__((unused)) static enum sim_outcome sim_reset(void) {
	char how[32];
	for (; sim_text(how, sizeof how, "reset"); usleep(10000)) {
		if (!strcmp(how, "busy once")) sim_set(NULL, "reset");
		if (!strncmp(how, "busy", 4)) return SIM_BUSY;
		if (!strcmp(how, "fail")) return SIM_FAILS;
		if (!strcmp(how, "futile")) return SIM_FUTILE;
		if (strcmp(how, "hang")) break;
		sim_set("1", "resetting");
	}
	return SIM_HEALS;
}
