// SPDX-License-Identifier: GPL-2.0
/*
 * The thread that moves data. All doorbells share one word of plain memory, where each hides
 * the last. So it watches the producer indices that the driver keeps for flushes instead.
 */
#include <linux/kthread.h>

#include "datapath.h"

/* It looks this often for BRISK_PASSES after some work, and otherwise seldom. */
#define BRISK_NS	(100 * NSEC_PER_USEC)
#define BRISK_PASSES	50
#define SELDOM_NS	(2 * NSEC_PER_MSEC)

static struct task_struct *thread;
static unsigned int idle_passes;

void engine_wake(void)
{
	WRITE_ONCE(idle_passes, 0);
	wake_up_process(thread);
}

void engine_send_posted(void *unused, unsigned long qpn, u32 index, void *wqe, u32 len, u64 id,
			enum hns_roce_trace_type type)
{
	engine_wake();
}

/* Runs on the driver's structure, which stays while it is in the driver's table. */
static bool read_producer(u32 qpn, bool is_new, u16 *producer)
{
	struct xarray *table = &model.driver->qp_table_xa;
	struct hns_roce_qp *qp;
	u32 *index;

	guard(spinlock)(&table->xa_lock);
	qp = xa_load(table, qpn);
	if (!qp)
		return false;

	index = qp->sdb.virt_addr ?: &qp->sq.head;
	if (is_new) {
		/* libhns leaves its record as it was before a RESET. */
		*index = 0;
		/* On hip09 a kernel QP's doorbell is in a BAR of 256 MiB, which the model lacks. */
		qp->sq.db_reg = model.driver->reg_base + ROCEE_DB_SQ_L_0_REG;
	}
	/* Software has filled the ring before it wrote this. */
	*producer = smp_load_acquire(index);
	return true;
}

/* Follows a mailbox that has changed a QP's context. */
void engine_qp_modified(u32 qpn, u8 old_state)
{
	struct model_sender *sender = &model.memory.senders[qpn];
	const void *qp = qp_context(qpn);

	switch (hr_reg_read(qp, QPC_QP_ST)) {
	case HNS_ROCE_QP_ST_RST:
		*sender = (struct model_sender){};
		break;
	case HNS_ROCE_QP_ST_RTS:
		if (old_state == HNS_ROCE_QP_ST_RTR && read_producer(qpn, true, &sender->producer))
			__set_bit(qpn, model.memory.qps_in_rts);
		return;
	case HNS_ROCE_QP_ST_ERR:
		completions_flush(qpn);
		engine_wake();
		break;
	}
	__clear_bit(qpn, model.memory.qps_in_rts);
}

static bool serve(u32 qpn)
{
	struct model_sender *sender = &model.memory.senders[qpn];
	void *qp = qp_context(qpn);
	u16 producer;

	guard(spinlock_irqsave)(&model.lock);
	if (!test_bit(qpn, model.memory.qps_in_rts))
		return false;
	if (hr_reg_read(qp, QPC_QP_ST) != HNS_ROCE_QP_ST_RTS ||
	    !read_producer(qpn, false, &producer)) {
		__clear_bit(qpn, model.memory.qps_in_rts);
		return false;
	}

	/* Only a post sets a QP going, so a test may put anything into the context of an idle one. */
	if (producer != sender->producer) {
		hr_reg_write(qp, QPC_SQ_PRODUCER_IDX, producer);
		sender->producer = producer;
		sender->is_busy = true;
	}
	if (hr_reg_read(qp, QPC_SQ_CONSUMER_IDX) == producer)
		sender->is_busy = false;
	return sender->is_busy && requester_step(qpn);
}

static int run(void *unused)
{
	while (!kthread_should_stop()) {
		bool has_moved = false;
		unsigned long qpn;
		ktime_t pause;

		for_each_set_bit(qpn, model.memory.qps_in_rts, MODEL_OBJECTS)
			has_moved |= serve(qpn);
		scoped_guard(spinlock_irqsave, &model.lock)
			events_announce_completions();

		if (has_moved) {
			WRITE_ONCE(idle_passes, 0);
			cond_resched();
			continue;
		}
		/* A wake-up that resets the count meanwhile only costs one long pause. */
		pause = data_race(idle_passes++) < BRISK_PASSES ? BRISK_NS : SELDOM_NS;
		set_current_state(TASK_INTERRUPTIBLE);
		schedule_hrtimeout(&pause, HRTIMER_MODE_REL);
	}
	return 0;
}

int engine_init(void)
{
	thread = kthread_run(run, NULL, KBUILD_MODNAME);
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	/* Programs that poll their CQs take every CPU. */
	sched_set_fifo_low(thread);
	return 0;
}

void engine_exit(void)
{
	kthread_stop(thread);
}
