/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The raw records of rxe objects, as "rdma -r res show qp|mr|cq|srq" prints them.
 *
 * A record only grows: a later version appends fields and changes none, so read
 * the fields that its length covers. Fields mean what the attributes of the same
 * name mean. One that is not known is zero, and its bit in "valid" is clear.
 */
#ifndef _UAPI_RDMA_DFX_H
#define _UAPI_RDMA_DFX_H

#include <linux/types.h>

struct rdma_dfx_raw_header {
	__le16 version;
	__le16 type;	/* enum rdma_dfx_raw_type */
	__le32 length;	/* in bytes, with this header */
	__le32 number;	/* the QPN, or the device's mrn, cqn or srqn */
	__le32 valid;	/* the type's RDMA_DFX_*_HAS_* bits */
};

struct rdma_dfx_raw_ring {
	__le32 pi;
	__le32 ci;
	__le32 shift;
	__le32 buf_sz;	/* KiB */
};

/* "make generate" writes the lines from here, from the tables in rust/diag. */

#define RDMA_DFX_RAW_VERSION 2

enum rdma_dfx_raw_type {
	RDMA_DFX_RAW_QP = 1,
	RDMA_DFX_RAW_MR = 2,
	RDMA_DFX_RAW_CQ = 3,
	RDMA_DFX_RAW_SRQ = 4,
};

enum rdma_dfx_err_cause {
	RDMA_DFX_CAUSE_NONE = 0,
	RDMA_DFX_CAUSE_UNKNOWN = 1,
	RDMA_DFX_CAUSE_MODIFY = 2,
	RDMA_DFX_CAUSE_LINK_DOWN = 3,
	RDMA_DFX_CAUSE_RETRY_EXCEEDED = 4,
	RDMA_DFX_CAUSE_RNR_RETRY_EXCEEDED = 5,
	RDMA_DFX_CAUSE_LOCAL_PROTECTION = 6,
	RDMA_DFX_CAUSE_LOCAL_OPERATION = 7,
	RDMA_DFX_CAUSE_REMOTE_ACCESS = 8,
	RDMA_DFX_CAUSE_REMOTE_INVALID_REQUEST = 9,
	RDMA_DFX_CAUSE_REMOTE_OPERATION = 10,
	RDMA_DFX_CAUSE_BAD_RESPONSE = 11,
	RDMA_DFX_CAUSE_RKEY_UNKNOWN = 12,
	RDMA_DFX_CAUSE_RKEY_RANGE = 13,
	RDMA_DFX_CAUSE_RKEY_RIGHTS = 14,
	RDMA_DFX_CAUSE_LENGTH = 15,
	RDMA_DFX_CAUSE_INVALID_REQUEST = 16,
	RDMA_DFX_CAUSE_CQ_OVERFLOW = 17,
	RDMA_DFX_CAUSE_WQ_CATASTROPHIC = 18,
	RDMA_DFX_CAUSE_ACCESS_VIOLATION = 19,
	RDMA_DFX_CAUSE_XRCD_VIOLATION = 20,
	RDMA_DFX_CAUSE_INVALID_XRCETH = 21,
};

enum rdma_dfx_sq_wait {
	RDMA_DFX_WAIT_NONE = 0,
	RDMA_DFX_WAIT_ACK = 1,
	RDMA_DFX_WAIT_RNR = 2,
	RDMA_DFX_WAIT_FENCE = 3,
	RDMA_DFX_WAIT_RD_ATOMIC = 4,
	RDMA_DFX_WAIT_WINDOW = 5,
	RDMA_DFX_WAIT_BACKPRESSURE = 6,
	RDMA_DFX_WAIT_STATE = 7,
	RDMA_DFX_WAIT_DOORBELL = 8,
};

enum rdma_dfx_detail {
	RDMA_DFX_DETAIL_NEVER_ANSWERED = 1,
	RDMA_DFX_DETAIL_PEER_WENT_SILENT = 2,
	RDMA_DFX_DETAIL_PEER_NOT_READY = 3,
	RDMA_DFX_DETAIL_PSN_MISMATCH = 4,
	RDMA_DFX_DETAIL_LARGER_THAN_ACKED = 5,
	RDMA_DFX_DETAIL_ANSWERED_LATE = 6,
	RDMA_DFX_DETAIL_READ_RESPONSE_FAILED = 7,
	RDMA_DFX_DETAIL_LKEY_UNKNOWN = 8,
	RDMA_DFX_DETAIL_LKEY_RANGE = 9,
	RDMA_DFX_DETAIL_LKEY_RIGHTS = 10,
	RDMA_DFX_DETAIL_OTHER_PD = 11,
	RDMA_DFX_DETAIL_PAGE_FAULT = 12,
	RDMA_DFX_DETAIL_SGID_REMOVED = 13,
	RDMA_DFX_DETAIL_EXCEEDS_LINK_MTU = 14,
	RDMA_DFX_DETAIL_NO_ROUTE = 15,
	RDMA_DFX_DETAIL_TX_REFUSED = 16,
	RDMA_DFX_DETAIL_BAD_BIND = 17,
	RDMA_DFX_DETAIL_BAD_INVALIDATE = 18,
	RDMA_DFX_DETAIL_MTU_MISMATCH = 19,
	RDMA_DFX_DETAIL_RECV_TOO_SHORT = 20,
	RDMA_DFX_DETAIL_QP_ACCESS = 21,
	RDMA_DFX_DETAIL_MISALIGNED = 22,
	RDMA_DFX_DETAIL_TOO_MANY_READS = 23,
	RDMA_DFX_DETAIL_OUT_OF_ORDER = 24,
	RDMA_DFX_DETAIL_CM_REJECTED = 25,
	RDMA_DFX_DETAIL_CM_DISCONNECTED = 26,
};

enum rdma_dfx_wr_opcode {
	RDMA_DFX_WR_RDMA_WRITE = 0,
	RDMA_DFX_WR_RDMA_WRITE_WITH_IMM = 1,
	RDMA_DFX_WR_SEND = 2,
	RDMA_DFX_WR_SEND_WITH_IMM = 3,
	RDMA_DFX_WR_RDMA_READ = 4,
	RDMA_DFX_WR_ATOMIC_CMP_AND_SWP = 5,
	RDMA_DFX_WR_ATOMIC_FETCH_AND_ADD = 6,
	RDMA_DFX_WR_LOCAL_INV = 7,
	RDMA_DFX_WR_BIND_MW = 8,
	RDMA_DFX_WR_SEND_WITH_INV = 9,
	RDMA_DFX_WR_RDMA_READ_WITH_INV = 11,
	RDMA_DFX_WR_FLUSH = 14,
	RDMA_DFX_WR_ATOMIC_WRITE = 15,
	RDMA_DFX_WR_REG_MR = 32,
	RDMA_DFX_WR_RECV = 128,
};

enum rdma_dfx_drop_reason {
	RDMA_DFX_DROP_NO_QP = 1,
	RDMA_DFX_DROP_QP_STATE = 2,
	RDMA_DFX_DROP_QKEY = 3,
	RDMA_DFX_DROP_ADDRESS = 4,
	RDMA_DFX_DROP_ICRC = 5,
	RDMA_DFX_DROP_MALFORMED = 6,
	RDMA_DFX_DROP_NO_RECV = 7,
	RDMA_DFX_DROP_TOO_LONG = 8,
	RDMA_DFX_DROP_ACCESS = 9,
	RDMA_DFX_DROP_SEQUENCE = 10,
};

enum rdma_dfx_mr_status {
	RDMA_DFX_MR_INVALID = 0,
	RDMA_DFX_MR_FREE = 1,
	RDMA_DFX_MR_VALID = 2,
};

enum rdma_dfx_raw_qp_valid {
	RDMA_DFX_QP_HAS_RQ = 1 << 0,
	RDMA_DFX_QP_HAS_SRQ = 1 << 1,
	RDMA_DFX_QP_HAS_MTU = 1 << 2,
	RDMA_DFX_QP_HAS_PATH = 1 << 3,
	RDMA_DFX_QP_HAS_REQ_PSN = 1 << 4,
	RDMA_DFX_QP_HAS_RETRIES = 1 << 5,
	RDMA_DFX_QP_HAS_CAUSE = 1 << 6,
	RDMA_DFX_QP_HAS_TRAFFIC = 1 << 7,
	RDMA_DFX_QP_HAS_SIZES = 1 << 8,
	RDMA_DFX_QP_HAS_RQ_SIZE = 1 << 9,
	RDMA_DFX_QP_HAS_CQ_IDS = 1 << 10,
	RDMA_DFX_QP_HAS_SRQ_ID = 1 << 11,
	RDMA_DFX_QP_HAS_VID = 1 << 12,
	RDMA_DFX_QP_HAS_ACCESS = 1 << 13,
	RDMA_DFX_QP_HAS_RD_ATOMIC = 1 << 14,
	RDMA_DFX_QP_HAS_RESPONDER = 1 << 15,
	RDMA_DFX_QP_HAS_HEARD = 1 << 16,
	RDMA_DFX_QP_HAS_RTT = 1 << 17,
	RDMA_DFX_QP_HAS_WATCHED = 1 << 18,
	RDMA_DFX_QP_HAS_WAIT_DETAIL = 1 << 19,
	RDMA_DFX_QP_HAS_ERR_DETAIL = 1 << 20,
	RDMA_DFX_QP_HAS_ERR_TIME = 1 << 21,
	RDMA_DFX_QP_HAS_ERR_RKEY = 1 << 22,
	RDMA_DFX_QP_HAS_ERR_LKEY = 1 << 23,
	RDMA_DFX_QP_HAS_ERR_VA = 1 << 24,
	RDMA_DFX_QP_HAS_ERR_LEN = 1 << 25,
	RDMA_DFX_QP_HAS_WR = 1 << 26,
	RDMA_DFX_QP_HAS_WR_ID = 1 << 27,
	RDMA_DFX_QP_HAS_DROP_REASON = 1 << 28,
};

struct rdma_dfx_raw_qp {
	struct rdma_dfx_raw_header header;
	__le32 qp_type;			/* enum ib_qp_type */
	__le32 state;			/* enum ib_qp_state */
	__le32 tx_cqn;
	__le32 rx_cqn;
	struct rdma_dfx_raw_ring sq;
	struct rdma_dfx_raw_ring rq;	/* RDMA_DFX_QP_HAS_RQ */
	__le32 srqn;			/* RDMA_DFX_QP_HAS_SRQ */
	__le32 mtu;			/* RDMA_DFX_QP_HAS_MTU */
	__le32 dest_qpn;		/* RDMA_DFX_QP_HAS_PATH */
	__le32 resp_psn;		/* RDMA_DFX_QP_HAS_PATH */
	__le32 sgid_idx;		/* RDMA_DFX_QP_HAS_PATH */
	__u8 sgid[16];			/* RDMA_DFX_QP_HAS_PATH */
	__u8 dgid[16];			/* RDMA_DFX_QP_HAS_PATH */
	__le32 req_psn;			/* RDMA_DFX_QP_HAS_REQ_PSN */
	__le32 unacked_psn;		/* RDMA_DFX_QP_HAS_RETRIES */
	__le32 ack_timeout;		/* RDMA_DFX_QP_HAS_RETRIES */
	__le32 retry_cnt;		/* RDMA_DFX_QP_HAS_RETRIES */
	__le32 rnr_cnt;			/* RDMA_DFX_QP_HAS_RETRIES */
	__le32 err_cause;		/* RDMA_DFX_QP_HAS_CAUSE, enum rdma_dfx_err_cause */
	__le32 sq_wait;			/* RDMA_DFX_QP_HAS_TRAFFIC, enum rdma_dfx_sq_wait */
	__le64 idle_ms;			/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 tx_pkts;			/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 tx_bytes;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 rx_pkts;			/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 rx_bytes;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 retrans_pkts;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 rnr_naks_rcvd;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 rnr_naks_sent;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 seq_naks_rcvd;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 seq_naks_sent;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 error_cqes;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 flushed_cqes;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 rx_dropped;		/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 err_va;			/* RDMA_DFX_QP_HAS_ERR_VA */
	__le64 err_len;			/* RDMA_DFX_QP_HAS_ERR_LEN */
	__le64 err_ms;			/* RDMA_DFX_QP_HAS_ERR_TIME */
	__le64 err_order;		/* RDMA_DFX_QP_HAS_ERR_TIME */
	__le64 wr_len;			/* RDMA_DFX_QP_HAS_WR */
	__le64 wr_id;			/* RDMA_DFX_QP_HAS_WR_ID */
	__le64 heard_ms;		/* RDMA_DFX_QP_HAS_HEARD */
	__le64 watched_ms;		/* RDMA_DFX_QP_HAS_WATCHED */
	__le32 tx_cq_id;		/* RDMA_DFX_QP_HAS_CQ_IDS */
	__le32 rx_cq_id;		/* RDMA_DFX_QP_HAS_CQ_IDS */
	__le32 srq_id;			/* RDMA_DFX_QP_HAS_SRQ_ID */
	__le32 sq_size;			/* RDMA_DFX_QP_HAS_SIZES */
	__le32 rq_size;			/* RDMA_DFX_QP_HAS_RQ_SIZE */
	__le32 max_inline;		/* RDMA_DFX_QP_HAS_SIZES */
	__le32 sq_max_sge;		/* RDMA_DFX_QP_HAS_SIZES */
	__le32 access;			/* RDMA_DFX_QP_HAS_ACCESS */
	__le32 max_rd_atomic;		/* RDMA_DFX_QP_HAS_RD_ATOMIC */
	__le32 max_dest_rd_atomic;	/* RDMA_DFX_QP_HAS_RESPONDER */
	__le32 min_rnr_timer;		/* RDMA_DFX_QP_HAS_RESPONDER */
	__le32 vid;			/* RDMA_DFX_QP_HAS_VID */
	__le32 err_detail;		/* RDMA_DFX_QP_HAS_ERR_DETAIL, enum rdma_dfx_detail */
	__le32 err_rkey;		/* RDMA_DFX_QP_HAS_ERR_RKEY */
	__le32 err_lkey;		/* RDMA_DFX_QP_HAS_ERR_LKEY */
	__le32 wait_detail;		/* RDMA_DFX_QP_HAS_WAIT_DETAIL, enum rdma_dfx_detail */
	__le32 wr_opcode;		/* RDMA_DFX_QP_HAS_WR, enum rdma_dfx_wr_opcode */
	__le32 rtt_us;			/* RDMA_DFX_QP_HAS_RTT */
	__le32 drop_reason;		/* RDMA_DFX_QP_HAS_DROP_REASON, enum rdma_dfx_drop_reason */
	__le32 reserved;
};

enum rdma_dfx_raw_mr_valid {
	RDMA_DFX_MR_HAS_IOVA = 1 << 0,
};

struct rdma_dfx_raw_mr {
	struct rdma_dfx_raw_header header;
	__le32 status;			/* enum rdma_dfx_mr_status */
	__le32 lkey;
	__le32 access;			/* enum ib_uverbs_access_flags */
	__le32 mws;
	__le64 len;
	__le64 size;
	__le64 iova;			/* RDMA_DFX_MR_HAS_IOVA */
};

enum rdma_dfx_raw_cq_valid {
	RDMA_DFX_CQ_HAS_OVERFLOWS = 1 << 0,
};

struct rdma_dfx_raw_cq {
	struct rdma_dfx_raw_header header;
	struct rdma_dfx_raw_ring cq;
	__le32 armed;
	__le32 reserved;
	__le64 overflows;		/* RDMA_DFX_CQ_HAS_OVERFLOWS */
};

struct rdma_dfx_raw_srq {
	struct rdma_dfx_raw_header header;
	struct rdma_dfx_raw_ring srq;
	__le32 srq_limit;
	__le32 reserved;
};

/* "make generate" writes the lines up to here. */

#endif /* _UAPI_RDMA_DFX_H */
