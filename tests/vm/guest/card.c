// Makes the kernel take QEMU's PCI test device for an NVIDIA H100, before udev sees it.
#include <linux/module.h>
#include <linux/pci.h>

static int __init disguise(void) {
	struct pci_dev *card = pci_get_device(PCI_VENDOR_ID_REDHAT, 0x0005, NULL);
	if (card) {
		card->vendor = PCI_VENDOR_ID_NVIDIA;
		card->device = 0x2330;
		card->class = PCI_CLASS_DISPLAY_3D << 8;
		pci_dev_put(card);
	}
	return 0;
}
module_init(disguise);
MODULE_LICENSE("Apache-2.0");
