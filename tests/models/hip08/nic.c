// SPDX-License-Identifier: GPL-2.0
/* What the NIC driver does for the RoCE driver: a netdev, an hnae3 handle, and resets. */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>

#include "model.h"

/* Orders resets against the driver's coming and going. */
static DEFINE_MUTEX(instance_lock);
static struct hnae3_handle handle;
static enum model_reset_stage stage = RESET_DONE;
static unsigned long resets;

static netdev_tx_t drop_frame(struct sk_buff *skb, struct net_device *netdev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static int get_link_ksettings(struct net_device *netdev, struct ethtool_link_ksettings *settings)
{
	settings->base.speed = SPEED_25000;
	return 0;
}

static const struct net_device_ops netdev_ops = { .ndo_start_xmit = drop_frame };
static const struct ethtool_ops ethtool_ops = { .get_link_ksettings = get_link_ksettings };

static void netdev_setup(struct net_device *netdev)
{
	ether_setup(netdev);
	eth_hw_addr_random(netdev);
	netdev->netdev_ops = &netdev_ops;
	netdev->ethtool_ops = &ethtool_ops;
	/* Every address of the subnet resolves, with nobody there. */
	netdev->flags |= IFF_NOARP;
	netdev->max_mtu = ETH_MAX_MTU;
}

static int init_ae_dev(struct hnae3_ae_dev *ae_dev)
{
	struct net_device *netdev = alloc_netdev(0, "hip%d", NET_NAME_ENUM, netdev_setup);
	int err;

	if (!netdev)
		return -ENOMEM;

	err = register_netdev(netdev);
	if (err) {
		free_netdev(netdev);
		return err;
	}
	netif_carrier_on(netdev);
	handle.rinfo.netdev = netdev;
	return 0;
}

static void uninit_ae_dev(struct hnae3_ae_dev *ae_dev)
{
	unregister_netdev(handle.rinfo.netdev);
	free_netdev(handle.rinfo.netdev);
}

static void forget_driver(void)
{
	guard(spinlock_irqsave)(&model.lock);
	model.driver = NULL;
}

/*
 * The driver's DIP and QP tables get one lock class from xa_init(), but only the
 * second is locked in interrupts. Lockdep would report that, and switch itself off.
 */
static void split_lock_classes(void)
{
	static struct lock_class_key dip_table;

	lockdep_set_class(&model.driver->qp_table.dip_xa.xa_lock, &dip_table);
}

static int notify(enum hnae3_reset_notify_type type)
{
	return handle.client->ops->reset_notify(&handle, type);
}

/* The steps of hclge_reset(), up to @target. */
static int advance_reset(enum model_reset_stage target)
{
	int err = 0;

	do {
		WRITE_ONCE(stage, stage == RESET_DONE ? RESET_DOWN : stage + 1);
		switch (stage) {
		case RESET_DOWN:
			err = notify(HNAE3_DOWN_CLIENT);
			break;
		case RESET_BUSY:
			break;
		case RESET_WIPED:
			WRITE_ONCE(resets, resets + 1);
			scoped_guard(spinlock_irqsave, &model.lock)
				memset(&model.memory, 0, sizeof(model.memory));
			break;
		case RESET_DONE:
			err = notify(HNAE3_UNINIT_CLIENT);
			forget_driver();
			err = err ?: notify(HNAE3_INIT_CLIENT);
			if (err)
				forget_driver();
			if (model.driver)
				split_lock_classes();
			break;
		}
	} while (!err && stage != target);
	return err;
}

int nic_reset(enum model_reset_stage target)
{
	guard(mutex)(&instance_lock);
	if (!handle.client)
		return -ENODEV;
	if (stage != RESET_DONE && target <= stage)
		return -EALREADY;
	return advance_reset(target);
}

static int init_client_instance(struct hnae3_client *client, struct hnae3_ae_dev *ae_dev)
{
	int err;

	if (client->type != HNAE3_CLIENT_ROCE)
		return 0;

	guard(mutex)(&instance_lock);
	handle.client = client;
	err = client->ops->init_instance(&handle);
	if (err) {
		handle.client = NULL;
		forget_driver();
	}
	if (model.driver)
		split_lock_classes();
	hnae3_set_client_init_flag(client, ae_dev, !err);
	return err;
}

static void uninit_client_instance(struct hnae3_client *client, struct hnae3_ae_dev *ae_dev)
{
	guard(mutex)(&instance_lock);
	/* The NIC driver waits for a reset to end, too. */
	if (stage != RESET_DONE)
		advance_reset(RESET_DONE);
	client->ops->uninit_instance(&handle, false);
	handle.client = NULL;
	forget_driver();
}

static bool hardware_resetting(struct hnae3_handle *unused)
{
	return READ_ONCE(stage) == RESET_BUSY;
}

static bool software_resetting(struct hnae3_handle *unused)
{
	return READ_ONCE(stage) != RESET_DONE;
}

static unsigned long reset_count(struct hnae3_handle *unused)
{
	return READ_ONCE(resets);
}

static const struct hnae3_ae_ops ae_ops = {
	.init_ae_dev = init_ae_dev,
	.uninit_ae_dev = uninit_ae_dev,
	.init_client_instance = init_client_instance,
	.uninit_client_instance = uninit_client_instance,
	.get_hw_reset_stat = hardware_resetting,
	.get_cmdq_stat = hardware_resetting,
	.ae_dev_resetting = software_resetting,
	.ae_dev_reset_cnt = reset_count,
};

static const struct pci_device_id ids[] = {
	{ PCI_VDEVICE(HUAWEI, HNAE3_DEV_ID_25GE_RDMA) },
	{ }
};

static struct hnae3_ae_algo ae_algo = { .ops = &ae_ops, .pdev_id_table = ids };
static struct hnae3_ae_dev ae_dev;

int nic_init(void)
{
	int err;

	handle.pdev = model.function;
	handle.ae_algo = &ae_algo;
	handle.rinfo.roce_io_base = (__force void __iomem *)model.registers;
	handle.rinfo.num_vectors = MODEL_VECTORS;
	ae_dev.pdev = model.function;

	hnae3_register_ae_algo(&ae_algo);
	err = hnae3_register_ae_dev(&ae_dev);
	if (err)
		hnae3_unregister_ae_algo(&ae_algo);
	return err;
}

void nic_exit(void)
{
	hnae3_unregister_ae_dev(&ae_dev);
	hnae3_unregister_ae_algo(&ae_algo);
}
