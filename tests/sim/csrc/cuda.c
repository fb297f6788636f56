// Enough of the CUDA driver API to rehearse the hardware check. The processor stands in for the kernel.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(unsigned flags) { return access("/dev/nvidiactl", F_OK) ? 100 : 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuCtxCreate_v2(void **context, unsigned flags, int device) { return *context = context, 0; }
int cuModuleLoadData(char **module, const char *ptx) { return *module = strdup(ptx), 0; }
int cuModuleGetFunction(char **function, char *module, const char *name) { return (*function = strstr(module, name)) ? 0 : 500; }
int cuMemAlloc_v2(void **memory, size_t size) { return *memory = calloc(1, size), 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return memcpy(to, from, size), 0; }

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, unsigned ***parameters, void **extra) {
	for (unsigned i = 0; i < bx; i++) (*parameters[0])[i] = i * i;
	return 0;
}
