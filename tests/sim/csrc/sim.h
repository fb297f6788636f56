// What every simulated driver shares: its state, and the faults that it can be told to have.
//
// State is one small file for each key in ROOT/sim/SIM_NAME/, so it outlives a process and a
// test can change it. A library finds ROOT by walking up from its own path.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define SIM_FORMAT(n) __attribute__((format(printf, n, n + 1), unused))
#define SIM_KEY(key, format) \
	char key[256]; \
	va_list args; \
	va_start(args, format); \
	vsnprintf(key, sizeof key, format, args); \
	va_end(args)

static const char *sim_root(void) {
	static char root[1024];
	static int found;
	Dl_info info;
	if (found || !dladdr((void *)sim_root, &info)) return root;
	snprintf(root, sizeof root, "%s", info.dli_fname);
	for (char *slash; !found && (slash = strrchr(root, '/'));) {
		char state[PATH_MAX];
		*slash = 0;
		snprintf(state, sizeof state, "%s/sim/%s", root, SIM_NAME);
		found = access(state, F_OK) == 0;
	}
	return root;
}

static const char *sim_path(char *path, const char *key) {
	snprintf(path, PATH_MAX, "%s/sim/%s/%s", sim_root(), SIM_NAME, key);
	return path;
}

// sim_stopwatch takes -1 before a key is read, and 1 after. If a benchmark has set the key nanoseconds
// to 8 bytes, that adds up the time, which is the simulator's and not Davit's.
static void sim_stopwatch(int sign) {
	static int64_t *sum;
	if (!sum) {
		char path[PATH_MAX];
		int fd = open(sim_path(path, "nanoseconds"), O_RDWR);
		sum = fd < 0 ? MAP_FAILED : mmap(NULL, sizeof *sum, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (fd >= 0) close(fd);
	}
	struct timespec now;
	if (sum != MAP_FAILED && !clock_gettime(CLOCK_MONOTONIC, &now)) *sum += sign * (now.tv_sec * 1000000000ll + now.tv_nsec);
}

// sim_text copies a value into out and returns 1, or returns 0 if the key is not set.
SIM_FORMAT(3) static int sim_text(char *out, size_t size, const char *format, ...) {
	SIM_KEY(key, format);
	char path[PATH_MAX];
	sim_stopwatch(-1);
	FILE *f = fopen(sim_path(path, key), "r");
	int found = f != NULL;
	if (found) {
		out[fread(out, 1, size - 1, f)] = 0;
		fclose(f);
	}
	sim_stopwatch(1);
	return found;
}

SIM_FORMAT(2) static long long sim_number(long long otherwise, const char *format, ...) {
	SIM_KEY(key, format);
	char value[32];
	return sim_text(value, sizeof value, "%s", key) ? strtoll(value, NULL, 0) : otherwise;
}

// sim_set replaces a value atomically. NULL removes the key.
SIM_FORMAT(2) static void sim_set(const char *value, const char *format, ...) {
	SIM_KEY(key, format);
	char path[PATH_MAX], temp[PATH_MAX + 16];
	snprintf(temp, sizeof temp, "%s.%d", sim_path(path, key), getpid());
	FILE *f = value ? fopen(temp, "w") : NULL;
	if (!f) {
		unlink(path);
		return;
	}
	fputs(value, f);
	fclose(f);
	rename(temp, path);
}

// sim_fault misbehaves as the key "fault" says. A driver calls it when it is initialised.
__attribute__((unused)) static void sim_fault(void) {
	char fault[32] = "";
	usleep(1000 * sim_number(0, "delay_ms"));
	sim_text(fault, sizeof fault, "fault");
	if (!strcmp(fault, "segfault")) *(volatile int *)0 = 0;
	if (!strcmp(fault, "exit")) exit(0);
	if (!strcmp(fault, "hang")) for (;;) pause();
	if (!strcmp(fault, "stdout")) {
		puts("{\"noise\": from the driver");
		fflush(stdout);
	}
}
