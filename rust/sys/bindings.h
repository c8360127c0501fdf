/* SPDX-License-Identifier: GPL-2.0 */
/* What bindgen turns into Rust. */

#include <linux/kprobes.h>
#include <linux/kthread.h>
#include <linux/proc_fs.h>
#include <linux/trace.h>
#include <linux/trace_events.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_verbs.h>
#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_dfx.h>
#include <rdma/rdma_netlink.h>
#include <trace/events/rdma_dfx.h>

#include "drivers/infiniband/core/cma_priv.h"
#include "drivers/infiniband/core/rdma_core.h"
#include "drivers/infiniband/core/restrack.h"
#include "drivers/infiniband/core/uverbs.h"
#include "drivers/infiniband/sw/rxe/rxe.h"
#include "drivers/infiniband/sw/rxe/rxe_queue.h"

#ifdef RDMA_DFX_HNS
#include "hns.h"
#endif

#ifdef RDMA_DFX_MLX5
#include "mlx5.h"
#endif

#include "helpers.h"
