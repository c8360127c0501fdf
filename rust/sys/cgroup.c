// SPDX-License-Identifier: GPL-2.0
/* The limits of the rdma cgroup, which the kernel shows only in its files. */

#include <linux/cgroup_rdma.h>
#include <linux/uaccess.h>

#include "helpers.h"

#ifdef CONFIG_CGROUP_RDMA

/* A cgroup has a pool for each device. This many bounds a walk that has lost its way. */
#define MAX_POOLS 1024

#define peek(value, address) (!copy_from_kernel_nofault(&(value), address, sizeof(value)))

/*
 * A pool is private to kernel/cgroup/rdma.c. It has its device, then for each
 * resource a row of numbers that begins with the limit and the usage, and then
 * its list node. Newer kernels have a third number in a row. Finding the
 * device's address at the start proves which layout it is.
 */
static int reached_limit(const struct list_head *node, const struct rdmacg_device *device,
			 u32 resource)
{
	for (int columns = 2; columns <= 3; columns++) {
		const int *rows = (const int *)node - RDMACG_RESOURCE_MAX * columns;
		const struct rdmacg_device *owner;
		int row[2];

		if (peek(owner, (const void *)rows - sizeof(owner)) && owner == device &&
		    peek(row, rows + resource * columns) && row[1] >= row[0])
			return row[0];
	}
	return -1;
}

/*
 * The limit that the current task's cgroup or an ancestor has reached, or -1.
 * The pools' mutex is private too, so one may be freed under us: no read of
 * them can fault.
 */
int rdma_dfx_cgroup_limit(const struct ib_device *device, u32 resource)
{
	struct cgroup_subsys_state *css;

	guard(rcu)();
	for (css = task_css(current, rdma_cgrp_id); css; css = css->parent) {
		const struct list_head *head = &container_of(css, struct rdma_cgroup, css)->rpools;
		const struct list_head *node = head;

		for (int i = 0; i < MAX_POOLS && peek(node, &node->next) && node != head; i++) {
			int limit = reached_limit(node, &device->cg_device, resource);

			if (limit >= 0)
				return limit;
		}
	}
	return -1;
}

#endif
