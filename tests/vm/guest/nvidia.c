// Stands in for NVIDIA's kernel module. Like that, it takes the card and major 195, and neither makes nor announces
// the nodes. It also gives the card its DRM nodes, as nvidia-drm does.
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <linux/firmware.h>
#include <linux/module.h>
#include <linux/pci.h>

#ifndef VERSION
#define VERSION "550.163.01"
#endif

enum { NVIDIA_MAJOR = 195 };

// nvidia-uvm uses this, so that loading it loads this module too.
const struct file_operations nvidia_operations = {.owner = THIS_MODULE};
EXPORT_SYMBOL(nvidia_operations);

DEFINE_DRM_GEM_FOPS(drm_operations);
static const struct drm_driver drm = {
	.driver_features = DRIVER_GEM | DRIVER_RENDER,
	.fops = &drm_operations,
	.name = "nvidia-drm",
	.desc = "stand-in",
	.date = "0",
};

// What is written to the parameter "log" becomes a message of the kernel's own, such as an Xid.
static int print(const char *message, const struct kernel_param *parameter) {
	printk(KERN_WARNING "%s", message);
	return 0;
}
static const struct kernel_param_ops printing = {.set = print};
module_param_cb(log, &printing, NULL, 0200);

// A write to the parameter "start" asks for the firmware, as the real module does whenever it starts a GPU.
static struct device *taken;
static int start(const char *unused, const struct kernel_param *parameter) {
	const struct firmware *firmware;
	int error = request_firmware(&firmware, "nvidia/" VERSION "/gsp_ga10x.bin", taken);
	release_firmware(firmware);
	return error;
}
static const struct kernel_param_ops starting = {.set = start};
module_param_cb(start, &starting, NULL, 0200);

// The parameter "variable", such as WEDGED=rebind, goes into the uevents of the card's node. The guests' kernels
// are older than drm_dev_wedged_event.
static char variable[64];
module_param_string(variable, variable, sizeof variable, 0200);
static int add_variable(const struct device *node, struct kobj_uevent_env *env) {
	if (*variable) {
		env->envp[env->envp_idx++] = strcpy(env->buf + env->buflen, variable);
		env->buflen += strlen(variable) + 1;
	}
	return 0;
}
// The type of add_variable's first argument depends on the kernel.
static const struct device_type node_type = {.name = "drm_minor", .uevent = (void *)add_variable};

static int take(struct pci_dev *card, const struct pci_device_id *id) {
	struct drm_device *device = drm_dev_alloc(&drm, &card->dev);
	if (IS_ERR(device)) return PTR_ERR(device);
	pci_set_drvdata(card, device);
	taken = &card->dev;
	device->primary->kdev->type = &node_type;
	return drm_dev_register(device, 0);
}

static void release(struct pci_dev *card) {
	drm_dev_unregister(pci_get_drvdata(card));
	drm_dev_put(pci_get_drvdata(card));
}

static const struct pci_device_id cards[] = {{PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID)}, {}};
MODULE_DEVICE_TABLE(pci, cards);
static struct pci_driver driver = {.name = "nvidia", .id_table = cards, .probe = take, .remove = release};

static int __init load(void) {
	return register_chrdev(NVIDIA_MAJOR, "nvidia", &nvidia_operations) ?: pci_register_driver(&driver);
}

static void __exit unload(void) {
	pci_unregister_driver(&driver);
	unregister_chrdev(NVIDIA_MAJOR, "nvidia");
}

module_init(load);
module_exit(unload);
MODULE_VERSION(VERSION);
MODULE_LICENSE("Apache-2.0");
