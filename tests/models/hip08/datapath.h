/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts that move data share. Every function here needs model.lock. */
#ifndef HIP08_DATAPATH_H
#define HIP08_DATAPATH_H

#include "model.h"

#define GRH_SIZE	40
#define PSN_MASK	GENMASK(23, 0)
#define WQE_SIZE	64

/* A responder answers with the status of the requester's completion, or with one of these. */
#define NO_ANSWER	(-1)
#define NOT_READY	(-2)

/* Host memory behind @hops levels of tables, which hold the addresses of its pages. */
struct buffer {
	u64 root;
	u8 hops;
	u8 table_shift;
	u8 page_shift;
};

enum right { RIGHT_NONE, RIGHT_LOCAL_WRITE, RIGHT_READ, RIGHT_WRITE, RIGHT_ATOMIC };

/* Where a message's bytes are: in @inlined, or in the MRs that the entries name. */
struct scatter {
	u32 pd;
	u32 count;
	struct hns_roce_v2_wqe_data_seg entries[MODEL_MAX_SGES];
	bool is_inline;
	u8 inlined[MODEL_MAX_INLINE];
};

/* A request of a send queue. The model has no packets, and hands it over whole. */
struct message {
	union {
		struct {
			struct hns_roce_v2_rc_send_wqe rc;
			struct hns_roce_v2_wqe_data_seg entries[HNS_ROCE_SGE_IN_WQE];
		};
		struct hns_roce_v2_ud_send_wqe ud;
		u8 bytes[WQE_SIZE];
	} wqe;
	u32 sender;
	u8 opcode;
	u32 length;
	struct scatter data;
};

static inline void *qp_context(u32 qpn)
{
	return model.memory.qpc[qpn % MODEL_OBJECTS];
}

static inline bool qp_takes_requests(const void *qp, int type)
{
	u32 state = hr_reg_read(qp, QPC_QP_ST);

	return hr_reg_read(qp, QPC_TST) == type &&
	       (state == HNS_ROCE_QP_ST_RTR || state == HNS_ROCE_QP_ST_RTS);
}

static inline u32 qp_mtu(const void *qp)
{
	return 128 << hr_reg_read(qp, QPC_MTU);
}

/* memory.c */
struct buffer buffer_of(u32 root_high, u32 root_low, u8 hops, u8 table_size, u8 page_size);
void buffer_skip(struct buffer *buffer, u64 size);
void *buffer_at(const struct buffer *buffer, u64 offset);
u32 record_doorbell(u32 address_high, u32 address_low);
bool scatter_allows(const struct scatter *list, enum right right);
u64 scatter_length(const struct scatter *list);
void scatter_read(const struct scatter *list, u64 offset, void *to, u32 size);
void scatter_write(const struct scatter *list, u64 offset, const void *from, u32 size);
void scatter_copy(const struct scatter *to, u64 offset, const struct scatter *from, u32 size);
bool mr_register(u32 pd, const struct message *request);
bool mr_invalidate(u32 pd, u32 key);

/* rings.c */
void rings_read_request(u32 qpn, struct message *request);
int rings_take_receive(u32 qpn, struct scatter *list);

/* completions.c */
void complete_send(u32 qpn, u8 opcode, u32 length, u8 status);
void complete_receive(u32 qpn, u16 index, struct hns_roce_v2_cqe *cqe, u8 status);
void fail_with_event(u32 qpn, u8 type);

/* responder.c and datagram.c */
int respond(u32 qpn, const struct message *request);
int deliver(u32 qpn, const struct message *request, const void *grh, struct hns_roce_v2_cqe *cqe);
void datagram_send(const struct message *request);

#endif
