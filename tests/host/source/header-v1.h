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

#define RDMA_DFX_RAW_VERSION 1

enum rdma_dfx_raw_type {
	RDMA_DFX_RAW_QP = 1,
	RDMA_DFX_RAW_MR = 2,
	RDMA_DFX_RAW_CQ = 3,
	RDMA_DFX_RAW_SRQ = 4,
};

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

enum rdma_dfx_sq_wait {
	RDMA_DFX_WAIT_NONE = 0,
	RDMA_DFX_WAIT_ACK = 1,
	RDMA_DFX_WAIT_RNR = 2,
	RDMA_DFX_WAIT_FENCE = 3,
	RDMA_DFX_WAIT_RD_ATOMIC = 4,
	RDMA_DFX_WAIT_WINDOW = 5,
	RDMA_DFX_WAIT_BACKPRESSURE = 6,
	RDMA_DFX_WAIT_STATE = 7,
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
};

/* Each bit covers the fields from the one that names it to the next such. */
enum rdma_dfx_raw_qp_valid {
	RDMA_DFX_QP_HAS_RQ = 1 << 0,
	RDMA_DFX_QP_HAS_SRQ = 1 << 1,
	RDMA_DFX_QP_HAS_MTU = 1 << 2,
	RDMA_DFX_QP_HAS_PATH = 1 << 3,
	RDMA_DFX_QP_HAS_REQ_PSN = 1 << 4,
	RDMA_DFX_QP_HAS_RETRIES = 1 << 5,
	RDMA_DFX_QP_HAS_CAUSE = 1 << 6,
	RDMA_DFX_QP_HAS_TRAFFIC = 1 << 7,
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
	__le32 resp_psn;
	__le32 sgid_idx;
	__u8 sgid[16];
	__u8 dgid[16];
	__le32 req_psn;			/* RDMA_DFX_QP_HAS_REQ_PSN */
	__le32 unacked_psn;		/* RDMA_DFX_QP_HAS_RETRIES */
	__le32 ack_timeout;
	__le32 retry_cnt;
	__le32 rnr_cnt;
	__le32 err_cause;		/* RDMA_DFX_QP_HAS_CAUSE */
	__le32 sq_wait;			/* RDMA_DFX_QP_HAS_TRAFFIC */
	__le64 idle_ms;
	__le64 tx_pkts;
	__le64 tx_bytes;
	__le64 rx_pkts;
	__le64 rx_bytes;
	__le64 retrans_pkts;
	__le64 rnr_naks_rcvd;
	__le64 rnr_naks_sent;
	__le64 seq_naks_rcvd;
	__le64 seq_naks_sent;
	__le64 error_cqes;
	__le64 flushed_cqes;
};

enum rdma_dfx_mr_status {
	RDMA_DFX_MR_INVALID = 0,
	RDMA_DFX_MR_FREE = 1,
	RDMA_DFX_MR_VALID = 2,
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

#endif /* _UAPI_RDMA_DFX_H */
