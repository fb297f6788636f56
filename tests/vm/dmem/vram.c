// Stands in for amdgpu and xe. It makes QEMU's PCI test devices a card of each vendor, with DRM nodes and with the
// dmem regions of those drivers. Writing a number to a node charges that many MiB to the writer's cgroup, in the
// card's first region, until the file is closed. So it is the kernel's own controller that grants or refuses.
#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_managed.h>
#include <linux/cgroup_dmem.h>
#include <linux/pci.h>
#include <linux/sizes.h>

enum { AMD_SLOT = 0x10 };

struct charge {
	struct dmem_cgroup_pool_state *pool;
	u64 bytes;
};

static ssize_t allocate(struct file *file, const char __user *text, size_t length, loff_t *offset) {
	struct drm_file *client = file->private_data;
	struct charge *charge = client->driver_priv;
	u64 mebibytes;
	int error = charge->pool ? -EBUSY : kstrtou64_from_user(text, length, 10, &mebibytes);
	if (error) return error;
	charge->bytes = mebibytes * SZ_1M;
	// A driver would evict and try again. This one has nothing to evict.
	error = dmem_cgroup_try_charge(client->minor->dev->dev_private, charge->bytes, &charge->pool, NULL);
	return error ? -ENOMEM : length;
}

static int open_client(struct drm_device *device, struct drm_file *client) {
	client->driver_priv = kzalloc(sizeof(struct charge), GFP_KERNEL);
	return client->driver_priv ? 0 : -ENOMEM;
}

static void close_client(struct drm_device *device, struct drm_file *client) {
	struct charge *charge = client->driver_priv;
	dmem_cgroup_uncharge(charge->pool, charge->bytes);
	kfree(charge);
}

static const struct file_operations operations = {
	.open = drm_open, .release = drm_release, .write = allocate, .fop_flags = FOP_UNSIGNED_OFFSET,
};

static const struct drm_driver drm = {
	.driver_features = DRIVER_RENDER, .fops = &operations, .open = open_client, .postclose = close_client,
	.name = "vram", .desc = "stand-in",
};

static struct dmem_cgroup_region *add_region(struct drm_device *device, const char *name) {
	return drmm_cgroup_register_region(device, name, &(struct dmem_cgroup_init){.size = SZ_8G});
}

static int take(struct pci_dev *card, const struct pci_device_id *id) {
	bool is_amd = PCI_SLOT(card->devfn) == AMD_SLOT;
	struct drm_device *device = drm_dev_alloc(&drm, &card->dev);
	if (IS_ERR(device)) return PTR_ERR(device);
	card->vendor = is_amd ? PCI_VENDOR_ID_ATI : PCI_VENDOR_ID_INTEL;
	card->class = PCI_CLASS_DISPLAY_OTHER << 8;
	device->dev_private = add_region(device, is_amd ? "vram" : "vram0");
	if (IS_ERR(device->dev_private)) return PTR_ERR(device->dev_private);
	if (!is_amd) add_region(device, "vram1");
	return drm_dev_register(device, 0);
}

static const struct pci_device_id cards[] = {{PCI_DEVICE(PCI_VENDOR_ID_REDHAT, 0x0005)}, {}};
static struct pci_driver vram_driver = {.name = "vram", .id_table = cards, .probe = take};

builtin_pci_driver(vram_driver);
