// SPDX-License-Identifier: GPL-2.0
/* Works through a send queue, one request at a time, and tries again until its retries run out. */
#include "datapath.h"

#define ACK_TIMEOUT_UNIT_NS	4096ULL
#define RNR_UNIT_NS		(10ULL * NSEC_PER_USEC)
#define RNR_FOR_EVER		7

/* model.lock guards it. It is too large for the stack. */
static struct message request;

static ktime_t ack_deadline(const void *qp)
{
	int exponent = hr_reg_read(qp, QPC_AT);

	if (model_is_hip08())
		exponent -= HNS_ROCE_V2_QP_ACK_TIMEOUT_OFS_HIP08;
	return exponent > 0 ? ktime_get() + (ACK_TIMEOUT_UNIT_NS << exponent) : KTIME_MAX;
}

/* The pauses go 1, 2, 3, 4, 6, 8, 12 and so on, and code 0 comes last. */
static ktime_t rnr_deadline(const void *peer)
{
	u32 code = hr_reg_read(peer, QPC_MIN_RNR_TIME) ?: 32;

	return ktime_get() + RNR_UNIT_NS * (code == 1 ? 1 : (2 + code % 2) << (code / 2 - 1));
}

static int check_locally(bool is_datagram)
{
	bool fetches = request.opcode >= HNS_ROCE_V2_WQE_OP_RDMA_READ;
	const struct scatter *data = &request.data;

	if (request.opcode > HNS_ROCE_V2_WQE_OP_ATOM_FETCH_AND_ADD || (fetches && data->is_inline))
		return HNS_ROCE_CQE_V2_LOCAL_QP_OP_ERR;
	if ((!data->is_inline && scatter_length(data) != request.length) ||
	    request.length > (is_datagram ? ib_mtu_enum_to_int(IB_MTU_4096) : SZ_2G))
		return HNS_ROCE_CQE_V2_LOCAL_LENGTH_ERR;
	if (!scatter_allows(data, fetches ? RIGHT_LOCAL_WRITE : RIGHT_NONE))
		return HNS_ROCE_CQE_V2_LOCAL_PROT_ERR;
	return HNS_ROCE_CQE_V2_SUCCESS;
}

static bool peer_expects(const struct hns_roce_v2_qp_context *qp, u32 psn)
{
	u32 peer_qpn = hr_reg_read(qp, QPC_DQPN);
	const void *peer = qp_context(peer_qpn);

	/* LBI is set on the QPs through which hip08's driver talks to itself. */
	return (hr_reg_read(qp, QPC_LBI) || addresses_reach(qp->dgid)) &&
	       peer_qpn < MODEL_OBJECTS && qp_takes_requests(peer, hr_reg_read(qp, QPC_TST)) &&
	       hr_reg_read(peer, QPC_DQPN) == request.sender &&
	       hr_reg_read(peer, QPC_RX_REQ_EPSN) == psn;
}

static int send_reliably(void *qp)
{
	u32 first = hr_reg_read(qp, QPC_RX_ACK_EPSN), peer_qpn = hr_reg_read(qp, QPC_DQPN);
	u32 next = (first + (DIV_ROUND_UP(request.length, qp_mtu(qp)) ?: 1)) & PSN_MASK;
	void *peer = qp_context(peer_qpn);
	int answer;

	hr_reg_write(qp, QPC_SQ_CUR_PSN, next);
	if (hr_reg_read(qp, QPC_TST) != SERV_TYPE_RC || !peer_expects(qp, first))
		return NO_ANSWER;

	answer = respond(peer_qpn, &request);
	if (answer == HNS_ROCE_CQE_V2_SUCCESS) {
		hr_reg_write(peer, QPC_RX_REQ_EPSN, next);
		hr_reg_write(qp, QPC_RX_ACK_EPSN, next);
		hr_reg_write(qp, QPC_RETRY_CNT, hr_reg_read(qp, QPC_RETRY_NUM_INIT));
		hr_reg_write(qp, QPC_RNR_CNT, hr_reg_read(qp, QPC_RNR_NUM_INIT));
	}
	return answer;
}

static int attempt(void *qp)
{
	bool is_datagram = hr_reg_read(qp, QPC_TST) == SERV_TYPE_UD;
	u32 psn = hr_reg_read(qp, QPC_SQ_CUR_PSN);
	int status;

	if (request.opcode == HNS_ROCE_V2_WQE_OP_FAST_REG_PMR)
		return mr_register(request.data.pd, &request) ? HNS_ROCE_CQE_V2_SUCCESS :
								HNS_ROCE_CQE_V2_MW_BIND_ERR;
	status = check_locally(is_datagram);
	if (status)
		return status;
	if (!is_datagram)
		return send_reliably(qp);

	hr_reg_write(qp, QPC_SQ_CUR_PSN, psn + 1);
	datagram_send(&request);
	return HNS_ROCE_CQE_V2_SUCCESS;
}

/* Returns the request's status, or a negative number if it has to wait. */
static int attempt_with_retries(void *qp, struct model_sender *sender)
{
	u32 retries = hr_reg_read(qp, QPC_RETRY_CNT), rnr_retries = hr_reg_read(qp, QPC_RNR_CNT);
	int answer;

	if (sender->is_unanswered && !retries)
		return HNS_ROCE_CQE_V2_TRANSPORT_RETRY_EXC_ERR;
	if (sender->is_unanswered)
		hr_reg_write(qp, QPC_RETRY_CNT, retries - 1);

	answer = attempt(qp);
	sender->is_unanswered = answer == NO_ANSWER;
	if (answer == NO_ANSWER)
		sender->due = ack_deadline(qp);
	if (answer != NOT_READY)
		return answer;

	if (!rnr_retries)
		return HNS_ROCE_CQE_V2_RNR_RETRY_EXC_ERR;
	if (rnr_retries != RNR_FOR_EVER)
		hr_reg_write(qp, QPC_RNR_CNT, rnr_retries - 1);
	sender->due = rnr_deadline(qp_context(hr_reg_read(qp, QPC_DQPN)));
	return answer;
}

/* Returns whether the oldest request of a QP that has one is done. */
bool requester_step(u32 qpn)
{
	struct model_sender *sender = &model.memory.senders[qpn];
	const void *wqe = &request.wqe;
	void *qp = qp_context(qpn);
	u16 index = hr_reg_read(qp, QPC_SQ_CONSUMER_IDX);
	int status;

	if (ktime_before(ktime_get(), sender->due))
		return false;

	rings_read_request(qpn, &request);
	status = attempt_with_retries(qp, sender);
	if (status < 0)
		return false;

	hr_reg_write(qp, QPC_SQ_CONSUMER_IDX, index + 1);
	if (status || hr_reg_read(wqe, RC_SEND_WQE_CQE) ||
	    hr_reg_read(qp, QPC_SIG_TYPE) == IB_SIGNAL_ALL_WR)
		complete_send(qpn, request.opcode, request.length, status);
	return true;
}
