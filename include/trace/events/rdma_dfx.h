/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdma_dfx

#if !defined(_TRACE_RDMA_DFX_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDMA_DFX_H

#include <linux/tracepoint.h>

/* Literal numbers, all fixed by an ABI: trace-cmd cannot evaluate an enum's names. */

#define dfx_show_qp_type(type) __print_symbolic(type, \
	{ 0, "SMI" }, { 1, "GSI" }, { 2, "RC" }, { 3, "UC" }, { 4, "UD" }, \
	{ 8, "RAW_PACKET" }, { 9, "XRC_INI" }, { 10, "XRC_TGT" }, { 255, "DRIVER" })

#define dfx_show_qp_state(state) __print_symbolic(state, \
	{ 0, "RESET" }, { 1, "INIT" }, { 2, "RTR" }, { 3, "RTS" }, \
	{ 4, "SQD" }, { 5, "SQE" }, { 6, "ERR" }, { 7, "UNKNOWN" })

#define dfx_show_access(access) __print_flags(access, "|", \
	{ 0x01, "LOCAL_WRITE" }, { 0x02, "REMOTE_WRITE" }, { 0x04, "REMOTE_READ" }, \
	{ 0x08, "REMOTE_ATOMIC" }, { 0x10, "MW_BIND" }, { 0x20, "ZERO_BASED" }, \
	{ 0x40, "ON_DEMAND" }, { 0x80, "HUGETLB" }, { 0x100, "FLUSH_GLOBAL" }, \
	{ 0x200, "FLUSH_PERSISTENT" }, { 0x100000, "RELAXED_ORDERING" })

#define dfx_show_rereg(changed) __print_flags(changed, "|", \
	{ 0x1, "TRANS" }, { 0x2, "PD" }, { 0x4, "ACCESS" })

#define dfx_show_status(status) __print_symbolic(status, \
	{ 1, "LOC_LEN_ERR" }, { 2, "LOC_QP_OP_ERR" }, { 3, "LOC_EEC_OP_ERR" }, \
	{ 4, "LOC_PROT_ERR" }, { 5, "WR_FLUSH_ERR" }, { 6, "MW_BIND_ERR" }, \
	{ 7, "BAD_RESP_ERR" }, { 8, "LOC_ACCESS_ERR" }, { 9, "REM_INV_REQ_ERR" }, \
	{ 10, "REM_ACCESS_ERR" }, { 11, "REM_OP_ERR" }, { 12, "RETRY_EXC_ERR" }, \
	{ 13, "RNR_RETRY_EXC_ERR" }, { 14, "LOC_RDD_VIOL_ERR" }, { 15, "REM_INV_RD_REQ_ERR" }, \
	{ 16, "REM_ABORT_ERR" }, { 17, "INV_EECN_ERR" }, { 18, "INV_EEC_STATE_ERR" }, \
	{ 19, "FATAL_ERR" }, { 20, "RESP_TIMEOUT_ERR" }, { 21, "GENERAL_ERR" })

#define dfx_show_opcode(opcode) __print_symbolic(opcode, \
	{ 0x00, "RC_SEND_FIRST" }, { 0x01, "RC_SEND_MIDDLE" }, \
	{ 0x02, "RC_SEND_LAST" }, { 0x03, "RC_SEND_LAST_IMM" }, \
	{ 0x04, "RC_SEND_ONLY" }, { 0x05, "RC_SEND_ONLY_IMM" }, \
	{ 0x06, "RC_WRITE_FIRST" }, { 0x07, "RC_WRITE_MIDDLE" }, \
	{ 0x08, "RC_WRITE_LAST" }, { 0x09, "RC_WRITE_LAST_IMM" }, \
	{ 0x0a, "RC_WRITE_ONLY" }, { 0x0b, "RC_WRITE_ONLY_IMM" }, \
	{ 0x0c, "RC_READ_REQUEST" }, { 0x0d, "RC_READ_RESPONSE_FIRST" }, \
	{ 0x0e, "RC_READ_RESPONSE_MIDDLE" }, { 0x0f, "RC_READ_RESPONSE_LAST" }, \
	{ 0x10, "RC_READ_RESPONSE_ONLY" }, { 0x11, "RC_ACKNOWLEDGE" }, \
	{ 0x12, "RC_ATOMIC_ACKNOWLEDGE" }, { 0x13, "RC_COMPARE_SWAP" }, \
	{ 0x14, "RC_FETCH_ADD" }, { 0x16, "RC_SEND_LAST_INV" }, \
	{ 0x17, "RC_SEND_ONLY_INV" }, { 0x1c, "RC_FLUSH" }, \
	{ 0x1d, "RC_ATOMIC_WRITE" }, { 0x20, "UC_SEND_FIRST" }, \
	{ 0x21, "UC_SEND_MIDDLE" }, { 0x22, "UC_SEND_LAST" }, \
	{ 0x23, "UC_SEND_LAST_IMM" }, { 0x24, "UC_SEND_ONLY" }, \
	{ 0x25, "UC_SEND_ONLY_IMM" }, { 0x26, "UC_WRITE_FIRST" }, \
	{ 0x27, "UC_WRITE_MIDDLE" }, { 0x28, "UC_WRITE_LAST" }, \
	{ 0x29, "UC_WRITE_LAST_IMM" }, { 0x2a, "UC_WRITE_ONLY" }, \
	{ 0x2b, "UC_WRITE_ONLY_IMM" }, { 0x64, "UD_SEND_ONLY" }, \
	{ 0x65, "UD_SEND_ONLY_IMM" })

TRACE_EVENT(dfx_qp_create,
	TP_PROTO(const char *dev, u32 qpn, u32 type, u32 pdn),
	TP_ARGS(dev, qpn, type, pdn),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__field(u32, type)
		__field(u32, pdn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__entry->type = type;
		__entry->pdn = pdn;
	),
	TP_printk("dev=%s qpn=%u type=%s pdn=%u", __get_str(dev), __entry->qpn,
		  dfx_show_qp_type(__entry->type), __entry->pdn)
);

TRACE_EVENT(dfx_qp_modify,
	TP_PROTO(const char *dev, u32 qpn, u32 from, u32 to, u32 mask, u32 err),
	TP_ARGS(dev, qpn, from, to, mask, err),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__field(u32, from)
		__field(u32, to)
		__field(u32, mask)
		__field(u32, err)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__entry->from = from;
		__entry->to = to;
		__entry->mask = mask;
		__entry->err = err;
	),
	TP_printk("dev=%s qpn=%u from=%s to=%s mask=0x%x err=%u", __get_str(dev), __entry->qpn,
		  dfx_show_qp_state(__entry->from), dfx_show_qp_state(__entry->to),
		  __entry->mask, __entry->err)
);

TRACE_EVENT(dfx_qp_destroy,
	TP_PROTO(const char *dev, u32 qpn),
	TP_ARGS(dev, qpn),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
	),
	TP_printk("dev=%s qpn=%u", __get_str(dev), __entry->qpn)
);

TRACE_EVENT(dfx_qp_error,
	TP_PROTO(const char *dev, u32 qpn, u32 dest_qpn, const char *cause),
	TP_ARGS(dev, qpn, dest_qpn, cause),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__field(u32, dest_qpn)
		__string(cause, cause)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__entry->dest_qpn = dest_qpn;
		__assign_str(cause);
	),
	TP_printk("dev=%s qpn=%u dest_qpn=%u cause=%s", __get_str(dev), __entry->qpn,
		  __entry->dest_qpn, __get_str(cause))
);

TRACE_EVENT(dfx_mr_reg,
	TP_PROTO(const char *dev, u32 mrn, u32 pdn, u64 len, u32 access),
	TP_ARGS(dev, mrn, pdn, len, access),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, mrn)
		__field(u32, pdn)
		__field(u64, len)
		__field(u32, access)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->mrn = mrn;
		__entry->pdn = pdn;
		__entry->len = len;
		__entry->access = access;
	),
	TP_printk("dev=%s mrn=%u pdn=%u len=%llu access=%s", __get_str(dev), __entry->mrn,
		  __entry->pdn, __entry->len, dfx_show_access(__entry->access))
);

TRACE_EVENT(dfx_mr_rereg,
	TP_PROTO(const char *dev, u32 mrn, u32 pdn, u64 len, u32 changed),
	TP_ARGS(dev, mrn, pdn, len, changed),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, mrn)
		__field(u32, pdn)
		__field(u64, len)
		__field(u32, changed)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->mrn = mrn;
		__entry->pdn = pdn;
		__entry->len = len;
		__entry->changed = changed;
	),
	TP_printk("dev=%s mrn=%u pdn=%u len=%llu changed=%s", __get_str(dev), __entry->mrn,
		  __entry->pdn, __entry->len, dfx_show_rereg(__entry->changed))
);

TRACE_EVENT(dfx_mr_dereg,
	TP_PROTO(const char *dev, u32 mrn, u64 len),
	TP_ARGS(dev, mrn, len),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, mrn)
		__field(u64, len)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->mrn = mrn;
		__entry->len = len;
	),
	TP_printk("dev=%s mrn=%u len=%llu", __get_str(dev), __entry->mrn, __entry->len)
);

DECLARE_EVENT_CLASS(dfx_pd,
	TP_PROTO(const char *dev, u32 pdn),
	TP_ARGS(dev, pdn),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, pdn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->pdn = pdn;
	),
	TP_printk("dev=%s pdn=%u", __get_str(dev), __entry->pdn)
);

DEFINE_EVENT(dfx_pd, dfx_pd_alloc,
	TP_PROTO(const char *dev, u32 pdn),
	TP_ARGS(dev, pdn)
);

DEFINE_EVENT(dfx_pd, dfx_pd_dealloc,
	TP_PROTO(const char *dev, u32 pdn),
	TP_ARGS(dev, pdn)
);

DECLARE_EVENT_CLASS(dfx_packet,
	TP_PROTO(const char *dev, u32 qpn, u32 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__field(u32, opcode)
		__field(u32, psn)
		__field(u32, len)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__entry->opcode = opcode;
		__entry->psn = psn;
		__entry->len = len;
	),
	TP_printk("dev=%s qpn=%u opcode=%s psn=%u len=%u", __get_str(dev), __entry->qpn,
		  dfx_show_opcode(__entry->opcode), __entry->psn, __entry->len)
);

DEFINE_EVENT(dfx_packet, dfx_tx,
	TP_PROTO(const char *dev, u32 qpn, u32 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len)
);

DEFINE_EVENT(dfx_packet, dfx_rx,
	TP_PROTO(const char *dev, u32 qpn, u32 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len)
);

DEFINE_EVENT(dfx_packet, dfx_retransmit,
	TP_PROTO(const char *dev, u32 qpn, u32 opcode, u32 psn, u32 len),
	TP_ARGS(dev, qpn, opcode, psn, len)
);

TRACE_EVENT(dfx_nak,
	TP_PROTO(const char *dev, u32 qpn, const char *dir, const char *kind, u32 psn),
	TP_ARGS(dev, qpn, dir, kind, psn),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__string(dir, dir)
		__string(kind, kind)
		__field(u32, psn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__assign_str(dir);
		__assign_str(kind);
		__entry->psn = psn;
	),
	TP_printk("dev=%s qpn=%u dir=%s kind=%s psn=%u", __get_str(dev), __entry->qpn,
		  __get_str(dir), __get_str(kind), __entry->psn)
);

TRACE_EVENT(dfx_drop,
	TP_PROTO(const char *dev, u32 qpn, const char *reason, const char *src, u32 src_qpn),
	TP_ARGS(dev, qpn, reason, src, src_qpn),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__string(reason, reason)
		__string(src, src)
		__field(u32, src_qpn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__assign_str(reason);
		__assign_str(src);
		__entry->src_qpn = src_qpn;
	),
	TP_printk("dev=%s qpn=%u reason=%s src=%s src_qpn=%u", __get_str(dev), __entry->qpn,
		  __get_str(reason), __get_str(src), __entry->src_qpn)
);

TRACE_EVENT(dfx_cqe_error,
	TP_PROTO(const char *dev, u32 qpn, const char *queue, u32 status),
	TP_ARGS(dev, qpn, queue, status),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__string(queue, queue)
		__field(u32, status)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__assign_str(queue);
		__entry->status = status;
	),
	TP_printk("dev=%s qpn=%u queue=%s status=%s", __get_str(dev), __entry->qpn,
		  __get_str(queue), dfx_show_status(__entry->status))
);

TRACE_EVENT(dfx_cq_overflow,
	TP_PROTO(const char *dev, u32 qpn, u32 cqn),
	TP_ARGS(dev, qpn, cqn),
	TP_STRUCT__entry(
		__string(dev, dev)
		__field(u32, qpn)
		__field(u32, cqn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qpn;
		__entry->cqn = cqn;
	),
	TP_printk("dev=%s qpn=%u cqn=%u", __get_str(dev), __entry->qpn, __entry->cqn)
);

TRACE_EVENT(dfx_ctx_query,
	TP_PROTO(const char *dev, const char *type, u32 number, u32 err),
	TP_ARGS(dev, type, number, err),
	TP_STRUCT__entry(
		__string(dev, dev)
		__string(type, type)
		__field(u32, number)
		__field(u32, err)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(type);
		__entry->number = number;
		__entry->err = err;
	),
	TP_printk("dev=%s type=%s number=%u err=%u", __get_str(dev), __get_str(type),
		  __entry->number, __entry->err)
);

/*
 * The fields come as the text that is shown: quoted where needed, and "-" for
 * none. The three numbers come once more for filters, with 0 for none.
 */
TRACE_EVENT(dfx_fault,
	TP_PROTO(s64 time, u32 pid, u32 qpn, u32 peer_qpn, const char *const *text),
	TP_ARGS(time, pid, qpn, peer_qpn, text),
	TP_STRUCT__entry(
		__field(s64, time)
		__field(u32, pid)
		__field(u32, qpn)
		__field(u32, peer_qpn)
		__string(dev, text[0])
		__string(kind, text[1])
		__string(pid_text, text[2])
		__string(comm, text[3])
		__string(qpn_text, text[4])
		__string(peer, text[5])
		__string(peer_qpn_text, text[6])
		__string(cause, text[7])
		__string(detail, text[8])
		__string(info, text[9])
	),
	TP_fast_assign(
		__entry->time = time;
		__entry->pid = pid;
		__entry->qpn = qpn;
		__entry->peer_qpn = peer_qpn;
		__assign_str(dev);
		__assign_str(kind);
		__assign_str(pid_text);
		__assign_str(comm);
		__assign_str(qpn_text);
		__assign_str(peer);
		__assign_str(peer_qpn_text);
		__assign_str(cause);
		__assign_str(detail);
		__assign_str(info);
	),
	TP_printk("time=%lld dev=%s kind=%s pid=%s comm=%s qpn=%s peer=%s peer_qpn=%s cause=%s detail=%s info=%s",
		  __entry->time, __get_str(dev), __get_str(kind), __get_str(pid_text),
		  __get_str(comm), __get_str(qpn_text), __get_str(peer), __get_str(peer_qpn_text),
		  __get_str(cause), __get_str(detail), __get_str(info))
);

TRACE_EVENT(dfx_suppressed,
	TP_PROTO(s64 time, u64 faults),
	TP_ARGS(time, faults),
	TP_STRUCT__entry(
		__field(s64, time)
		__field(u64, faults)
	),
	TP_fast_assign(
		__entry->time = time;
		__entry->faults = faults;
	),
	TP_printk("time=%lld faults=%llu", __entry->time, __entry->faults)
);

#endif /* _TRACE_RDMA_DFX_H */

#include <trace/define_trace.h>
