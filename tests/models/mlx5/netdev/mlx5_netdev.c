// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for mlx5e, which the model cannot run. A RoCE port takes its state and its GIDs from
 * a netdev. This one carries nothing, and needs no ARP because the model delivers by GID.
 */
#include <linux/etherdevice.h>
#include <linux/mlx5/driver.h>
#include <linux/module.h>
#include <linux/pci.h>

static struct net_device *netdevs[2];

static netdev_tx_t drop(struct sk_buff *skb, struct net_device *netdev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops ops = { .ndo_start_xmit = drop };

/* Before Linux 6.3, mlx5_ib knows no uplink, and finds the netdev by its parent. */
static void set_uplink(struct device *parent, struct net_device *netdev)
{
#ifdef HAS_UPLINK
	struct mlx5_core_dev *mdev;

	device_lock(parent);
	mdev = dev_get_drvdata(parent);
	if (mdev) {
		mdev->mlx5e_res.uplink_netdev = netdev;
		mlx5_core_uplink_netdev_event_replay(mdev);
	}
	device_unlock(parent);
#endif
}

static int add(struct pci_dev *pdev, int index)
{
	const u8 address[ETH_ALEN] = { 2, 0, 0, 0, 5, index + 1 };
	struct net_device *netdev = alloc_netdev(0, "mlx%d", NET_NAME_ENUM, ether_setup);
	int err;

	if (!netdev)
		return -ENOMEM;
	SET_NETDEV_DEV(netdev, &pdev->dev);
	eth_hw_addr_set(netdev, address);
	netdev->netdev_ops = &ops;
	netdev->flags |= IFF_NOARP;
	netdev->max_mtu = 9000;
	netdev->mtu = 9000;
	err = register_netdev(netdev);
	if (err) {
		free_netdev(netdev);
		return err;
	}
	netdevs[index] = netdev;
	set_uplink(&pdev->dev, netdev);
	return 0;
}

static void remove_all(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(netdevs) && netdevs[i]; i++) {
		set_uplink(netdevs[i]->dev.parent, NULL);
		unregister_netdev(netdevs[i]);
		free_netdev(netdevs[i]);
	}
}

static int __init add_all(void)
{
	struct pci_dev *pdev = NULL;
	int i, err = 0;

	for (i = 0; i < ARRAY_SIZE(netdevs) && !err; i++) {
		pdev = pci_get_device(PCI_VENDOR_ID_MELLANOX, PCI_ANY_ID, pdev);
		err = pdev ? add(pdev, i) : -ENODEV;
	}
	pci_dev_put(pdev);
	if (err)
		remove_all();
	return err;
}

module_init(add_all);
module_exit(remove_all);
MODULE_DESCRIPTION("Netdevs for the RoCE ports of the mlx5 model");
MODULE_LICENSE("GPL");
