// A modprobe that loads nvidia-uvm and nvidia-modeset into the simulated host that is its root.
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
	// The real /sys/module takes no new directory, so this fails outside a simulated host.
	if (argc == 2 && !strcmp(argv[1], "nvidia-modeset")) return mkdir("/sys/module/nvidia_modeset", 0755) != 0;
	// The real /proc/devices cannot be written, so this fails outside a simulated host.
	FILE *listed = argc == 2 && !strcmp(argv[1], "nvidia-uvm") ? fopen("/proc/devices", "w") : NULL;
	if (!listed) return 1;
	fputs("Character devices:\n195 nvidia\n508 nvidia-uvm\n511 nvidia-caps\n", listed);
	return fclose(listed) != 0;
}
