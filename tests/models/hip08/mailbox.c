// SPDX-License-Identifier: GPL-2.0
/* The mailbox: keeps the contexts that the driver writes, and hands them back. */
#include "model.h"

#define POST_OPCODE	GENMASK(7, 0)
#define POST_OBJECT	GENMASK(31, 8)
#define POST_TOKEN	GENMASK(15, 0)
#define POST_EVENT	BIT(16)

/* The function has no IOMMU and no DMA offset. */
static u8 *host_memory(__le32 high, __le32 low)
{
	return phys_to_virt((u64)le32_to_cpu(high) << 32 | le32_to_cpu(low));
}

enum operation { CREATE, MODIFY, QUERY, DESTROY };

static bool operate(const struct hns_roce_post_mbox *post, enum operation operation,
		    u8 *context, size_t size)
{
	const u8 *in = host_memory(post->in_param_h, post->in_param_l);

	switch (operation) {
	case CREATE:
		memcpy(context, in, size);
		break;
	case MODIFY:
		/* A mask follows the new context; its ones are the bits to keep. */
		for (size_t i = 0; i < size; i++)
			context[i] = (context[i] & in[size + i]) | (in[i] & ~in[size + i]);
		break;
	case QUERY:
		memcpy(host_memory(post->out_param_h, post->out_param_l), context, size);
		break;
	case DESTROY:
		memset(context, 0, size);
		break;
	}
	return true;
}

static bool modify_qp(const struct hns_roce_post_mbox *post, u32 qpn)
{
	void *qp = model.memory.qpc[qpn];
	u8 old_state = hr_reg_read(qp, QPC_QP_ST);

	operate(post, MODIFY, qp, model_qpc_size());
	engine_qp_modified(qpn, old_state);
	return true;
}

static bool execute(const struct hns_roce_post_mbox *post)
{
	u32 number = le32_get_bits(post->cmd_tag, POST_OBJECT);
	struct model_memory *memory = &model.memory;

	if (number >= MODEL_OBJECTS)
		return false;

	switch (le32_get_bits(post->cmd_tag, POST_OPCODE)) {
	case HNS_ROCE_CMD_MODIFY_QPC:
		return modify_qp(post, number);
	case HNS_ROCE_CMD_QUERY_QPC:
		return operate(post, QUERY, memory->qpc[number], model_qpc_size());
	case HNS_ROCE_CMD_CREATE_CQC:
		return operate(post, CREATE, memory->cqc[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_MODIFY_CQC:
		return operate(post, MODIFY, memory->cqc[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_QUERY_CQC:
		return operate(post, QUERY, memory->cqc[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_DESTROY_CQC:
		__clear_bit(number, memory->cqs_with_news);
		return operate(post, DESTROY, memory->cqc[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_CREATE_MPT:
		return operate(post, CREATE, memory->mpt[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_QUERY_MPT:
		return operate(post, QUERY, memory->mpt[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_DESTROY_MPT:
		return operate(post, DESTROY, memory->mpt[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_CREATE_SRQ:
		operate(post, CREATE, memory->srqc[number], MODEL_CONTEXT_SIZE);
		rings_srq_created(number);
		return true;
	case HNS_ROCE_CMD_MODIFY_SRQC:
		return operate(post, MODIFY, memory->srqc[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_QUERY_SRQC:
		return operate(post, QUERY, memory->srqc[number], MODEL_CONTEXT_SIZE);
	case HNS_ROCE_CMD_DESTROY_SRQ:
		return operate(post, DESTROY, memory->srqc[number], MODEL_CONTEXT_SIZE);
	default:
		/* The rest say where tables and event queues lie, which the model knows. */
		return true;
	}
}

enum model_fault mailbox_accept(const struct hns_roce_post_mbox *post)
{
	u8 opcode = le32_get_bits(post->cmd_tag, POST_OPCODE);

	model.mailboxes_seen[opcode]++;
	if (!model.fault.count || model.fault.opcode != opcode)
		return FAULT_NONE;
	if (model.fault.skip) {
		model.fault.skip--;
		return FAULT_NONE;
	}
	model.fault.count--;
	return model.fault.kind;
}

void mailbox_run(const struct hns_roce_post_mbox *post, enum model_fault fault)
{
	u16 token = le32_get_bits(post->token_event_en, POST_TOKEN);
	u8 opcode = le32_get_bits(post->cmd_tag, POST_OPCODE);

	model.mailbox_succeeded = fault == FAULT_NONE && execute(post);
	if (!le32_get_bits(post->token_event_en, POST_EVENT) || fault == FAULT_TIMEOUT)
		return;
	if (opcode == HNS_ROCE_CMD_DESTROY_CQC && model.mailbox_succeeded)
		events_cq_destroyed(token);
	else
		events_mailbox_done(token, model.mailbox_succeeded);
}
