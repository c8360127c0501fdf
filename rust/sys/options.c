// SPDX-License-Identifier: GPL-2.0
/* The module's parameters. Those that Rust's module! declares cannot be read back. */

#include <linux/module.h>

#include "helpers.h"

struct rdma_dfx_options rdma_dfx_options = {
	.hw_counters = 1,
	.datapath = 1,
	.log = 1,
	.history = 1,
	.generic = 1,
};

module_param_named(hw_counters, rdma_dfx_options.hw_counters, byte, 0444);
MODULE_PARM_DESC(hw_counters, "Add counters to new devices, which then pin the module (default: 1)");

module_param_named(datapath, rdma_dfx_options.datapath, byte, 0444);
MODULE_PARM_DESC(datapath, "Probe the packet path, for per-QP counts and diagnosis (default: 1)");

module_param_named(log, rdma_dfx_options.log, byte, 0444);
MODULE_PARM_DESC(log, "Write each fault to the kernel log (default: 1)");

module_param_named(history, rdma_dfx_options.history, byte, 0444);
MODULE_PARM_DESC(history, "Keep faults and closed QPs in /proc/driver/rdma_dfx and tracefs (default: 1)");

module_param_named(generic, rdma_dfx_options.generic, byte, 0444);
MODULE_PARM_DESC(generic, "Use the generic driver for 0: no device, 1: other drivers' (default), 2: all");
