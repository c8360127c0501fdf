// SPDX-License-Identifier: GPL-2.0
/* What the firmware says that the device can do. The driver hands in zeroed descriptors. */
#include "model.h"

#define WQE_DEPTH_SHIFT	15
#define EQ_DEPTH_SHIFT	10
#define GIDS		32
#define BASE_TABLES	64

static u32 flags(void)
{
	return HNS_ROCE_CAP_FLAG_REREG_MR | HNS_ROCE_CAP_FLAG_ROCE_V1_V2 |
	       HNS_ROCE_CAP_FLAG_CQ_RECORD_DB | HNS_ROCE_CAP_FLAG_QP_RECORD_DB |
	       HNS_ROCE_CAP_FLAG_SRQ | HNS_ROCE_CAP_FLAG_FRMR | HNS_ROCE_CAP_FLAG_ATOMIC |
	       (model_is_hip08() ? 0 : HNS_ROCE_CAP_FLAG_XRC | HNS_ROCE_CAP_FLAG_SRQ_RECORD_DB);
}

static void work_requests(struct hns_roce_query_pf_caps_a *caps)
{
	caps->number_ports = 1;
	caps->max_sq_sg = cpu_to_le16(MODEL_MAX_SGES);
	caps->max_rq_sg = cpu_to_le16(MODEL_MAX_SGES);
	caps->max_srq_sges = cpu_to_le16(MODEL_MAX_SGES);
	caps->max_sq_inline = cpu_to_le16(model_is_hip08() ? HNS_ROCE_V2_MAX_RC_INL_INN_SZ :
							     MODEL_MAX_INLINE);
	caps->num_aeq_vectors = 1;
	caps->num_other_vectors = 1;
	caps->max_sq_desc_sz = 64;
	caps->max_rq_desc_sz = HNS_ROCE_SGE_SIZE;
	caps->cqe_sz = HNS_ROCE_V2_CQE_SIZE;
}

static void entry_sizes(struct hns_roce_query_pf_caps_b *caps)
{
	caps->mtpt_entry_sz = MODEL_CONTEXT_SIZE;
	caps->cqc_entry_sz = MODEL_CONTEXT_SIZE;
	caps->srqc_entry_sz = MODEL_CONTEXT_SIZE;
	caps->qpc_sz = cpu_to_le16(model_qpc_size());
	caps->irrl_entry_sz = 64;
	caps->trrl_entry_sz = 48;
	caps->idx_entry_sz = HNS_ROCE_IDX_QUE_ENTRY_SZ;
	caps->max_mtu = IB_MTU_4096;
	caps->min_cqes = HNS_ROCE_MIN_CQE_NUM;
	caps->min_wqes = 8;
	caps->page_size_cap = cpu_to_le32(HNS_ROCE_V2_PAGE_SIZE_SUPPORTED);
	caps->pkey_table_len = 1;
	caps->phy_num_uars = 1;
	caps->ctx_hop_num = HNS_ROCE_CONTEXT_HOP_NUM;
	caps->pbl_hop_num = HNS_ROCE_MTT_HOP_NUM;
}

static void object_counts(struct hns_roce_query_pf_caps_c *caps)
{
	hr_reg_write(caps, PF_CAPS_C_CAP_FLAGS, flags() % BIT(HNS_ROCE_CAP_FLAGS_EX_SHIFT));
	hr_reg_write(caps, PF_CAPS_C_NUM_PDS, MODEL_OBJECTS_SHIFT);
	hr_reg_write(caps, PF_CAPS_C_NUM_CQS, MODEL_OBJECTS_SHIFT);
	hr_reg_write(caps, PF_CAPS_C_NUM_XRCDS, MODEL_OBJECTS_SHIFT);
	hr_reg_write(caps, PF_CAPS_C_NUM_MRWS, MODEL_OBJECTS_SHIFT);
	hr_reg_write(caps, PF_CAPS_C_NUM_QPS, MODEL_OBJECTS_SHIFT);
	hr_reg_write(caps, PF_CAPS_C_MAX_GID, GIDS);
	hr_reg_write(caps, PF_CAPS_C_CQ_DEPTH, 22);
	hr_reg_write(caps, PF_CAPS_C_MAX_ORD, 16);
	caps->sq_depth = cpu_to_le16(WQE_DEPTH_SHIFT);
	caps->rq_depth = cpu_to_le16(WQE_DEPTH_SHIFT);
}

static void queues(struct hns_roce_query_pf_caps_d *caps)
{
	caps->srq_depth = cpu_to_le16(WQE_DEPTH_SHIFT);
	caps->cap_flags_ex = cpu_to_le16(flags() >> HNS_ROCE_CAP_FLAGS_EX_SHIFT);
	hr_reg_write(caps, PF_CAPS_D_NUM_SRQS, MODEL_OBJECTS_SHIFT);
	hr_reg_write(caps, PF_CAPS_D_RQWQE_HOP_NUM, HNS_ROCE_RQWQE_HOP_NUM);
	hr_reg_write(caps, PF_CAPS_D_EX_SGE_HOP_NUM, HNS_ROCE_EXT_SGE_HOP_NUM);
	hr_reg_write(caps, PF_CAPS_D_SQWQE_HOP_NUM, HNS_ROCE_SQWQE_HOP_NUM);
	hr_reg_write(caps, PF_CAPS_D_CONG_CAP, BIT(CONG_TYPE_DCQCN));
	hr_reg_write(caps, PF_CAPS_D_NUM_CEQS, 1);
	hr_reg_write(caps, PF_CAPS_D_CEQ_DEPTH, EQ_DEPTH_SHIFT);
	hr_reg_write(caps, PF_CAPS_D_AEQ_DEPTH, EQ_DEPTH_SHIFT);
	hr_reg_write(caps, PF_CAPS_D_NUM_UARS, 8);
	hr_reg_write(caps, PF_CAPS_D_RSV_QPS, HNS_ROCE_V2_RSV_QPS);
}

static void reserved(struct hns_roce_query_pf_caps_e *caps)
{
	hr_reg_write(caps, PF_CAPS_E_RSV_MRWS, 1);
	hr_reg_write(caps, PF_CAPS_E_CHUNK_SIZE_SHIFT, ilog2(HNS_ROCE_V2_TABLE_CHUNK_SIZE));
}

void profile_capabilities(unsigned int part, void *data)
{
	switch (part) {
	case 0:
		return work_requests(data);
	case 1:
		return entry_sizes(data);
	case 2:
		return object_counts(data);
	case 3:
		return queues(data);
	case 4:
		return reserved(data);
	}
}

void profile_resources(unsigned int part, void *data)
{
	if (part == 0) {
		hr_reg_write(data, FUNC_RES_A_QPC_BT_NUM, BASE_TABLES);
		hr_reg_write(data, FUNC_RES_A_SRQC_BT_NUM, BASE_TABLES);
		hr_reg_write(data, FUNC_RES_A_CQC_BT_NUM, BASE_TABLES);
		hr_reg_write(data, FUNC_RES_A_MPT_BT_NUM, BASE_TABLES);
		hr_reg_write(data, FUNC_RES_A_EQC_BT_NUM, BASE_TABLES);
	} else {
		hr_reg_write(data, FUNC_RES_B_SMAC_NUM, 1);
		hr_reg_write(data, FUNC_RES_B_SGID_NUM, GIDS);
		hr_reg_write(data, FUNC_RES_B_QID_NUM, MAX_SERVICE_LEVEL + 1);
		hr_reg_write(data, FUNC_RES_B_GMV_BT_NUM, 1);
	}
}

void profile_timers(void *data)
{
	hr_reg_write(data, PF_TIMER_RES_QPC_ITEM_NUM, 1);
	hr_reg_write(data, PF_TIMER_RES_CQC_ITEM_NUM, 1);
}
