// SPDX-License-Identifier: GPL-2.0
/* The event queues: one for mailboxes and asynchronous events, and one for completions. */
#include <linux/interrupt.h>
#include <linux/kfifo.h>

#include "model.h"

/* The tokens of mailboxes whose end has to wait. The driver has no more than this many. */
static DEFINE_KFIFO(held_back, u16, 32);

/* Hands an entry to software: its owner bit, in the first word, flips on each lap. */
void publish(void *slot, const void *entry, size_t size)
{
	memcpy(slot + sizeof(__le32), entry + sizeof(__le32), size - sizeof(__le32));
	/* Pairs with the reader's barrier after it has read the owner bit. */
	dma_wmb();
	WRITE_ONCE(*(__le32 *)slot, *(const __le32 *)entry);
}

static void post(struct hns_roce_eq *eq, u32 index, const void *entry, enum model_vector vector)
{
	publish(hns_roce_buf_offset(eq->mtr.kmem, index % eq->entries * eq->eqe_size), entry,
		eq->eqe_size);
	WARN_ON(irq_set_irqchip_state(model.irq[vector], IRQCHIP_STATE_PENDING, true));
}

static void post_event(struct hns_roce_aeqe *event, u8 type)
{
	struct hns_roce_eq *aeq = &model.driver->eq_table.eq[model.driver->caps.num_comp_vectors];
	u32 index = model.aeq_producer++;

	hr_reg_write(event, AEQE_EVENT_TYPE, type);
	hr_reg_write(event, AEQE_OWNER, !(index & aeq->entries));
	post(aeq, index, event, VECTOR_AEQ);
}

void events_mailbox_done(u16 token, bool succeeded)
{
	struct hns_roce_aeqe event = {
		.event.cmd.token = cpu_to_le16(token),
		.event.cmd.status = succeeded ? HNS_ROCE_CMD_SUCCESS : 0,
	};

	post_event(&event, HNS_ROCE_EVENT_TYPE_MB);
}

void events_post(u8 type, u32 queue)
{
	struct hns_roce_aeqe event = {};

	hr_reg_write(&event, AEQE_EVENT_QUEUE_NUM, queue);
	hr_reg_write(&event, AEQE_SUB_TYPE, model.sub_status);
	post_event(&event, type);
}

int events_raise(u8 type, u32 queue)
{
	guard(spinlock_irqsave)(&model.lock);
	/* The queue exists for as long as the device is active, and a while longer. */
	if (!model.driver || !model.driver->active)
		return -ENODEV;

	events_post(type, queue);
	return 0;
}

static u32 unhandled_completions(void)
{
	return model.ceq_producer - READ_ONCE(model.driver->eq_table.eq[0].cons_index);
}

/* The driver frees a CQ without waiting for its events, so the mailbox does that. */
void events_cq_destroyed(u16 token)
{
	if (!unhandled_completions())
		return events_mailbox_done(token, true);
	kfifo_put(&held_back, token);
	engine_wake();
}

/* The model cannot see a CQ being armed, so one that anybody listens to always is. */
static bool is_armed(u32 cqn)
{
	const struct hns_roce_cq *cq = xa_load(&model.driver->cq_table.array, cqn);

	if (!cq || !cq->ib_cq.comp_handler)
		return false;
	return cq->ib_cq.uobject ? !!cq->ib_cq.cq_context : cq->ib_cq.poll_ctx != IB_POLL_DIRECT;
}

void events_announce_completions(void)
{
	unsigned long cqn;
	u16 token;

	while (!kfifo_is_empty(&held_back) && !unhandled_completions() &&
	       kfifo_get(&held_back, &token))
		events_mailbox_done(token, true);

	for_each_set_bit(cqn, model.memory.cqs_with_news, MODEL_OBJECTS) {
		struct hns_roce_eq *ceq = &model.driver->eq_table.eq[0];
		struct hns_roce_ceqe event = {};

		if (unhandled_completions() >= ceq->entries)
			return;
		__clear_bit(cqn, model.memory.cqs_with_news);
		if (!is_armed(cqn))
			continue;
		hr_reg_write(&event, CEQE_CQN, cqn);
		hr_reg_write(&event, CEQE_OWNER, !(model.ceq_producer & ceq->entries));
		post(ceq, model.ceq_producer++, &event, VECTOR_CEQ);
	}
}
