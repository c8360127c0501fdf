// SPDX-License-Identifier: GPL-2.0
/* What the device writes to host memory: asynchronous events, and a few completions. */
#include <linux/interrupt.h>

#include "model.h"

/* Hands an entry to the driver: its owner bit, in the first word, flips on each lap. */
static void publish(void *slot, const void *entry, size_t size)
{
	memcpy(slot + sizeof(__le32), entry + sizeof(__le32), size - sizeof(__le32));
	/* Pairs with the driver's barrier after it has read the owner bit. */
	dma_wmb();
	WRITE_ONCE(*(__le32 *)slot, *(const __le32 *)entry);
}

static void post_event(struct hns_roce_aeqe *event, u8 type)
{
	struct hns_roce_eq *aeq = &model.driver->eq_table.eq[model.driver->caps.num_comp_vectors];
	u32 index = model.aeq_producer++;

	hr_reg_write(event, AEQE_EVENT_TYPE, type);
	hr_reg_write(event, AEQE_OWNER, !(index & aeq->entries));
	publish(hns_roce_buf_offset(aeq->mtr.kmem, index % aeq->entries * aeq->eqe_size),
		event, aeq->eqe_size);
	WARN_ON(irq_set_irqchip_state(model.irq[VECTOR_AEQ], IRQCHIP_STATE_PENDING, true));
}

void events_mailbox_done(u16 token, bool succeeded)
{
	struct hns_roce_aeqe event = {
		.event.cmd.token = cpu_to_le16(token),
		.event.cmd.status = succeeded ? HNS_ROCE_CMD_SUCCESS : 0,
	};

	post_event(&event, HNS_ROCE_EVENT_TYPE_MB);
}

int events_raise(u8 type, u32 queue)
{
	struct hns_roce_aeqe event = {};

	guard(spinlock_irqsave)(&model.lock);
	/* The queue exists for as long as the device is active, and a while longer. */
	if (!model.driver || !model.driver->active)
		return -ENODEV;

	hr_reg_write(&event, AEQE_EVENT_QUEUE_NUM, queue);
	post_event(&event, type);
	return 0;
}

static void complete_send(struct hns_roce_cq *cq, u32 qpn, u32 wqe_index)
{
	u32 index = model.loopback_cq_producer++;
	struct hns_roce_v2_cqe cqe = {};

	hr_reg_write(&cqe, CQE_OPCODE, HNS_ROCE_V2_WQE_OP_RDMA_WRITE);
	hr_reg_write(&cqe, CQE_LCL_QPN, qpn);
	hr_reg_write(&cqe, CQE_WQE_IDX, wqe_index);
	hr_reg_write(&cqe, CQE_OWNER, !(index & cq->cq_depth));
	publish(hns_roce_buf_offset(cq->mtr.kmem, index % cq->cq_depth * cq->cqe_size),
		&cqe, cq->cqe_size);
}

/* Before it frees an MR on hip08, the driver waits for a write on each of its loopback QPs. */
void events_send_posted(void *unused, unsigned long qpn, u32 index, void *wqe, u32 len, u64 id,
			enum hns_roce_trace_type type)
{
	struct hns_roce_v2_free_mr *loopback;

	guard(spinlock_irqsave)(&model.lock);
	if (!model.driver)
		return;

	loopback = &((struct hns_roce_v2_priv *)model.driver->priv)->free_mr;
	for (int i = 0; i < ARRAY_SIZE(loopback->rsv_qp); i++)
		if (loopback->rsv_qp[i] && loopback->rsv_qp[i]->qpn == qpn)
			complete_send(loopback->rsv_cq, qpn, index);
}
