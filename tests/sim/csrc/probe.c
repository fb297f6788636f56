// Runs inside a container and reports what it finds, one line for each question.
// It needs no shell, so it works in a distroless root.
//
//   probe load SONAME  open NODE  env NAME  read FILE  link PATH  write FILE  run PROGRAM  nodes DIR  ...
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *outcome(int result) {
	if (result >= 0) return "ok";
	switch (errno) {
	case ENOENT: return "missing";
	case EPERM: return "denied by the cgroup";
	case EACCES: return "denied by its mode";
	case EROFS: return "read-only";
	case ENXIO: case ENODEV: return "allowed, no driver";
	default: return strerror(errno);
	}
}

// Prints a node unless every container has it.
static int print_node(const char *path, const struct stat *s, int type, struct FTW *walk) {
	unsigned m = major(s->st_rdev);
	if ((S_ISCHR(s->st_mode) || S_ISBLK(s->st_mode)) && m != 1 && m != 5 && m != 136) printf(" %s", path);
	return 0;
}

static void answer(const char *question, char *subject) {
	char text[4096] = "";
	struct stat s;
	if (!strcmp(question, "load")) {
		void *library = dlopen(subject, RTLD_LAZY);
		const char *(*identity)(void) = library ? (const char *(*)(void))dlsym(library, "sim_identity") : NULL;
		printf(" %s", identity ? identity() : library ? "ok" : "missing");
	} else if (!strcmp(question, "open")) {
		printf(" %s", outcome(open(subject, O_RDWR)));
	} else if (!strcmp(question, "write")) {
		printf(" %s", outcome(open(subject, O_WRONLY | O_CREAT, 0644)));
	} else if (!strcmp(question, "stat")) {
		printf(" %s", outcome(stat(subject, &s)));
	} else if (!strcmp(question, "numbers")) {
		stat(subject, &s) ? printf(" %s", outcome(-1)) : printf(" %u:%u", major(s.st_rdev), minor(s.st_rdev));
	} else if (!strcmp(question, "env")) {
		printf(" %s", getenv(subject) ? getenv(subject) : "unset");
	} else if (!strcmp(question, "link")) {
		printf(" %s", readlink(subject, text, sizeof text - 1) < 0 ? outcome(-1) : text);
	} else if (!strcmp(question, "read")) {
		int fd = open(subject, O_RDONLY | O_NONBLOCK);
		const char *got = fd < 0 || read(fd, text, sizeof text - 1) < 0 ? outcome(-1) : text;
		printf(" %.*s", (int)strcspn(got, "\n"), got);
	} else if (!strcmp(question, "maps")) {
		FILE *f = fopen("/proc/self/maps", "r");
		while (f && fgets(text, sizeof text, f) && !strstr(text, subject)) {}
		printf(strstr(text, subject) ? " loaded" : " missing");
	} else if (!strcmp(question, "nodes")) {
		nftw(subject, print_node, 16, FTW_PHYS);
	} else if (!strcmp(question, "run")) {
		FILE *f = popen(subject, "r");
		if (f && fgets(text, sizeof text, f)) printf(" %.*s", (int)strcspn(text, "\n"), text);
		if (!f || pclose(f)) printf(" failed");
	} else {
		exit(2);
	}
}

int main(int argc, char **argv) {
	for (int i = 1; i + 1 < argc; i += 2) {
		printf("%s %s:", argv[i], argv[i + 1]);
		answer(argv[i], argv[i + 1]);
		printf("\n");
	}
	return 0;
}
