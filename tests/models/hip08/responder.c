// SPDX-License-Identifier: GPL-2.0
/* What a QP does with a request from its peer. */
#include "datapath.h"

/* model.lock guards it. It is too large for the stack. */
static struct scatter target;

static int refuse_as_invalid(u32 qpn)
{
	fail_with_event(qpn, HNS_ROCE_EVENT_TYPE_INV_REQ_LOCAL_WQ_ERROR);
	return HNS_ROCE_CQE_V2_REMOTE_INVAL_REQ_ERR;
}

static u8 receive_opcode(u8 request)
{
	switch (request) {
	case HNS_ROCE_V2_WQE_OP_SEND_WITH_INV:
		return HNS_ROCE_V2_OPCODE_SEND_WITH_INV;
	case HNS_ROCE_V2_WQE_OP_SEND_WITH_IMM:
		return HNS_ROCE_V2_OPCODE_SEND_WITH_IMM;
	case HNS_ROCE_V2_WQE_OP_RDMA_WRITE_WITH_IMM:
		return HNS_ROCE_V2_OPCODE_RDMA_WRITE_IMM;
	default:
		return HNS_ROCE_V2_OPCODE_SEND;
	}
}

static void describe(struct hns_roce_v2_cqe *cqe, const struct message *request, u32 length)
{
	hr_reg_write(cqe, CQE_OPCODE, receive_opcode(request->opcode));
	hr_reg_write(cqe, CQE_RMT_QPN, request->sender);
	cqe->immtdata = request->wqe.rc.immtdata;
	cqe->byte_cnt = cpu_to_le32(length);
}

/* Puts a send into the next receive. A datagram has a @grh, which goes first. */
int deliver(u32 qpn, const struct message *request, const void *grh, struct hns_roce_v2_cqe *cqe)
{
	int index = rings_take_receive(qpn, &target);
	u32 header = grh ? GRH_SIZE : 0;
	const void *qp = qp_context(qpn);

	if (index < 0)
		return index;

	describe(cqe, request, header + request->length);
	if (scatter_length(&target) < (u64)header + request->length) {
		complete_receive(qpn, index, cqe, HNS_ROCE_CQE_V2_LOCAL_LENGTH_ERR);
		return HNS_ROCE_CQE_V2_REMOTE_INVAL_REQ_ERR;
	}
	if (!scatter_allows(&target, RIGHT_LOCAL_WRITE)) {
		complete_receive(qpn, index, cqe, HNS_ROCE_CQE_V2_LOCAL_PROT_ERR);
		return HNS_ROCE_CQE_V2_REMOTE_OP_ERR;
	}
	if (request->opcode == HNS_ROCE_V2_WQE_OP_SEND_WITH_INV &&
	    !mr_invalidate(hr_reg_read(qp, QPC_PD), le32_to_cpu(request->wqe.rc.inv_key))) {
		complete_receive(qpn, index, cqe, HNS_ROCE_CQE_V2_REMOTE_INVAL_REQ_ERR);
		return HNS_ROCE_CQE_V2_REMOTE_INVAL_REQ_ERR;
	}
	scatter_write(&target, 0, grh, header);
	scatter_copy(&target, header, &request->data, request->length);
	complete_receive(qpn, index, cqe, HNS_ROCE_CQE_V2_SUCCESS);
	return HNS_ROCE_CQE_V2_SUCCESS;
}

/* Makes `target` the memory that the request names. Returns the refusal, if there is one. */
static int aim(u32 qpn, const struct message *request, bool qp_allows, enum right right)
{
	const void *qp = qp_context(qpn);

	if (!qp_allows)
		return refuse_as_invalid(qpn);

	target.pd = hr_reg_read(qp, QPC_PD);
	target.is_inline = false;
	/* The key of an empty request is not looked at. */
	target.count = request->length > 0;
	target.entries[0].len = cpu_to_le32(request->length);
	target.entries[0].lkey = request->wqe.rc.rkey;
	target.entries[0].addr = request->wqe.rc.va;
	if (scatter_allows(&target, right))
		return HNS_ROCE_CQE_V2_SUCCESS;

	fail_with_event(qpn, HNS_ROCE_EVENT_TYPE_LOCAL_WQ_ACCESS_ERROR);
	return HNS_ROCE_CQE_V2_REMOTE_ACCESS_ERR;
}

static int take_write(u32 qpn, const struct message *request)
{
	const void *qp = qp_context(qpn);
	int answer = aim(qpn, request, hr_reg_read(qp, QPC_RWE), RIGHT_WRITE), index;
	struct hns_roce_v2_cqe cqe = {};

	if (answer)
		return answer;

	scatter_copy(&target, 0, &request->data, request->length);
	if (request->opcode == HNS_ROCE_V2_WQE_OP_RDMA_WRITE)
		return HNS_ROCE_CQE_V2_SUCCESS;

	index = rings_take_receive(qpn, &target);
	if (index < 0)
		return index;
	describe(&cqe, request, request->length);
	complete_receive(qpn, index, &cqe, HNS_ROCE_CQE_V2_SUCCESS);
	return HNS_ROCE_CQE_V2_SUCCESS;
}

static int take_read(u32 qpn, const struct message *request)
{
	const void *qp = qp_context(qpn);
	int answer = aim(qpn, request, hr_reg_read(qp, QPC_RRE), RIGHT_READ);

	if (!answer)
		scatter_copy(&request->data, 0, &target, request->length);
	return answer;
}

static int take_atomic(u32 qpn, const struct message *request)
{
	const struct hns_roce_wqe_atomic_seg *operands = (const void *)&request->wqe.entries[1];
	u64 old, new = le64_to_cpu(operands->fetchadd_swap_data);
	const void *qp = qp_context(qpn);
	int answer;

	if (request->length != sizeof(old) || le64_to_cpu(request->wqe.rc.va) % sizeof(old))
		return refuse_as_invalid(qpn);
	answer = aim(qpn, request, hr_reg_read(qp, QPC_ATE), RIGHT_ATOMIC);
	if (answer)
		return answer;

	scatter_read(&target, 0, &old, sizeof(old));
	if (request->opcode == HNS_ROCE_V2_WQE_OP_ATOM_FETCH_AND_ADD)
		new += old;
	else if (old != le64_to_cpu(operands->cmp_data))
		new = old;
	scatter_write(&target, 0, &new, sizeof(new));
	scatter_write(&request->data, 0, &old, sizeof(old));
	return HNS_ROCE_CQE_V2_SUCCESS;
}

/* Carries out an RC request that has come in sequence. */
int respond(u32 qpn, const struct message *request)
{
	u32 ours = qp_mtu(qp_context(qpn)), theirs = qp_mtu(qp_context(request->sender));
	struct hns_roce_v2_cqe cqe = {};

	if (ours != theirs && request->length > min(ours, theirs))
		return refuse_as_invalid(qpn);

	switch (request->opcode) {
	case HNS_ROCE_V2_WQE_OP_RDMA_WRITE:
	case HNS_ROCE_V2_WQE_OP_RDMA_WRITE_WITH_IMM:
		return take_write(qpn, request);
	case HNS_ROCE_V2_WQE_OP_RDMA_READ:
		return take_read(qpn, request);
	case HNS_ROCE_V2_WQE_OP_ATOM_CMP_AND_SWAP:
	case HNS_ROCE_V2_WQE_OP_ATOM_FETCH_AND_ADD:
		return take_atomic(qpn, request);
	default:
		return deliver(qpn, request, NULL, &cqe);
	}
}
