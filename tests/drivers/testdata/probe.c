// Says which files a container's real loaders load. Each argument is a question, asked in a process of its own:
//
//   vulkan, egl, glx, opencl, vdpau, gbm   start that loader, and list every library that is then loaded
//   NAME[,NAME...]                         load these libraries in turn, and list the last
//
// An answer is a line "QUESTION <tab> DEVICE:INODE <tab> PATH", or "QUESTION <tab> error <tab> CAUSE".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *question;

// A loader unloads a driver that finds no GPU. This takes the place of the C library's function, so it stays.
int dlclose(void *library) { return 0; }

static void fail(const char *cause) {
	printf("%s\terror\t%s\n", question, cause);
	exit(0);
}

static void *load(const char *name) {
	void *library = dlopen(name, RTLD_NOW);
	if (!library) fail(dlerror());
	return library;
}

// No header of these loaders is needed: each argument and result that matters here is a word.
typedef long (*function)(long, long, long, long);

static long call(const char *library, const char *name, long a, long b, long c, long d) {
	function f = (function)dlsym(load(library), name);
	if (!f) fail(dlerror());
	return f(a, b, c, d);
}

static long display(void) {
	long connection = call("libX11.so.6", "XOpenDisplay", 0, 0, 0, 0);
	if (!connection) fail("no X display");
	return connection;
}

// start_loader returns 0 if the question names no loader.
static int start_loader(void) {
	enum { EGL_EXTENSIONS = 0x3055, GLX_VENDOR = 1 };
	long out[2] = {0};
	if (!strcmp(question, "vulkan")) {
		call("libvulkan.so.1", "vkEnumerateInstanceExtensionProperties", 0, (long)out, 0, 0);
	} else if (!strcmp(question, "egl")) {
		call("libEGL.so.1", "eglQueryString", 0, EGL_EXTENSIONS, 0, 0);
	} else if (!strcmp(question, "glx")) {
		call("libGLX.so.0", "glXGetClientString", display(), GLX_VENDOR, 0, 0);
	} else if (!strcmp(question, "opencl")) {
		call("libOpenCL.so.1", "clGetPlatformIDs", 0, 0, (long)out, 0);
	} else if (!strcmp(question, "vdpau")) {
		call("libvdpau.so.1", "vdp_device_create_x11", display(), 0, (long)&out[0], (long)&out[1]);
	} else if (!strcmp(question, "gbm")) {
		call("libgbm.so.1", "gbm_create_device", open("/dev/null", O_RDWR), 0, 0, 0);
	} else {
		return 0;
	}
	return 1;
}

static void print_file(const char *path) {
	struct stat file;
	if (stat(path, &file) == 0) printf("%s\t%lu:%lu\t%s\n", question, file.st_dev, file.st_ino, path);
}

static void list_and_exit(int unused) {
	for (struct link_map *map = _r_debug.r_map; map; map = map->l_next) print_file(map->l_name);
	_exit(0);
}

static void answer(void) {
	// NVIDIA's GBM back end crashes on a node that is no GPU. By then its loader has reached it.
	if (!strcmp(question, "gbm")) signal(SIGSEGV, list_and_exit);
	if (start_loader()) list_and_exit(0);
	struct link_map *map = NULL;
	for (char *name = strtok(strdup(question), ","); name; name = strtok(NULL, ",")) {
		dlinfo(load(name), RTLD_DI_LINKMAP, &map);
	}
	print_file(map->l_name);
}

int main(int count, char **arguments) {
	setbuf(stdout, NULL);
	for (int i = 1; i < count; i++) {
		question = arguments[i];
		if (fork() == 0) {
			answer();
			_exit(0);
		}
		int status;
		wait(&status);
		if (WIFSIGNALED(status)) printf("%s\terror\t%s\n", question, strsignal(WTERMSIG(status)));
	}
}
