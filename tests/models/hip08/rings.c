// SPDX-License-Identifier: GPL-2.0
/* Reads requests and receives from the rings that the contexts point to. */
#include "datapath.h"

/* No SRQ has this many entries. */
#define NOT_POSTED cpu_to_le32(U32_MAX)

enum ring { RING_SEND, RING_SGE, RING_RECEIVE };

static void *ring_entry(const void *qp, enum ring which, u32 index)
{
	const struct {
		u8 hops, shift;
		u32 entry_size;
	} rings[] = {
		{ hr_reg_read(qp, QPC_SQ_HOP_NUM), hr_reg_read(qp, QPC_SQ_SHIFT), WQE_SIZE },
		{ hr_reg_read(qp, QPC_SGE_HOP_NUM), hr_reg_read(qp, QPC_SGE_SHIFT),
		  HNS_ROCE_SGE_SIZE },
		{ hr_reg_read(qp, QPC_RQ_HOP_NUM), hr_reg_read(qp, QPC_RQ_SHIFT),
		  HNS_ROCE_SGE_SIZE << hr_reg_read(qp, QPC_RQWS) },
	};
	struct buffer buffer = buffer_of(hr_reg_read(qp, QPC_WQE_SGE_BA_H),
					 hr_reg_read(qp, QPC_WQE_SGE_BA_L), rings[0].hops,
					 hr_reg_read(qp, QPC_WQE_SGE_BA_PG_SZ),
					 hr_reg_read(qp, QPC_WQE_SGE_BUF_PG_SZ));

	for (int i = 0; i < which; i++) {
		buffer_skip(&buffer, (u64)rings[i].entry_size << rings[i].shift);
		buffer.hops = rings[i + 1].hops;
	}
	return buffer_at(&buffer, index % BIT(rings[which].shift) * rings[which].entry_size);
}

static void read_sge_ring(const void *qp, const struct message *request, void *to, u32 count)
{
	const void *wqe = &request->wqe;
	u32 first = hr_reg_read(wqe, RC_SEND_WQE_MSG_START_SGE_IDX);

	for (u32 i = 0; i < count; i++)
		memcpy(to + i * HNS_ROCE_SGE_SIZE, ring_entry(qp, RING_SGE, first + i),
		       HNS_ROCE_SGE_SIZE);
}

static void read_inline(const void *qp, struct message *request, bool is_datagram)
{
	/* libhns spreads a datagram of up to eight bytes over these bytes of the request. */
	static const u8 places[] = { 6, 7, 15, 16, 17, 18, 20, 21 };
	u8 *to = request->data.inlined;
	const void *wqe = &request->wqe;

	request->length = min_t(u16, request->length, MODEL_MAX_INLINE);
	if (hr_reg_read(wqe, RC_SEND_WQE_INL_TYPE))
		read_sge_ring(qp, request, to, DIV_ROUND_UP(request->length, HNS_ROCE_SGE_SIZE));
	else if (!is_datagram)
		memcpy(to, request->wqe.entries, sizeof(request->wqe.entries));
	else
		for (int i = 0; i < ARRAY_SIZE(places); i++)
			to[i] = request->wqe.bytes[places[i]];
}

/* Reads the oldest request. The fields that are used here lie alike in RC's and UD's. */
void rings_read_request(u32 qpn, struct message *request)
{
	const void *qp = qp_context(qpn), *wqe = &request->wqe;
	bool is_datagram = hr_reg_read(qp, QPC_TST) == SERV_TYPE_UD;
	struct scatter *data = &request->data;
	u32 inside;

	memcpy(&request->wqe, ring_entry(qp, RING_SEND, hr_reg_read(qp, QPC_SQ_CONSUMER_IDX)),
	       WQE_SIZE);
	request->sender = qpn;
	request->opcode = hr_reg_read(wqe, RC_SEND_WQE_OPCODE);
	request->length = le32_to_cpu(request->wqe.rc.msg_len);
	data->pd = hr_reg_read(qp, QPC_PD);
	data->is_inline = hr_reg_read(wqe, RC_SEND_WQE_INLINE);
	data->count = 0;
	if (request->opcode == HNS_ROCE_V2_WQE_OP_FAST_REG_PMR)
		return;
	if (data->is_inline)
		return read_inline(qp, request, is_datagram);

	data->count = min_t(u32, hr_reg_read(wqe, RC_SEND_WQE_SGE_NUM), MODEL_MAX_SGES);
	inside = is_datagram ? 0 : min_t(u32, data->count, HNS_ROCE_SGE_IN_WQE);
	memcpy(data->entries, request->wqe.entries, inside * HNS_ROCE_SGE_SIZE);
	read_sge_ring(qp, request, data->entries + inside, data->count - inside);
}

static void read_receive(struct scatter *list, u32 pd, const void *wqe, u32 entries_shift)
{
	u32 room = min_t(u32, BIT(entries_shift), MODEL_MAX_SGES);

	list->pd = pd;
	list->is_inline = false;
	memcpy(list->entries, wqe, room * HNS_ROCE_SGE_SIZE);
	/* An entry that is empty, or has the mark for an invalid length, ends the list. */
	for (list->count = 0; list->count < room; list->count++)
		if (!(le32_to_cpu(list->entries[list->count].len) & ~HNS_ROCE_INVALID_SGE_LENGTH))
			break;
}

/* An SRQ's ring holds the numbers of its receives, which lie in a buffer of their own. */
static __le32 *srq_slot(const void *srq, u32 index)
{
	struct buffer ring = buffer_of(hr_reg_read(srq, SRQC_IDX_BT_BA_H),
				       hr_reg_read(srq, SRQC_IDX_BT_BA_L),
				       hr_reg_read(srq, SRQC_IDX_HOP_NUM),
				       hr_reg_read(srq, SRQC_IDX_BA_PG_SZ),
				       hr_reg_read(srq, SRQC_IDX_BUF_PG_SZ));

	return buffer_at(&ring, index % BIT(hr_reg_read(srq, SRQC_SHIFT)) * sizeof(__le32));
}

/* Without a record doorbell, the model can tell a post only by a mark that has gone. */
void rings_srq_created(u32 srqn)
{
	const void *srq = model.memory.srqc[srqn];

	for (u32 i = 0; i < BIT(hr_reg_read(srq, SRQC_SHIFT)); i++)
		*srq_slot(srq, i) = NOT_POSTED;
}

static u16 srq_producer(const void *srq)
{
	u16 consumer = hr_reg_read(srq, SRQC_CONSUMER_IDX), posted = 0;

	if (hr_reg_read(srq, SRQC_DB_RECORD_EN))
		return record_doorbell(hr_reg_read(srq, SRQC_DB_RECORD_ADDR_H),
				       hr_reg_read(srq, SRQC_DB_RECORD_ADDR_L));

	while (posted < BIT(hr_reg_read(srq, SRQC_SHIFT)) &&
	       READ_ONCE(*srq_slot(srq, consumer + posted)) != NOT_POSTED)
		posted++;
	return consumer + posted;
}

static int take_shared(u32 srqn, struct scatter *list)
{
	void *srq = model.memory.srqc[srqn % MODEL_OBJECTS];
	u16 consumer = hr_reg_read(srq, SRQC_CONSUMER_IDX), producer = srq_producer(srq);
	struct buffer receives = buffer_of(hr_reg_read(srq, SRQC_WQE_BT_BA_H),
					   hr_reg_read(srq, SRQC_WQE_BT_BA_L),
					   hr_reg_read(srq, SRQC_WQE_HOP_NUM),
					   hr_reg_read(srq, SRQC_WQE_BA_PG_SZ),
					   hr_reg_read(srq, SRQC_WQE_BUF_PG_SZ));
	u32 shift = hr_reg_read(srq, SRQC_RQWS), number;

	if (producer == consumer)
		return NOT_READY;

	number = le32_to_cpu(xchg(srq_slot(srq, consumer++), NOT_POSTED));
	number %= BIT(hr_reg_read(srq, SRQC_SHIFT));
	read_receive(list, hr_reg_read(srq, SRQC_PD),
		     buffer_at(&receives, number * HNS_ROCE_SGE_SIZE << shift), shift);
	hr_reg_write(srq, SRQC_PRODUCER_IDX, producer);
	hr_reg_write(srq, SRQC_CONSUMER_IDX, consumer);
	if ((u16)(producer - consumer) < hr_reg_read(srq, SRQC_LIMIT_WL)) {
		hr_reg_clear(srq, SRQC_LIMIT_WL);
		events_post(HNS_ROCE_EVENT_TYPE_SRQ_LIMIT_REACH, srqn);
	}
	return number;
}

/* Returns the index for the receive's completion, or NOT_READY. */
int rings_take_receive(u32 qpn, struct scatter *list)
{
	void *qp = qp_context(qpn);
	u16 consumer = hr_reg_read(qp, QPC_RQ_CONSUMER_IDX);

	if (hr_reg_read(qp, QPC_SRQ_EN))
		return take_shared(hr_reg_read(qp, QPC_SRQN), list);

	if (hr_reg_read(qp, QPC_RQ_PRODUCER_IDX) == consumer && hr_reg_read(qp, QPC_RQ_RECORD_EN))
		hr_reg_write(qp, QPC_RQ_PRODUCER_IDX,
			     record_doorbell(hr_reg_read(qp, QPC_RQ_DB_RECORD_ADDR_H),
					     hr_reg_read(qp, QPC_RQ_DB_RECORD_ADDR_L)));
	if (hr_reg_read(qp, QPC_RQ_PRODUCER_IDX) == consumer)
		return NOT_READY;

	read_receive(list, hr_reg_read(qp, QPC_PD), ring_entry(qp, RING_RECEIVE, consumer),
		     hr_reg_read(qp, QPC_RQWS));
	hr_reg_write(qp, QPC_RQ_CONSUMER_IDX, consumer + 1);
	return consumer;
}
