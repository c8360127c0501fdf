// SPDX-License-Identifier: GPL-2.0
/* Completions, and what follows from one with an error: the state ERR, and then flushes. */
#include "datapath.h"

#define CQ_INDEX_MASK		GENMASK(23, 0)
#define CQ_STATE_OVERFLOWED	2

static void enter_error(u32 qpn)
{
	void *qp = qp_context(qpn);

	hr_reg_write(qp, QPC_QP_ST, HNS_ROCE_QP_ST_ERR);
}

void fail_with_event(u32 qpn, u8 type)
{
	const void *qp = qp_context(qpn);

	if (hr_reg_read(qp, QPC_QP_ST) == HNS_ROCE_QP_ST_ERR)
		return;
	enter_error(qpn);
	events_post(type, qpn);
}

static bool is_full(const void *cq)
{
	u32 used = hr_reg_read(cq, CQC_CQ_PRODUCER_IDX) - hr_reg_read(cq, CQC_CQ_CONSUMER_IDX);

	return (used & CQ_INDEX_MASK) >= BIT(hr_reg_read(cq, CQC_SHIFT));
}

static bool has_room(u32 cqn)
{
	void *cq = model.memory.cqc[cqn];

	if (hr_reg_read(cq, CQC_CQ_ST) != V2_CQ_STATE_VALID)
		return false;
	if (is_full(cq))
		hr_reg_write(cq, CQC_CQ_CONSUMER_IDX,
			     record_doorbell(hr_reg_read(cq, CQC_CQE_DB_RECORD_ADDR_H),
					     hr_reg_read(cq, CQC_CQE_DB_RECORD_ADDR_L)));
	if (!is_full(cq))
		return true;

	hr_reg_write(cq, CQC_CQ_ST, CQ_STATE_OVERFLOWED);
	events_post(HNS_ROCE_EVENT_TYPE_CQ_OVERFLOW, cqn);
	return false;
}

static void write_entry(u32 cqn, u32 qpn, u16 index, struct hns_roce_v2_cqe *cqe, u8 status)
{
	void *cq = model.memory.cqc[cqn];
	u32 size = HNS_ROCE_V2_CQE_SIZE << hr_reg_read(cq, CQC_CQE_SIZE);
	u32 producer = hr_reg_read(cq, CQC_CQ_PRODUCER_IDX);
	u32 depth = BIT(hr_reg_read(cq, CQC_SHIFT));
	struct buffer ring = buffer_of(hr_reg_read(cq, CQC_CQE_BA_H), hr_reg_read(cq, CQC_CQE_BA_L),
				       hr_reg_read(cq, CQC_CQE_HOP_NUM),
				       hr_reg_read(cq, CQC_CQE_BAR_PG_SZ),
				       hr_reg_read(cq, CQC_CQE_BUF_PG_SZ));

	if (!has_room(cqn))
		return fail_with_event(qpn, HNS_ROCE_EVENT_TYPE_WQ_CATAS_ERROR);

	if (status != HNS_ROCE_CQE_V2_SUCCESS && status != HNS_ROCE_CQE_V2_WR_FLUSH_ERR) {
		hr_reg_write(cqe, CQE_SUB_STATUS, model.sub_status);
		enter_error(qpn);
	}
	hr_reg_write(cqe, CQE_STATUS, status);
	hr_reg_write(cqe, CQE_LCL_QPN, qpn);
	hr_reg_write(cqe, CQE_WQE_IDX, index);
	hr_reg_write(cqe, CQE_OWNER, !(producer & depth));
	publish(buffer_at(&ring, (u64)(producer % depth) * size), cqe, size);
	hr_reg_write(cq, CQC_CQ_PRODUCER_IDX, producer + 1);
	__set_bit(cqn, model.memory.cqs_with_news);
}

/* Completes the request that the consumer index has just passed. */
void complete_send(u32 qpn, u8 opcode, u32 length, u8 status)
{
	struct hns_roce_v2_cqe cqe = { .byte_cnt = cpu_to_le32(length) };
	const void *qp = qp_context(qpn);

	hr_reg_write(&cqe, CQE_OPCODE, opcode);
	write_entry(hr_reg_read(qp, QPC_TX_CQN) % MODEL_OBJECTS, qpn,
		    hr_reg_read(qp, QPC_SQ_CONSUMER_IDX) - 1, &cqe, status);
}

void complete_receive(u32 qpn, u16 index, struct hns_roce_v2_cqe *cqe, u8 status)
{
	const void *qp = qp_context(qpn);

	hr_reg_enable(cqe, CQE_S_R);
	write_entry(hr_reg_read(qp, QPC_RX_CQN) % MODEL_OBJECTS, qpn, index, cqe, status);
}

/* A producer index that is further ahead than its ring is long is not believed. */
static u16 outstanding(u16 producer, u16 consumer, u8 shift)
{
	u16 count = producer - consumer;

	return count <= BIT(shift) ? count : 0;
}

/* The hardware flushes nothing by itself. Each move to ERR brings it the producer indices. */
void completions_flush(u32 qpn)
{
	void *qp = qp_context(qpn);
	u16 index = hr_reg_read(qp, QPC_SQ_CONSUMER_IDX);
	u16 count = outstanding(hr_reg_read(qp, QPC_SQ_PRODUCER_IDX), index,
				hr_reg_read(qp, QPC_SQ_SHIFT));

	while (count--) {
		hr_reg_write(qp, QPC_SQ_CONSUMER_IDX, (u16)(index + 1));
		complete_send(qpn, HNS_ROCE_V2_WQE_OP_SEND, 0, HNS_ROCE_CQE_V2_WR_FLUSH_ERR);
		index++;
	}

	index = hr_reg_read(qp, QPC_RQ_CONSUMER_IDX);
	count = outstanding(hr_reg_read(qp, QPC_RQ_PRODUCER_IDX), index,
			    hr_reg_read(qp, QPC_RQ_SHIFT));
	for (; count--; index++) {
		struct hns_roce_v2_cqe cqe = {};

		hr_reg_write(&cqe, CQE_OPCODE, HNS_ROCE_V2_OPCODE_SEND);
		complete_receive(qpn, index, &cqe, HNS_ROCE_CQE_V2_WR_FLUSH_ERR);
	}
	hr_reg_write(qp, QPC_RQ_CONSUMER_IDX, index);

	if (hr_reg_read(qp, QPC_SRQ_EN) && !model.memory.senders[qpn].is_flushed)
		events_post(HNS_ROCE_EVENT_TYPE_SRQ_LAST_WQE_REACH, qpn);
	model.memory.senders[qpn].is_flushed = true;
}
