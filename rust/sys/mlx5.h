/* SPDX-License-Identifier: GPL-2.0 */
/* mlx5_ib's structures. The device's own layouts are in rust/diag/mlx5/layout.rs. */

/* rxe has an inline function of this name too. */
#define is_odp_mr mlx5_is_odp_mr
#include "drivers/infiniband/hw/mlx5/mlx5_ib.h"
#undef is_odp_mr

/* doorbell.c keeps this one to itself. check-layouts compares our copy with the driver's. */
struct mlx5_ib_user_db_page {
	struct list_head list;
	struct ib_umem *umem;
	struct ib_uverbs_buffer_desc desc;
	int refcnt;
	struct mm_struct *mm;
};

/* bindgen does not follow the sizeof in it. */
enum { RDMA_DFX_MLX5_ANSWER_SIZE = MLX5_ST_SZ_BYTES(query_qp_out) };
