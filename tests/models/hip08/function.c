// SPDX-License-Identifier: GPL-2.0
/*
 * The PCI function: identity, DMA, doorbell page and interrupts. It is on no
 * bus, so it needs no QEMU device and no NIC driver binds to it.
 */
#include <linux/irq_sim.h>
#include <linux/irqdomain.h>
#include <linux/set_memory.h>

#include "model.h"

#define DOORBELL_BAR 2

static struct irq_domain *interrupts;
static void *doorbells;
/* The driver reads its number. */
static struct pci_bus bus;

/* libibverbs picks its provider by this. */
static ssize_t modalias_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "pci:v%08Xd%08Xsv00000000sd00000000bc02sc00i00\n",
			  to_pci_dev(dev)->vendor, to_pci_dev(dev)->device);
}
static DEVICE_ATTR_RO(modalias);

static struct attribute *function_attrs[] = { &dev_attr_modalias.attr, NULL };
ATTRIBUTE_GROUPS(function);

static void function_release(struct device *dev)
{
	kfree(to_pci_dev(dev));
}

static int function_register(void)
{
	struct pci_dev *function = kzalloc_obj(*function);
	int err;

	if (!function)
		return -ENOMEM;

	function->bus = &bus;
	function->vendor = PCI_VENDOR_ID_HUAWEI;
	function->device = HNAE3_DEV_ID_25GE_RDMA;
	function->revision = model.revision;
	function->resource[DOORBELL_BAR] = DEFINE_RES_MEM(virt_to_phys(doorbells), PAGE_SIZE);
	function->dma_mask = DMA_BIT_MASK(64);

	device_initialize(&function->dev);
	function->dev.init_name = "hip08_model";
	function->dev.groups = function_groups;
	function->dev.release = function_release;
	function->dev.dma_mask = &function->dma_mask;
	function->dev.coherent_dma_mask = function->dma_mask;
	function->dev.dma_parms = &function->dma_parms;
	dev_set_dma_coherent(&function->dev);

	err = device_add(&function->dev);
	if (err)
		put_device(&function->dev);
	else
		model.function = function;
	return err;
}

/* Processes map the page uncached, and x86 wants all mappings of a page to agree. */
static void doorbells_set_cached(bool cached)
{
#ifdef CONFIG_X86
	WARN_ON((cached ? set_memory_wb : set_memory_uc)((unsigned long)doorbells, 1));
#endif
}

static void free_resources(void)
{
	for (int i = 0; i < MODEL_VECTORS; i++)
		irq_dispose_mapping(model.irq[i]);
	irq_domain_remove_sim(interrupts);
	doorbells_set_cached(true);
	free_page((unsigned long)doorbells);
}

int function_init(void)
{
	int err;

	doorbells = (void *)get_zeroed_page(GFP_KERNEL);
	if (!doorbells)
		return -ENOMEM;

	interrupts = irq_domain_create_sim(NULL, MODEL_VECTORS);
	if (IS_ERR(interrupts)) {
		free_page((unsigned long)doorbells);
		return PTR_ERR(interrupts);
	}
	/* A vector that did not map makes the driver's request_irq() fail. */
	for (int i = 0; i < MODEL_VECTORS; i++)
		model.irq[i] = irq_create_mapping(interrupts, i);
	doorbells_set_cached(false);

	err = function_register();
	if (err)
		free_resources();
	return err;
}

void function_exit(void)
{
	device_unregister(&model.function->dev);
	free_resources();
}
