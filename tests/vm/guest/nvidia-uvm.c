// Stands in for nvidia-uvm: it needs the module nvidia, and takes whichever major is free.
#include <linux/fs.h>
#include <linux/module.h>

extern const struct file_operations nvidia_operations;
static int major;

static int __init load(void) {
	major = register_chrdev(0, "nvidia-uvm", &nvidia_operations);
	return min(major, 0);
}

static void __exit unload(void) { unregister_chrdev(major, "nvidia-uvm"); }

module_init(load);
module_exit(unload);
MODULE_LICENSE("Apache-2.0");
